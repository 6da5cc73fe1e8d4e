#pragma once

#include <memory>
#include <optional>

#include "core/engine.hpp"
#include "redis/deployment.hpp"

namespace snowshed {

/// One member of a fleet: the engine joined to Redis and to its log. The library and the daemon each have one.
/// It is made, set up and destroyed on its loop's thread.
class Node {
public:
    struct Options {
        /// With none, memory is the truth and there is no log.
        std::optional<redis::Url> redis;
        /// Left empty, the log is kept in memory.
        std::string state_dir;
        std::size_t memory = ShieldOptions{}.memory;
        unsigned nodes = 1;
    };

    [[nodiscard]] static Expected<std::unique_ptr<Node>> open(net::Loop& loop, const Options& options);
    ~Node();

    OriginId add_origin(std::string name, const OriginOptions& options);
    /// Also has Redis report changes to the rule's keys.
    const Rule& add_rule(RuleSettings settings);
    /// See Engine::replace_rules.
    [[nodiscard]] Expected<void> replace_rules(std::vector<std::variant<HeldRule, RuleSettings>> rules);
    /// Calls back, later, once the first attempt to reach Redis has ended, either way.
    void when_tried(Task done);

    /// A small fact that outlasts the process, if there is a log.
    void note(const std::string& name, std::string value);
    /// As it was when the node opened. Empty if there was none.
    [[nodiscard]] std::string noted(const std::string& name) const;

    // The rest is for any thread.

    [[nodiscard]] Engine& engine() { return engine_; }
    [[nodiscard]] net::Loop& loop() { return loop_; }
    /// Null with no Redis.
    [[nodiscard]] redis::Deployment* deployment() { return deployment_.get(); }
    /// Null with no Redis. Its calls belong on the loop.
    [[nodiscard]] Store* store() { return store_.get(); }

private:
    Node(net::Loop& loop, const Options& options);
    void track();

    net::Loop& loop_;
    // The others call into the engine, so they go first.
    Engine engine_;
    std::unique_ptr<Journal> journal_;
    std::unique_ptr<redis::Deployment> deployment_;
    std::unique_ptr<Store> store_;
    std::map<std::string, std::string> notes_;
};

}  // namespace snowshed
