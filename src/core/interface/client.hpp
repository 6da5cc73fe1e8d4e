#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/scheduler.hpp"

namespace snowshed {

struct Grant;

/// One application connection, as drop-in needs to know it. Its session writes the atomics, and the engine reads them.
class Client {
public:
    /// The connection has nothing outstanding but its first command.
    std::atomic<bool> is_alone = true;
    std::atomic<bool> has_left = false;

    /// A command has queued up behind another. `subject` is the hash of the key if it reads or sets just one, or else
    /// 0.
    void note_queued(std::uint64_t subject, Time now) {
        if (subject_.load(std::memory_order_relaxed) != subject) {
            subject_.store(subject, std::memory_order_relaxed);
            earlier_.store(latest_.load(std::memory_order_relaxed), std::memory_order_relaxed);
        }
        latest_.store(now, std::memory_order_relaxed);
    }

    /// When the connection last queued anything other than a read or a set of this key.
    [[nodiscard]] Time queued_other_than(std::uint64_t subject) const {
        return (subject_.load(std::memory_order_relaxed) == subject ? earlier_ : latest_)
            .load(std::memory_order_relaxed);
    }

    /// The engine's own: the nils that this connection has been given, oldest first.
    std::vector<std::weak_ptr<Grant>> grants;

private:
    std::atomic<std::uint64_t> subject_ = 0;
    std::atomic<Time> latest_;
    std::atomic<Time> earlier_;
};

class Turn;

/// One command that found drop-in keys absent, and now heads its connection's replies.
struct Request {
    std::shared_ptr<Client> client;
    /// When the command came: `max_wait` counts from here.
    Time since;
    /// Called on the engine's thread, at most once, if the command has to wait for another's fill or for the budget.
    Task on_parked;

    /// The engine's own. All the keys of an MGET share a turn: the application will load them together.
    std::weak_ptr<Turn> turn;
};

}  // namespace snowshed
