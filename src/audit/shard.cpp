#include "audit/shard.hpp"

#include <algorithm>
#include <future>

#include "base/text.hpp"
#include "redis/finder.hpp"

namespace snowshed::audit {
namespace {

constexpr Duration patience = 5s;

}  // namespace

Shard::Shard(net::LoopThread& thread, const redis::Directory& directory, const net::Endpoint& server)
    : thread_(thread), server_(server), in_cluster_(directory.is_cluster()) {
    auto greeting = directory.greeting("scan");
    greeting.db = directory.url().db;
    thread_.call([&] {
        pipeline_.emplace(thread_.loop(), directory.target(server), greeting, patience,
                          redis::Pipeline::Hooks{.on_broken = [this](const Error& error) { broken_ = error; }});
    });
}

Shard::~Shard() {
    thread_.call([this] { pipeline_.reset(); });
}

Expected<std::vector<std::string>> Shard::ask(std::span<const std::string> commands) {
    std::vector<std::string> replies;
    if (commands.empty()) return replies;
    const auto began = Clock::now();
    std::optional<Error> failure;
    const auto answered = std::make_shared<std::promise<void>>();
    const auto all_answered = answered->get_future();
    const auto take = [&](const Expected<resp::Reply>& reply) {
        if (!reply) failure = reply.error();
        replies.emplace_back(reply ? reply->frame() : "");
    };
    thread_.loop().post([&, answered] {
        failure = broken_;
        if (failure) return answered->set_value();
        for (const auto& command : commands.first(commands.size() - 1)) pipeline_->send(command, std::cref(take));
        pipeline_->send(commands.back(), [&take, answered](const auto& reply) {
            take(reply);
            answered->set_value();
        });
    });
    all_answered.wait();
    waited_ += Clock::now() - began;
    if (failure) return fail(*failure);
    return replies;
}

Expected<std::string> Shard::ask(const std::string& command) {
    return ask(std::span(&command, 1)).map([](auto&& replies) { return std::move(replies[0]); });
}

Error Shard::refusal(std::string_view command, const resp::Reply& reply) const {
    return redis::server_error(server_, Fault::redis,
                               fmt::format("it refused {}: {}", command, printable(reply.text())));
}

bool has_moved(const resp::Reply& reply) {
    return reply.is_error("MOVED") || reply.is_error("ASK") || reply.is_error("TRYAGAIN");
}

Expected<std::list<Shard>> find_shards(net::LoopThread& thread, const redis::Directory& directory) {
    std::promise<Expected<redis::ShardMap>> promise;
    auto answer = promise.get_future();
    std::unique_ptr<redis::Finder> finder;
    bool found = false;
    thread.call([&] {
        finder = redis::Finder::start(thread.loop(), directory, [&](const Expected<redis::ShardMap>& map) {
            if (!std::exchange(found, true)) promise.set_value(map);
        });
    });
    const auto map = answer.get().and_then(redis::require_whole);
    thread.call([&] { finder.reset(); });
    if (!map) return fail(map.error());
    std::list<Shard> shards;
    for (const auto& primary : map->primaries) shards.emplace_back(thread, directory, primary);
    return shards;
}

}  // namespace snowshed::audit
