#include "monitor/forecaster.hpp"

#include <algorithm>
#include <map>

#include "audit/proposals.hpp"
#include "base/log.hpp"

namespace snowshed::monitor {
namespace {

constexpr Duration first_turn_after = 2min;
constexpr Duration between_looks = 1min;
constexpr std::uint64_t keys_a_second = 10'000;

/// From the start of one scan to the start of the next.
Duration routine_period(Duration took) {
    return std::max<Duration>(5min, took * 10);
}

Duration watched_period(Duration took) {
    return std::max<Duration>(30s, took * 4);
}

/// For each database, what all of its rules' keys begin with.
std::map<Database, std::string> common_prefixes(const RuleSet& rules) {
    std::map<Database, std::string> prefixes;
    for (const auto& rule : rules.all()) {
        auto& common = prefixes.try_emplace(rule->db, rule->pattern.prefix()).first->second;
        common.erase(std::ranges::mismatch(common, rule->pattern.prefix()).in1, common.end());
    }
    return prefixes;
}

/// Fleets with other rules may share the Redis, and take turns of their own.
Key turn_key(const RuleSet& rules) {
    std::string all;
    Database db = 0;
    for (const auto& rule : rules.all()) {
        all += fmt::format("{}:{}\n", rule->db, rule->pattern.text());
        db = rule->db;
    }
    return {db, fmt::format("{}forecast:1:{:x}", own_prefix, std::hash<std::string>()(all))};
}

Expected<audit::Audit> scan_rules(const RuleSet& rules, audit::ScanOptions options) {
    const auto began = Clock::now();
    audit::Census census;
    audit::ScanSummary total;
    for (const auto& [database, prefix] : common_prefixes(rules)) {
        const auto db = database;
        const auto offset = to_millis(Clock::now() - began);
        options.url.db = db;
        options.match = audit::glob_for(prefix);
        options.is_wanted = [&](std::string_view name) { return rules.find({db, name}) != nullptr; };
        const auto count = [&](audit::Shard&, const audit::Batch& batch) -> Expected<void> {
            for (const auto& [name, ttl] : batch.keys) {
                const auto rule = rules.find({db, name});
                if (!ttl) {
                    census.add_persistent();
                } else if (rule != nullptr && *ttl > rule->window) {
                    // The origin is asked when a key turns stale, which is a window before Redis drops it.
                    census.add(name, offset + batch.read_at + *ttl - rule->window);
                }
            }
            return {};
        };
        const auto part = audit::scan(options, audit::ServerClock::unread, count);
        if (!part) return fail(part.error());
        if (total.servers == 0) total.started = part->started;
        total.servers = part->servers;
        total.keys += part->keys;
        total.forbidden += part->forbidden;
        total.moved += part->moved;
    }
    total.took = Clock::now() - began;
    return audit::Audit{total, census.forecast(total.took)};
}

}  // namespace

Forecaster::Forecaster(Node& node) : node_(node) {
    if (node_.deployment() == nullptr) {
        outlook_.error = "no Redis is set";
    } else {
        thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
    }
}

Outlook Forecaster::outlook() const {
    const std::scoped_lock lock(mutex_);
    return outlook_;
}

void Forecaster::run(const std::stop_token& stop) {
    for (auto rest = first_turn_after;; rest = between_looks) {
        const bool is_asked = alarm_.wait(stop, rest);
        if (stop.stop_requested()) return;
        if (node_.engine().rules().all().empty()) {
            const std::scoped_lock lock(mutex_);
            outlook_ = {.error = "there are no rules"};
        } else if (!began_ || Clock::now() - *began_ >= (is_asked ? watched_period(took_) : routine_period(took_))) {
            if (is_asked) {
                renew(stop, [] {});
            } else {
                take_turn(stop);
            }
        }
    }
}

void Forecaster::take_turn(const std::stop_token& stop) {
    FleetJob job(node_, turn_key(node_.engine().rules()));
    const auto turn = job.take(stop);
    if (turn == FleetJob::Turn::mine) {
        if (renew(stop, [&] { job.hold(); })) job.finish(to_millis(routine_period(took_)));
    } else if (turn == FleetJob::Turn::done) {
        // Ours is older than that node's, and might go on warning of what has been mended.
        const std::scoped_lock lock(mutex_);
        outlook_ = {};
    }
}

bool Forecaster::renew(const std::stop_token& stop, const Task& on_progress) {
    const auto began = Clock::now();
    auto result =
        scan_rules(node_.engine().rules(), {.url = node_.deployment()->url(),
                                            .rate = keys_a_second,
                                            .on_progress = [&](std::uint64_t, std::optional<double>) { on_progress(); },
                                            .stop = stop});
    if (stop.stop_requested()) return false;
    began_ = began;
    took_ = Clock::now() - began;

    const std::scoped_lock lock(mutex_);
    if (!result) {
        if (outlook_.error.empty()) log::warning("the expiry forecast failed: {}", result.error().message);
        outlook_.error = result.error().message;
        return false;
    }
    const auto now = node_.loop().unix_time();
    const bool was_calm = outlook_.coming(now).empty();
    outlook_ = {.audit = std::make_shared<audit::Audit>(std::move(*result))};
    if (const auto coming = outlook_.coming(now); was_calm && !coming.empty()) {
        log::warning("{} keys will expire together in {:.0f} s: snowshed audit says how to spread them",
                     coming.front().moment->keys, to_seconds(coming.front().in));
    }
    return true;
}

}  // namespace snowshed::monitor
