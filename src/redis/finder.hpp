#pragma once

#include <functional>
#include <memory>

#include "redis/directory.hpp"
#include "redis/topology.hpp"

namespace snowshed::redis {

/// Keeps finding out which servers are the primaries. Used on its loop's thread.
class Finder {
public:
    /// Called by the loop with each answer, changed or not, or with the reason why nobody could give one.
    /// It must not destroy the finder.
    using Found = std::function<void(const Expected<ShardMap>&)>;

    /// The kind that the directory's URL calls for.
    [[nodiscard]] static std::unique_ptr<Finder> start(net::Loop& loop, const Directory& directory, Found found);
    Finder(const Finder&) = delete;
    Finder& operator=(const Finder&) = delete;
    virtual ~Finder() = default;

    /// There is reason to think that the answer is about to change.
    void hurry();

protected:
    /// How long a Sentinel or a node has to answer.
    static constexpr Duration patience = 500ms;
    /// Epochs start again when a Cluster or its Sentinels are set up anew. An older one is believed once nobody has
    /// backed the newer for this long.
    static constexpr Duration epoch_memory = 5s;

    explicit Finder(net::Loop& loop);
    /// Called at once, then every second, and sooner after `hurry`.
    virtual void ask() = 0;

private:
    void ask_by(Time when);

    net::Loop& loop_;
    Timer next_;
    Time asked_;
};

}  // namespace snowshed::redis
