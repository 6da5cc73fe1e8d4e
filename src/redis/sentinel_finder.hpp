#pragma once

#include <map>

#include "redis/finder.hpp"
#include "redis/pipeline.hpp"

namespace snowshed::redis {

/// Asks every Sentinel in the URL, and listens to each for failovers. One that has been cut off goes on naming a
/// deposed primary, so the answer with the highest configuration epoch wins.
/// While one of them is silent, the other Sentinels that they have named are asked too.
class SentinelFinder final : public Finder {
public:
    SentinelFinder(net::Loop& loop, const Directory& directory, Found found);

private:
    struct Opinion {
        net::Endpoint primary;
        std::int64_t epoch = 0;
    };
    struct Sentinel {
        std::optional<Pipeline> pipeline;
        std::int64_t epoch = 0;
        /// Empty until it has answered or failed.
        std::optional<Expected<Opinion>> opinion;
    };

    void ask() override;
    void ask(const net::Endpoint& address);
    void connect(const net::Endpoint& address, Sentinel& sentinel);
    [[nodiscard]] Expected<Opinion> read_opinion(const Sentinel& sentinel, const resp::Reply& reply) const;
    void read_peers(const resp::Reply& reply);
    void decide();
    [[nodiscard]] bool seeds_answer() const;

    net::Loop& loop_;
    const Directory& directory_;
    Found found_;
    std::map<net::Endpoint, Sentinel> sentinels_;
    std::vector<net::Endpoint> peers_;
    std::optional<Opinion> chosen_;
    Time last_backed_;
};

}  // namespace snowshed::redis
