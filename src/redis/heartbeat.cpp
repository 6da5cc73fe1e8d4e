#include "redis/heartbeat.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/split.hpp"
#include "base/text.hpp"

namespace snowshed::redis {
namespace {

constexpr std::string_view format_version = "1";
constexpr Duration shortest_interval = 1s;
constexpr Duration interval_per_node = 20ms;
constexpr Duration heartbeat_patience = 2s;
constexpr int beats_missed = 4;
constexpr Millis longest_count = 1h;
constexpr std::size_t most_nodes = 10'000;

}  // namespace

Heartbeat::Heartbeat(net::Loop& loop, const Directory& directory, const net::Endpoint& primary, std::string node,
                     ContactListener& listener)
    : loop_(loop),
      node_(std::move(node)),
      channel_(fmt::format("{}nodes:{}", own_prefix, directory.url().db)),
      listener_(listener),
      pipeline_(loop, directory.target(primary), directory.greeting("heartbeat"), heartbeat_patience,
                {.on_ready = [this](const Welcome&) { pipeline_.subscribe(channel_); },
                 .on_push = [this](const resp::Reply& push) { on_push(push); }}),
      next_(loop) {
    tick();
}

void Heartbeat::tick() {
    const auto now = loop_.now();
    next_.after(shortest_interval, [this] { tick(); });
    std::erase_if(counted_until_, [now](const auto& each) { return each.second < now; });
    if (is_heard_ && pipeline_.ready()) report();
    if (now < next_beat_ || !pipeline_.idle()) return;
    const auto interval = std::max(shortest_interval, interval_per_node * std::ssize(counted_until_));
    next_beat_ = now + interval;
    beat(interval);
}

void Heartbeat::beat(Duration interval) {
    is_heard_ = false;
    const auto message = fmt::format("{} {} {}", format_version, to_millis(interval * beats_missed).count(), node_);
    pipeline_.send(resp::command({"PUBLISH", channel_, message}), [this](const auto& reply) {
        is_heard_ = reply && !reply->is_error();
        if (reply && reply->is_error("NOPERM") && !std::exchange(warned_, true)) {
            log::warning("Redis forbids the channel {}, so other nodes cannot be counted: set `nodes`", channel_);
        }
    });
}

void Heartbeat::report() {
    listener_.on_nodes_seen(static_cast<unsigned>(counted_until_.size()) + 1);
}

void Heartbeat::on_push(const resp::Reply& push) {
    const auto parts = push.elements();
    if (parts.size() != 3 || parts[0].text() != "message") return;
    auto message = parts[2].text();
    if (take_until(message, ' ') != format_version) return;
    const auto span = parse_integer(take_until(message, ' '));
    if (!span || message == node_ || counted_until_.size() >= most_nodes) return;
    const auto until = loop_.now() + std::clamp(Millis(*span), 0ms, longest_count);
    if (counted_until_.insert_or_assign(std::string(message), until).second) report();
}

}  // namespace snowshed::redis
