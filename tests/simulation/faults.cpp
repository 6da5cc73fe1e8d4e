#include <algorithm>

#include "simulation/world.hpp"

namespace snowshed::sim {
namespace {

void extend(Time& until, Time to) {
    until = std::max(until, to);
}

}  // namespace

void World::note(Trouble trouble, std::optional<std::size_t> host, Duration lasts) {
    history_.spells.push_back({trouble, host, timeline_.now(), timeline_.now() + lasts});
    timeline_.tell("FAULT {}{} until {:.4f}", trouble_names.at(static_cast<std::size_t>(trouble)),
                   host ? fmt::format(", node {}", *host) : "", seconds_of(timeline_.now() + lasts));
}

void World::keep_snapshots() {
    snapshots_.push_back(redis_.snapshot());
    if (snapshots_.size() > 8) snapshots_.pop_front();
    if (is_stormy()) thread_.after(timeline_.between(0s, 1s), [this] { keep_snapshots(); });
}

void World::strike(Trouble trouble) {
    const auto lasts = timeline_.between(10ms, timeline_.one_of<Duration>({100ms, 1s, 4s}));
    const auto until = timeline_.now() + lasts;
    if (trouble >= Trouble::redis_frozen) return strike_redis(trouble, lasts);

    const auto index = timeline_.below(hosts_.size());
    auto& host = hosts_[index];
    auto& path = host.machine.path;
    if (!host.node) return;
    switch (trouble) {
        case Trouble::cut:
            extend(path.cut_until, until);
            break;
        case Trouble::slow:
            extend(path.slow_until, until);
            path.slow_latency = timeline_.one_of<Duration>({20ms, 150ms, 400ms});
            return note(trouble, index, lasts + 400ms);
        case Trouble::reset:
            redis_.reset_connections(path, timeline_.chance(0.5));
            return note(trouble, index, 0s);
        case Trouble::crash:
            history_.processes[host.process].died = timeline_.now();
            host.node.reset();
            thread_.at(until, [this, index] { start(index); });
            break;
        case Trouble::freeze:
            host.node->thread.freeze_for(lasts);
            break;
        case Trouble::reload:
            return host.node->thread.post([this, index] {
                reload(hosts_[index].node->engine);
                note(Trouble::reload, index, 0s);
            });
        default:
            extend(host.machine.disk.full_until, until);
    }
    note(trouble, index, lasts);
}

/// Most rules give way to copies, which differ only in what no promise depends on.
void World::reload(Engine& engine) {
    std::vector<std::variant<HeldRule, RuleSettings>> rules;
    for (const auto& rule : engine.rules().all()) {
        RuleSettings changed = *rule;
        changed.options.priority = timeline_.one_of({Priority::low, Priority::normal, Priority::high});
        timeline_.chance(0.7) ? rules.emplace_back(std::move(changed)) : rules.emplace_back(rule);
    }
    if (const auto done = engine.replace_rules(std::move(rules)); !done) throw Violation{0, done.error().message};
}

void World::strike_redis(Trouble trouble, Duration lasts) {
    const auto old_data = [this] {
        return timeline_.chance(0.3) ? Keyspace() : snapshots_[timeline_.below(snapshots_.size())];
    };
    switch (trouble) {
        case Trouble::redis_frozen:
            redis_.freeze_for(lasts);
            break;
        case Trouble::redis_restart:
            redis_.restart_after(lasts, old_data());
            break;
        case Trouble::failover:
            if (is_troubled(history_, {Trouble::misled}, {}, timeline_.now(), never)) return;
            redis_.fail_over(old_data());
            for (std::size_t host = 0; host < hosts_.size(); ++host) {
                const auto delay = timeline_.between(0s, lasts);
                hosts_[host].machine.path.misled_until = timeline_.now() + delay;
                note(Trouble::misled, host, delay + 400ms);  // it asks between two pings
            }
            lasts = 0s;
            break;
        case Trouble::writes_limited:
            redis_.limit_writes_for(lasts,
                                    timeline_.one_of({Keyspace::Writes::out_of_memory, Keyspace::Writes::refused}));
            break;
        case Trouble::eviction:
            for (const auto& key : plan_.keys) {
                if (timeline_.chance(0.5)) redis_.erase(key.name);
                if (timeline_.chance(0.5)) redis_.direct([&](Keyspace& data) { data.erase_companion({0, key.name}); });
            }
            lasts = 0s;
            break;
        case Trouble::flush:
            redis_.flush();
            lasts = 0s;
            break;
        default:
            extend(trouble == Trouble::origin_failing ? origin_fails_until_ : origin_slow_until_,
                   timeline_.now() + lasts);
    }
    note(trouble, {}, lasts);
}

}  // namespace snowshed::sim
