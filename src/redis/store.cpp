#include "redis/store.hpp"

#include "base/text.hpp"
#include "redis/connection.hpp"
#include "redis/scripts.hpp"

namespace snowshed::redis {
namespace {

using State = Store::Found::State;

constexpr Duration reply_timeout = 250ms;
/// From PTTL.
constexpr std::int64_t no_such_key = -2;

std::string text_of(Millis duration) {
    return std::to_string(duration.count());
}

std::string_view text_of(bool flag) {
    return flag ? "1" : "0";
}

Router::Route route_of(KeyView key) {
    return {.db = key.db, .key = key.name};
}

std::optional<Error> failure_of(const Expected<resp::Reply>& reply) {
    if (!reply) return reply.error();
    if (reply->is_error()) return Error{Fault::redis, "Redis refused: " + printable(reply->text())};
    return std::nullopt;
}

tl::unexpected<Error> strange_reply() {
    return fail(Fault::redis, "Redis gave a strange reply");
}

/// PTTL's answer.
std::optional<Millis> time_of(std::int64_t ttl) {
    return ttl >= 0 ? std::optional(Millis(ttl)) : std::nullopt;
}

State state_of(char letter) {
    switch (letter) {
        case 'V':
            return State::value;
        case 'W':
            return State::wrong_type;
        case 'D':
            return State::deleted;
        case 'M':
            return State::missing;
        case 'F':
            return State::failed;
        case 'L':
            return State::leased;
        case '+':
            return State::granted;
        default:
            return State::absent;
    }
}

/// Reads the reply of `claim` or `grant`: a letter, then perhaps a time, and a value or a nil's time.
Router::Done as_found(Store::Done<Store::Found> done) {
    return [done = std::move(done)](const Expected<resp::Reply>& reply) {
        if (!reply) return done(fail(reply.error()));
        const auto parts = reply->elements();
        if (parts.empty() || parts[0].text().empty()) return done(strange_reply());
        Store::Found found{.state = state_of(parts[0].text().front())};
        if (parts.size() > 1) found.time = time_of(parts[1].integer());
        if (parts.size() > 2 && found.state == State::granted) found.nil_at = Millis(parts[2].integer());
        if (parts.size() > 2 && found.state == State::value)
            found.bytes = std::make_shared<const std::string>(parts[2].text());
        done(std::move(found));
    };
}

/// Reads the reply of a GET, given that of the PTTL before it.
Expected<Store::Found> as_fetched(const Expected<resp::Reply>& reply, std::int64_t ttl) {
    if (reply && reply->is_nil()) return Store::Found{};
    const auto bytes = [&] { return std::make_shared<const std::string>(reply->text()); };
    if (reply && !reply->is_error())
        return Store::Found{State::value, bytes(), ttl == no_such_key ? 0ms : time_of(ttl)};
    if (reply && reply->is_error("WRONGTYPE")) return Store::Found{.state = State::wrong_type};
    if (reply && reply->is_error("NOPERM")) return Store::Found{State::forbidden, bytes()};
    return fail(*failure_of(reply));
}

void ignore(const Expected<resp::Reply>& /*reply*/) {}

}  // namespace

RedisStore::RedisStore(net::Loop& loop, Deployment& deployment)
    : deployment_(deployment),
      router_(loop, deployment, reply_timeout),
      side_router_(loop, deployment, reply_timeout) {}

void RedisStore::fetch(KeyView key, bool why_absent, Done<Found> done) {
    auto& fetch = fetches_.take();
    fetch.key.db = key.db;
    fetch.key.name = why_absent ? key.name : "";
    fetch.why_absent = why_absent;
    fetch.done = std::move(done);
    fetch.ttl = no_such_key;
    fetch.replies_due = 2;
    const auto send = [&](std::string_view opening, Router::Done on_reply) {
        resp::write_bulk(command_ = opening, key.name);
        router_.send(route_of(key), command_, std::move(on_reply));
    };
    // The TTL comes first. Should the key change in between, its value is then taken for older than it is.
    send("*2\r\n$4\r\nPTTL\r\n", [this, &fetch](const Expected<resp::Reply>& reply) {
        if (reply && reply->is_integer()) fetch.ttl = reply->integer();
        end_part(fetch);
    });
    send("*2\r\n$3\r\nGET\r\n", [this, &fetch](const Expected<resp::Reply>& reply) { on_fetched(fetch, reply); });
}

void RedisStore::on_fetched(Fetch& fetch, const Expected<resp::Reply>& reply) {
    auto found = as_fetched(reply, fetch.ttl);
    auto done = std::exchange(fetch.done, nullptr);
    const bool asks_why = fetch.why_absent && found && found->state == State::absent;
    const auto key = asks_why ? std::optional(fetch.key) : std::nullopt;
    end_part(fetch);
    key ? find_reason(key->view(), std::move(done)) : done(std::move(found));
}

void RedisStore::end_part(Fetch& fetch) {
    if (--fetch.replies_due == 0) fetches_.give_back(fetch);
}

void RedisStore::find_reason(KeyView key, Done<Found> done) {
    fetch({key.db, companion_of(key.name)}, false, [done = std::move(done)](const Expected<Found>& companion) {
        if (!companion) return done(companion);
        const auto& text = companion->bytes;
        if (!text || text->size() < 2 || text->front() != '1') return done(Found{});
        const auto state = state_of((*text)[1]);
        const bool is_reason = state != State::value && state != State::granted;
        const auto left = companion->time ? std::optional(*companion->time - mark_outlasts(*text)) : std::nullopt;
        if (left && *left < 0ms) return done(Found{.state = State::deleted, .time = companion->time});
        done(Found{.state = is_reason ? state : State::absent, .time = left});
    });
}

void RedisStore::write(KeyView key, std::string_view command, Replied done) {
    auto& router = deployment_.reach(key.name).link == Link::read_only ? side_router_ : router_;
    router.send(route_of(key), command,
                [this, name = std::string(key.name), is_large = command.size() > largest_safe_command,
                 done = std::move(done)](const Expected<resp::Reply>& reply) {
                    const auto failure = failure_of(reply);
                    if (!failure) return done(reply);
                    // A slot that is being moved refuses only its own keys, and a size limit only this value.
                    if (!is_large && (!reply || !reply->is_error("TRYAGAIN"))) deployment_.report_refused_write(name);
                    done(fail(*failure));
                });
}

void RedisStore::claim(KeyView key, const Claim& claim, Done<Found> done) {
    write(key,
          script_command(Script::claim, key.name,
                         {std::to_string(claim.token), text_of(claim.lease), text_of(claim.good_above),
                          text_of(claim.good_up_to)}),
          as_found(std::move(done)));
}

void RedisStore::renew(KeyView key, Token token, Millis lease) {
    write(key, script_command(Script::renew, key.name, {std::to_string(token), text_of(lease)}), ignore);
}

void RedisStore::conclude(KeyView key, const Conclusion& conclusion, Done<bool> done) {
    const auto kind = std::string_view("VMFR").substr(static_cast<std::size_t>(conclusion.kind), 1);
    write(key,
          script_command(Script::conclude, key.name,
                         {std::to_string(conclusion.token), kind, text_of(conclusion.lasts),
                          text_of(conclusion.old_value_expired), conclusion.bytes}),
          [done = std::move(done)](const Expected<resp::Reply>& reply) {
              done(reply.map([](const resp::Reply& stored) { return stored.integer() == 1; }));
          });
}

void RedisStore::retract_missing(KeyView key) {
    write(key, script_command(Script::retract, key.name, {}), ignore);
}

void RedisStore::grant(KeyView key, const Nils& nils, Done<Found> done) {
    write(
        key,
        script_command(Script::grant, key.name,
                       {std::to_string(nils.count), text_of(nils.spacing), text_of(nils.early_within.value_or(-1ms))}),
        as_found(std::move(done)));
}

void RedisStore::abandon(KeyView key, Millis ago) {
    write(key, script_command(Script::abandon, key.name, {text_of(ago)}), ignore);
}

void RedisStore::change(KeyView key, const Change& change, Done<Changed> done) {
    const std::string_view unit = !change.ttl ? "" : change.ttl_is_absolute ? "PXAT" : "PX";
    const auto command = change.value
                             ? script_command(Script::set, key.name,
                                              {*change.value, unit, text_of(change.ttl.value_or(0ms)),
                                               text_of(change.only_if_absent), text_of(change.ends_early_nil),
                                               std::to_string(static_cast<int>(change.doubt)), text_of(change.nil_at)})
                             : script_command(Script::erase, key.name, {text_of(change.is_quiet)});
    write(key, command,
          [this, kept = Key{key.db, std::string(key.name)}, is_delete = !change.value,
           done = std::move(done)](const Expected<resp::Reply>& reply) {
              const auto parts = reply ? reply->elements() : std::vector<resp::Reply>();
              if (parts.size() == 4) {
                  const auto old_ttl = parts[1].integer();
                  return done(
                      Changed{.took_effect = parts[0].integer() == 1,
                              .was_fill = parts[2].integer() == 1,
                              .was_dropped = parts[3].integer() == 1,
                              .old_ttl = old_ttl == -1 ? Millis::max() : Millis(std::max<std::int64_t>(0, old_ttl))});
              }
              // A slot that is being moved takes the key alone. Other nodes hear of that, though the debt remains.
              if (is_delete && reach(kept.name).link == Link::up) {
                  router_.send(route_of(kept.view()), resp::command({"UNLINK", kept.name}), ignore);
              }
              done(reply ? strange_reply() : fail(reply.error()));
          });
}

void RedisStore::signal(const std::string& name, Done<void> done) {
    write({0, name}, pulse_command(name),
          [done = std::move(done)](const Expected<resp::Reply>& reply) { done(reply.map([](const resp::Reply&) {})); });
}

void RedisStore::scan(KeyView prefix, bool with_companion, const std::string& cursor, Done<Page> done) {
    // The cursor is a primary's number, a colon and that primary's own cursor.
    const auto colon = cursor.find(':');
    const auto shard = static_cast<std::size_t>(parse_integer(cursor.substr(0, colon)).value_or(0));
    const auto layout = router_.layout();
    if (shard >= layout->primaries.size()) {
        // The router's callbacks never come from inside the call, and die with it.
        return router_.send({}, resp::command({"PING"}), [done = std::move(done)](const auto&) {
            done(fail(Fault::redis, "Redis's primaries are unknown, or have changed"));
        });
    }
    auto glob = with_companion ? fmt::format("{}{{???}}:", own_prefix) : "";
    for (const char letter : prefix.name) glob += {'\\', letter};
    glob += '*';
    const auto from = cursor.empty() ? "0" : cursor.substr(colon + 1);
    router_.send_to(
        layout->primaries[shard], {.db = prefix.db}, resp::command({"SCAN", from, "MATCH", glob, "COUNT", "1000"}),
        [shard, with_companion, shards = layout->primaries.size(),
         done = std::move(done)](const Expected<resp::Reply>& reply) {
            if (const auto failure = failure_of(reply)) return done(fail(*failure));
            const auto parts = reply->elements();
            if (parts.size() != 2) return done(strange_reply());
            Page page;
            for (const auto& key : parts[1].elements()) {
                page.keys.emplace_back(with_companion ? subject_of_companion(key.text()).value_or("") : key.text());
            }
            const auto next_shard = parts[0].text() == "0" ? shard + 1 : shard;
            if (next_shard < shards) page.next = fmt::format("{}:{}", next_shard, parts[0].text());
            done(std::move(page));
        });
}

}  // namespace snowshed::redis
