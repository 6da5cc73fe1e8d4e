#include "redis/finder.hpp"

#include <algorithm>

#include "redis/cluster_finder.hpp"
#include "redis/sentinel_finder.hpp"

namespace snowshed::redis {
namespace {

constexpr Duration calm_interval = 1s;
constexpr Duration hurried_interval = 100ms;

class FixedFinder final : public Finder {
public:
    FixedFinder(net::Loop& loop, const Url& url, Found found)
        : Finder(loop), map_(ShardMap{.primaries = url.seeds}), found_(std::move(found)) {}

private:
    void ask() override { found_(map_); }

    Expected<ShardMap> map_;
    Found found_;
};

}  // namespace

Expected<ShardMap> require_whole(const ShardMap& map) {
    const auto unserved = std::ranges::count(map.owners, no_owner);
    if (unserved > 0) return fail(Fault::redis, "{} slots of the Redis Cluster have no primary", unserved);
    return map;
}

std::unique_ptr<Finder> Finder::start(net::Loop& loop, const Directory& directory, Found found) {
    const auto mode = directory.url().mode;
    if (mode == Url::Mode::sentinel) return std::make_unique<SentinelFinder>(loop, directory, std::move(found));
    if (mode == Url::Mode::cluster) return std::make_unique<ClusterFinder>(loop, directory, std::move(found));
    return std::make_unique<FixedFinder>(loop, directory.url(), std::move(found));
}

Finder::Finder(net::Loop& loop) : loop_(loop), next_(loop) {
    ask_by(loop.now());
}

void Finder::hurry() {
    ask_by(asked_ + hurried_interval);
}

void Finder::ask_by(Time when) {
    next_.by(when, [this] {
        asked_ = loop_.now();
        ask_by(asked_ + calm_interval);
        ask();
    });
}

std::optional<net::Endpoint> announced_endpoint(std::string_view host, std::int64_t port) {
    if (host.empty() || host == "?" || port <= 0 || port > UINT16_MAX) return std::nullopt;
    return net::Endpoint{.host = std::string(host), .port = static_cast<std::uint16_t>(port)};
}

}  // namespace snowshed::redis
