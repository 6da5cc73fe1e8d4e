#include "redis/finder.hpp"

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

}  // namespace snowshed::redis
