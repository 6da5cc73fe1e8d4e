#pragma once

#include <deque>
#include <filesystem>
#include <functional>

#include "drill/application.hpp"
#include "drill/scenario.hpp"

namespace snowshed::drill {

class Node;
using Fleet = std::deque<Node>;

/// A way of caching, as nodes that answer GET and DEL in the Redis protocol. A node is a process, an application, or
/// an application that has a process in Redis's place.
struct Contender {
    std::string name;
    /// Whether it is held to `max_rate`. One that is not sits out the scenarios that set one.
    bool limits_rate = false;
    /// Whether it is held to leaving no key outdated.
    bool promises_freshness = false;
    /// Whether it builds a filter of the ids, where some are absent.
    bool filters = false;
    /// The command of a node's process, which may keep files in the process's folder.
    std::function<lab::Arguments(Stage, const Scenario&, const lab::Server& process)> command{};
    std::optional<Habit> application{};
    /// Makes the TTL of one cached key, or else of all, end at a time counted from 1970.
    std::function<void(Stage, const Fleet&, std::optional<std::uint32_t> id, Millis when)> expire_at{};
};

/// Plain cache-aside, the usual recipe, drop-in and read-through. `program` is Snowshed's.
[[nodiscard]] std::vector<Contender> own_contenders(const std::filesystem::path& program);
/// Another cache, named after the program that runs a node of it. docs/drill.md has what that program must do.
[[nodiscard]] Contender peer(const std::filesystem::path& program);

class Node {
public:
    Node(const Contender& contender, Stage stage, const Scenario& scenario);

    [[nodiscard]] std::uint16_t port() const { return application_ ? application_->port() : cache_->port(); }
    /// Null if the application talks to Redis itself.
    [[nodiscard]] lab::Process* process() { return cache_ ? &cache_->process() : nullptr; }
    [[nodiscard]] bool reaches_redis() { return !cache_ || cache_->answers(); }

private:
    struct Cache final : lab::Server {
        Cache(const Contender& contender, Stage stage, const Scenario& scenario) {
            start(contender.command(stage, scenario, *this));
        }
        bool answers() override;
    };

    std::optional<Cache> cache_;
    std::optional<Application> application_;
};

}  // namespace snowshed::drill
