#include "redis/write_trial.hpp"

#include "base/log.hpp"

namespace snowshed::redis {
namespace {

constexpr Duration trial_patience = 1s;
constexpr Duration trial_interval = 100ms;

}  // namespace

WriteTrial::WriteTrial(net::Loop& loop, const Directory& directory, const net::Endpoint& primary)
    : pipeline_(loop, directory.target(primary), directory.greeting("trial"), trial_patience), retry_(loop) {}

void WriteTrial::start(std::string_view tag) {
    if (running()) return;
    // Redis refuses or holds this as it would any write, yet XX on an absent key changes nothing.
    command_ = resp::command({"SET", fmt::format("{}{{{}}}", own_prefix, tag), "", "XX"});
    attempt();
}

void WriteTrial::stop() {
    pipeline_.close();
    retry_.cancel();
    command_.clear();
    refused_ = false;
}

void WriteTrial::attempt() {
    pipeline_.send(command_, [this](const auto& reply) { on_reply(reply); });
}

void WriteTrial::on_reply(const Expected<resp::Reply>& reply) {
    const auto server = pipeline_.server().to_string();
    // A redirect is about this one slot, and says nothing against the rest.
    if (reply && (!reply->is_error() || reply->is_error("ASK") || reply->is_error("MOVED"))) {
        if (refused_) log::info("Redis at {} accepts writes again", server);
        return stop();
    }
    if (!std::exchange(refused_, true)) {
        log::warning("Redis at {} is read-only: {}", server, reply ? reply->text() : "a write got no answer");
    }
    retry_.after(trial_interval, [this] { attempt(); });
}

}  // namespace snowshed::redis
