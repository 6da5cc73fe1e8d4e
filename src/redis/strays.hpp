#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "net/endpoint.hpp"

namespace snowshed::redis {

/// A connection that was given up with commands unanswered. They could still run, after newer ones.
struct Stray {
    net::Endpoint server;
    std::int64_t id = 0;
    /// Ids start again when Redis restarts, so the name has to match too.
    std::string name;

    bool operator==(const Stray&) const = default;
};

/// Names this node's connections, and remembers the strays until they have been killed. For any thread.
class Strays {
public:
    explicit Strays(std::string_view node);

    /// For a connection that carries no writes.
    [[nodiscard]] std::string name_for(std::string_view job) const;
    /// For one that does. Each is new.
    [[nodiscard]] std::string next_data_name();
    /// Whether an earlier process of this node gave that name to a connection that carries writes.
    [[nodiscard]] bool is_inherited(std::string_view name) const;

    void add(Stray stray);
    [[nodiscard]] std::vector<Stray> at(const net::Endpoint& server) const;
    void forget(const std::vector<Stray>& killed);

private:
    std::string node_prefix_;
    std::string process_prefix_;
    std::atomic<std::uint64_t> named_ = 0;
    mutable std::mutex mutex_;
    std::deque<Stray> strays_;
};

}  // namespace snowshed::redis
