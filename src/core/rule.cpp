#include "core/rule.hpp"

#include <algorithm>

namespace snowshed {
namespace {

constexpr Millis longest_duration = std::chrono::years(50);
constexpr Millis least_jittered_ttl = 10s;

std::optional<SettingFault> check_duration(const char* setting, Millis value, Millis least) {
    if (value < least) return SettingFault{setting, fmt::format("must be at least {}ms", least.count())};
    if (value > longest_duration) return SettingFault{setting, "must be at most 50 years"};
    return std::nullopt;
}

}  // namespace

std::optional<SettingFault> find_fault(const OriginOptions& options) {
    if (options.max_concurrency == 0) return SettingFault{"max_concurrency", "must be at least 1"};
    return check_duration("timeout", options.timeout, 1ms);
}

std::optional<SettingFault> find_fault(const CacheOptions& options, bool has_loader) {
    if (!(options.jitter >= 0 && options.jitter < 1)) return SettingFault{"jitter", "must be from 0% to below 100%"};
    if (auto fault = check_duration("max_wait", options.max_wait.value_or(1ms), 1ms)) return fault;
    if (!has_loader) return std::nullopt;

    const auto shortest = options.ttl.shortest.value_or(options.ttl.longest);
    if (shortest > options.ttl.longest) return SettingFault{"ttl", "a range goes from the shorter to the longer"};
    for (const auto ttl : {shortest, options.ttl.longest}) {
        if (auto fault = check_duration("ttl", ttl, 1ms)) return fault;
    }
    if (auto fault = check_duration("stale_while_refresh", options.stale_while_refresh, 0ms)) return fault;
    if (auto fault = check_duration("stale_if_error", options.stale_if_error, 0ms)) return fault;
    return check_duration("missing_ttl", options.missing_ttl, 0ms);
}

Rule::Rule(RuleSettings settings, std::uint16_t position, const OriginOptions& origin_options)
    : RuleSettings(std::move(settings)),
      index(position),
      shortest_ttl(options.ttl.shortest.value_or(to_millis(scaled(options.ttl.longest, 1 - options.jitter)))),
      window(std::max(options.stale_while_refresh, options.stale_if_error)),
      max_wait(options.max_wait.value_or(is_drop_in() ? drop_in_max_wait : origin_options.timeout)),
      load_timeout(origin_options.timeout) {}

Millis Rule::draw_ttl(double draw) const {
    return options.ttl.longest - to_millis(scaled(options.ttl.longest - shortest_ttl, draw));
}

Millis Rule::shape_ttl(Millis ttl, double draw) const {
    if (ttl <= 0ms) return ttl;
    // A longer TTL than the rule gives would be taken for a value of unknown age.
    if (!is_drop_in()) ttl = std::min(ttl, options.ttl.longest);
    // Short TTLs are often locks.
    const auto cut = ttl < least_jittered_ttl ? 0 : static_cast<double>(ttl.count()) * options.jitter * draw;
    return ttl - Millis(static_cast<Millis::rep>(cut)) + window;
}

}  // namespace snowshed
