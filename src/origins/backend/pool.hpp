#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "base/clock.hpp"

namespace snowshed::origins {

/// Idle connections. A load connects only when it finds none here, and puts its connection back before it gives up
/// its permit, so there are never more connections than there have been permits in use.
template <class Connection>
class Pool {
public:
    /// Firewalls forget a quiet connection without telling either end.
    static constexpr Duration longest_idle = 1min;

    /// The one that was used last, or none.
    [[nodiscard]] std::unique_ptr<Connection> take() {
        std::deque<Idle> expired;  // Closed after the lock is released.
        const std::scoped_lock lock(mutex_);
        for (; !idle_.empty() && Clock::now() - idle_.front().since > longest_idle; idle_.pop_front()) {
            expired.push_back(std::move(idle_.front()));
        }
        if (idle_.empty()) return nullptr;
        auto connection = std::move(idle_.back().connection);
        idle_.pop_back();
        return connection;
    }

    void put(std::unique_ptr<Connection> connection) {
        const std::scoped_lock lock(mutex_);
        if (!is_retired_) idle_.push_back({std::move(connection), Clock::now()});
    }

    /// Closes the idle connections, and those that are put back from now on.
    void retire() {
        std::deque<Idle> closing;
        const std::scoped_lock lock(mutex_);
        is_retired_ = true;
        closing.swap(idle_);
    }

private:
    struct Idle {
        std::unique_ptr<Connection> connection;
        Time since;
    };

    std::mutex mutex_;
    std::deque<Idle> idle_;
    bool is_retired_ = false;
};

}  // namespace snowshed::origins
