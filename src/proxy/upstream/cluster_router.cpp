#include "proxy/upstream/cluster_router.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proxy/replies/errors.hpp"
#include "resp/slots.hpp"

namespace snowshed::proxy {
namespace {

struct Spread {
    std::string_view command;
    Merge merge;
    std::string_view subcommand{};
};

constexpr auto by_key = std::to_array<Spread>({
    {"mget", Merge::concatenate},
    {"del", Merge::sum},
    {"unlink", Merge::sum},
    {"exists", Merge::sum},
    {"touch", Merge::sum},
    {"mset", Merge::first},
});

constexpr auto to_every_shard = std::to_array<Spread>({
    {"dbsize", Merge::sum},
    {"keys", Merge::concatenate},
    {"randomkey", Merge::random},
    {"flushdb", Merge::first},
    {"flushall", Merge::first},
    {"save", Merge::first},
    {"bgsave", Merge::first},
    {"bgrewriteaof", Merge::first},
    {"script", Merge::first, "load"},
    {"script", Merge::first, "flush"},
    {"script", Merge::all_true, "exists"},
    {"script", Merge::any_success, "kill"},
    {"function", Merge::first, "load"},
    {"function", Merge::first, "delete"},
    {"function", Merge::first, "flush"},
    {"function", Merge::first, "restore"},
    {"function", Merge::any_success, "kill"},
    {"config", Merge::first, "set"},
    {"config", Merge::first, "resetstat"},
    {"config", Merge::first, "rewrite"},
    {"acl", Merge::first, "setuser"},
    {"acl", Merge::first, "deluser"},
});

constexpr auto about_the_cluster = std::to_array<std::string_view>({"cluster", "asking", "readonly", "readwrite"});

const Spread* find_spread(std::span<const Spread> table, resp::Args args) {
    const auto found = std::ranges::find_if(table, [&](const Spread& each) {
        return same_word(args[0], each.command) &&
               (each.subcommand.empty() || (args.size() > 1 && same_word(args[1], each.subcommand)));
    });
    return found == table.end() ? nullptr : &*found;
}

bool share_a_slot(std::span<const std::string_view> keys) {
    const auto slot = resp::slot_of(keys.front());
    return std::ranges::all_of(keys.subspan(1), [&](std::string_view key) { return resp::slot_of(key) == slot; });
}

template <class Rewrite>
ClusterRouter::Done rewriting(ClusterRouter::Done done, Rewrite rewrite) {
    return [done = std::move(done), rewrite = std::move(rewrite)](const Expected<resp::Reply>& reply) {
        reply ? done(resp::Reply(rewrite(*reply))) : done(reply);
    };
}

}  // namespace

void find_slotted(const resp::Command& command, resp::Args args, std::vector<std::string_view>& keys) {
    resp::find_keys(command, args, keys);
    // A module's command most likely begins with its key, and is redirected if it does not.
    const bool begins_with_one = command.name == "spublish" || command.has(resp::Flag::unknown);
    if (begins_with_one && args.size() > 1) keys.push_back(args[1]);
}

bool needs_every_shard(resp::Args args) {
    return same_word(args[0], "scan") || find_spread(to_every_shard, args) != nullptr;
}

ClusterRouter::ClusterRouter(net::Loop& loop, redis::Deployment& deployment, Duration timeout)
    : loop_(loop), router_(loop, deployment, timeout), is_cluster_(deployment.directory().is_cluster()) {}

void ClusterRouter::send_to_cluster(Route route, std::string_view command, Done&& done) {
    parser_.parse(command);
    const auto args = parser_.args();
    const auto& kind = resp::find_command(args[0]);
    keys_.clear();
    find_slotted(kind, args, keys_);
    if (keys_.empty()) return send_keyless({route.db, route.protocol}, args, command, std::move(done));

    // Keys of one slot stay together, so that the command stays atomic.
    if (keys_.size() > 1 && !share_a_slot(keys_)) {
        const auto* const spread = find_spread(by_key, args);
        const std::size_t step = static_cast<std::uint8_t>(kind.keys.step);
        if (spread != nullptr && (args.size() - 1) % step == 0) {
            return split(route, args, step, spread->merge, std::move(done));
        }
        if (spread != nullptr) {
            return refuse(errors::wrong_arity(kind.name), std::move(done));
        }
    }
    route.key = keys_.front();
    router_.send(route, command, std::move(done));
}

ClusterRouter::Gather& ClusterRouter::begin_gather(std::size_t parts, Merge merge, Done&& done) {
    auto& gather = gathers_.emplace_front(Gather{.missing = parts, .merge = merge, .done = std::move(done)});
    gather.place = gathers_.begin();
    gather.parts.assign(parts, {.whole = &gather});
    return gather;
}

ClusterRouter::Done ClusterRouter::collector(Gather::Part& part) {
    return [this, &part](const Expected<resp::Reply>& reply) {
        auto& gather = *part.whole;
        if (reply) {
            part.at = gather.replies.size();
            part.size = reply->frame().size();
            gather.replies += reply->frame();
        } else {
            gather.failure = reply.error();
        }
        if (--gather.missing == 0) end_gather(gather);
    };
}

void ClusterRouter::end_gather(Gather& gather) {
    const auto ended = std::move(gather);
    gathers_.erase(ended.place);
    if (ended.failure) return ended.done(fail(*ended.failure));
    std::vector<std::string_view> parts;
    parts.reserve(ended.parts.size());
    for (const auto& part : ended.parts) parts.push_back(std::string_view(ended.replies).substr(part.at, part.size));
    ended.done(resp::Reply(merge_replies(ended.merge, parts)));
}

void ClusterRouter::split(Route route, resp::Args args, std::size_t step, Merge merge, Done&& done) {
    auto& gather = begin_gather((args.size() - 1) / step, merge, std::move(done));
    std::string part;
    resp::write_array(part, 1 + step);
    resp::write_bulk(part, args[0]);
    const auto opening = part.size();
    for (std::size_t at = 1; at < args.size(); at += step) {
        part.resize(opening);
        for (const auto arg : args.subspan(at, step)) resp::write_bulk(part, arg);
        route.key = args[at];
        router_.send(route, part, collector(gather.parts[(at - 1) / step]));
    }
}

void ClusterRouter::send_keyless(const Route& route, resp::Args args, std::string_view command, Done&& done) {
    const auto is = [&](std::string_view name) { return same_word(args[0], name); };
    if (std::ranges::any_of(about_the_cluster, is)) {
        return refuse(errors::no_cluster, std::move(done));
    }
    if (is("info")) return router_.send(route, command, rewriting(std::move(done), standalone_info));
    const auto* const spread = find_spread(to_every_shard, args);
    const bool is_scan = is("scan") && args.size() > 1;
    if (spread == nullptr && !is_scan) return router_.send(route, command, std::move(done));

    const auto layout = router_.layout();
    if (layout->primaries.empty()) {
        return loop_.post(lifetime_.guard([done = std::move(done), layout] { done(fail(layout->why_empty())); }));
    }
    if (is_scan) return scan(route, args, std::move(done));
    auto& gather = begin_gather(layout->primaries.size(), spread->merge, std::move(done));
    for (std::size_t index = 0; const auto& primary : layout->primaries) {
        router_.send_to(primary, route, command, collector(gather.parts[index++]));
    }
}

void ClusterRouter::scan(const Route& route, resp::Args args, Done&& done) {
    const auto layout = router_.layout();
    const auto cursor = ScanCursor::read(args[1], *layout);
    if (!cursor) return refuse(errors::bad_cursor, std::move(done));
    const auto within = std::to_string(cursor->within);
    std::vector<std::string_view> words(args.begin(), args.end());
    words[1] = within;
    const auto answer = [cursor, layout](const resp::Reply& reply) { return cursor->answer(reply, *layout); };
    router_.send_to(layout->primaries[cursor->shard], route, resp::command(words), rewriting(std::move(done), answer));
}

void ClusterRouter::refuse(std::string_view error, Done&& done) {
    loop_.post(lifetime_.guard([done = std::move(done), frame = std::string(error)] { done(resp::Reply(frame)); }));
}

}  // namespace snowshed::proxy
