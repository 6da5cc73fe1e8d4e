#include "redis/sentinel_finder.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "redis/fields.hpp"

namespace snowshed::redis {

SentinelFinder::SentinelFinder(net::Loop& loop, const Directory& directory, Found found)
    : Finder(loop), loop_(loop), directory_(directory), found_(std::move(found)) {}

void SentinelFinder::ask() {
    auto wanted = directory_.url().seeds;
    if (!seeds_answer()) wanted.insert(wanted.end(), peers_.begin(), peers_.end());
    std::erase_if(sentinels_, [&](const auto& each) { return std::ranges::find(wanted, each.first) == wanted.end(); });
    for (const auto& address : wanted) ask(address);
}

void SentinelFinder::ask(const net::Endpoint& address) {
    auto& sentinel = sentinels_[address];
    if (!sentinel.pipeline) connect(address, sentinel);
    auto& pipeline = *sentinel.pipeline;
    if (!pipeline.idle()) return;
    const auto& name = directory_.url().primary_name;
    // The epoch is read first, so that the address is at least as new.
    pipeline.send(resp::command({"SENTINEL", "MASTER", name}), [&sentinel](const auto& reply) {
        if (reply) sentinel.epoch = map_field(*reply, "config-epoch").integer();
    });
    pipeline.send(resp::command({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", name}), [this, &sentinel](const auto& reply) {
        if (!reply) return;
        sentinel.opinion = read_opinion(sentinel, *reply);
        decide();
    });
    pipeline.send(resp::command({"SENTINEL", "SENTINELS", name}), [this](const auto& reply) {
        if (reply) read_peers(*reply);
    });
}

void SentinelFinder::connect(const net::Endpoint& address, Sentinel& sentinel) {
    auto greeting = directory_.greeting("sentinel");
    greeting.server_mode = Url::Mode::sentinel;
    greeting.username = directory_.url().sentinel_username;
    greeting.password = directory_.url().sentinel_password;
    Pipeline::Hooks hooks;
    hooks.on_ready = [&sentinel](const Welcome&) {
        sentinel.pipeline->subscribe("+switch-master");
        sentinel.pipeline->subscribe("+promoted-slave");
    };
    hooks.on_push = [this](const resp::Reply&) { hurry(); };
    hooks.on_broken = [this, &sentinel](const Error& error) {
        sentinel.opinion = fail(error);
        decide();
    };
    sentinel.pipeline.emplace(loop_, directory_.target(address), std::move(greeting), patience, std::move(hooks));
}

Expected<SentinelFinder::Opinion> SentinelFinder::read_opinion(const Sentinel& sentinel,
                                                               const resp::Reply& reply) const {
    if (const auto parts = reply.elements(); parts.size() == 2) {
        if (const auto primary = announced_endpoint(parts[0].text(), parts[1].integer())) {
            return Opinion{*primary, sentinel.epoch};
        }
    }
    const auto cause = reply.is_error()
                           ? std::string(reply.text())
                           : fmt::format("it knows no primary named \"{}\"", directory_.url().primary_name);
    return fail(server_error(sentinel.pipeline->server(), Fault::redis, printable(cause)));
}

void SentinelFinder::read_peers(const resp::Reply& reply) {
    constexpr std::size_t most_peers = 16;
    for (const auto& peer : reply.elements()) {
        const auto address = announced_endpoint(map_field(peer, "ip").text(), map_field(peer, "port").integer());
        if (!address) continue;
        std::erase(peers_, *address);
        peers_.push_back(*address);
        if (peers_.size() > most_peers) peers_.erase(peers_.begin());
    }
}

void SentinelFinder::decide() {
    const Opinion* best = nullptr;
    bool all_heard = true;
    for (const auto& [address, sentinel] : sentinels_) {
        all_heard = all_heard && sentinel.opinion;
        if (!sentinel.opinion || !*sentinel.opinion) continue;
        const auto& opinion = **sentinel.opinion;
        const bool is_chosen = chosen_ && opinion.primary == chosen_->primary;
        if (best == nullptr || opinion.epoch > best->epoch || (opinion.epoch == best->epoch && is_chosen)) {
            best = &opinion;
        }
    }
    // The first to answer may be the one that is out of date.
    if (!chosen_ && !all_heard) return;
    if (best == nullptr) {
        if (!chosen_) hurry();
        if (all_heard)
            found_(fail(Fault::redis, "no Sentinel names the primary: {}",
                        sentinels_.begin()->second.opinion->error().message));
        return;
    }
    if (chosen_ && best->epoch < chosen_->epoch && loop_.now() < last_backed_ + epoch_memory) return;
    chosen_ = *best;
    last_backed_ = loop_.now();
    found_(ShardMap{.primaries = {best->primary}});
}

bool SentinelFinder::seeds_answer() const {
    return std::ranges::all_of(directory_.url().seeds, [this](const net::Endpoint& seed) {
        const auto known = sentinels_.find(seed);
        return known != sentinels_.end() && known->second.opinion && *known->second.opinion;
    });
}

}  // namespace snowshed::redis
