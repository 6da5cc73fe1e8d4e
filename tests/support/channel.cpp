#include "support/channel.hpp"

#include <utility>

namespace snowshed::sim {
namespace {

constexpr Duration longest_silence = 250ms;

}  // namespace

void Channel::send(Server& server, Task command, Due due) {
    if (!connection_) connection_ = redis_.connect(server, path_, thread_, *this, hooks_.on_push != nullptr);
    if (due_.empty()) last_progress_ = thread_.now();
    due_.push_back(std::move(due));
    is_ready_ ? redis_.send(connection_, std::move(command)) : backlog_.push_back(std::move(command));
    if (!watchdog_.pending()) watch();
}

void Channel::watch() {
    watchdog_.at(last_progress_ + longest_silence, [this] {
        if (due_.empty()) return;
        if (thread_.now() < last_progress_ + longest_silence) return watch();
        abort({Fault::timeout, "no answer in 250 ms"});
    });
}

void Channel::on_reply() {
    last_progress_ = thread_.now();
    if (!std::exchange(is_ready_, true)) {
        for (auto& command : std::exchange(backlog_, {})) redis_.send(connection_, std::move(command));
        return;
    }
    const auto due = std::move(due_.front());
    due_.pop_front();
    due(nullptr);
}

void Channel::close() {
    if (connection_) connection_->client = nullptr;
    connection_.reset();
    is_ready_ = false;
    backlog_.clear();
    due_.clear();
}

void Channel::abort(const Error& error) {
    const auto failed = std::exchange(due_, {});
    close();
    for (const auto& due : failed) due(&error);
    if (hooks_.on_broken) hooks_.on_broken(error);
}

}  // namespace snowshed::sim
