#pragma once

#include "core/engine.hpp"
#include "support/journal.hpp"
#include "support/store.hpp"

namespace snowshed::sim {

/// What is left of a node when its process dies.
struct Machine {
    Path path;
    Disk disk;
};

/// One process: the production engine, on simulated parts. Destroying it is `kill -9`.
class SimulatedNode {
public:
    using Answered = std::function<void(const Answer&)>;

    /// With no Redis, memory is the truth.
    SimulatedNode(Timeline& timeline, SimulatedRedis* redis, Machine& machine, const Engine::Options& options);

    /// Reads as the proxy does. A drop-in key that ends as `missing` is a nil handed to the client.
    void get(const std::string& key, const std::shared_ptr<Client>& client, const Answered& done);
    [[nodiscard]] const Rule& rule_of(const std::string& key) const { return *engine.rules().find({0, key}); }

    FakeScheduler thread;
    Engine engine;
    std::optional<SimulatedJournal> journal;
    std::optional<SimulatedStore> store;
};

}  // namespace snowshed::sim
