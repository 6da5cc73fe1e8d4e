#include "core/rules/rule.hpp"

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

Millis shortest_ttl_of(const CacheOptions& options) {
    // A key that never expires has its age read from its TTL, so its jitter is a share of the refresh period.
    const auto spread = options.ttl.is_never() ? options.refresh : options.ttl.longest;
    return options.ttl.shortest.value_or(options.ttl.longest - to_millis(scaled(spread, options.jitter)));
}

}  // namespace

std::optional<SettingFault> find_fault(const OriginOptions& options) {
    if (options.max_concurrency == 0) return SettingFault{"max_concurrency", "must be at least 1"};
    return check_duration("timeout", options.timeout, 1ms);
}

std::optional<SettingFault> find_fault(const CacheOptions& options, bool has_loader, bool is_fed) {
    if (!(options.jitter >= 0 && options.jitter < 1)) return SettingFault{"jitter", "must be from 0% to below 100%"};
    if (auto fault = check_duration("max_wait", options.max_wait.value_or(1ms), 1ms)) return fault;
    if (!has_loader) return std::nullopt;

    const auto shortest = options.ttl.shortest.value_or(options.ttl.longest);
    if (shortest > options.ttl.longest) return SettingFault{"ttl", "a range goes from the shorter to the longer"};
    for (const auto ttl : {shortest, options.ttl.longest}) {
        if (auto fault = check_duration("ttl", ttl, 1ms)) return fault;
    }
    if (options.refresh != 0ms) {
        if (!options.ttl.is_never())
            return SettingFault{"refresh", "needs ttl = \"never\"; other keys are refreshed as their TTL ends"};
        if (auto fault = check_duration("refresh", options.refresh, 10ms)) return fault;
        if (options.refresh > std::chrono::years(1)) return SettingFault{"refresh", "must be at most a year"};
    } else if (options.ttl.is_never() && !is_fed) {
        return SettingFault{"ttl", "\"never\" needs refresh, watch or a feed, or a value would never change"};
    }
    if (auto fault = check_duration("stale_while_refresh", options.stale_while_refresh, 0ms)) return fault;
    if (auto fault = check_duration("stale_if_error", options.stale_if_error, 0ms)) return fault;
    return check_duration("missing_ttl", options.missing_ttl, 0ms);
}

Rule::Rule(RuleSettings settings, std::uint16_t position, const OriginOptions& origin_options)
    : RuleSettings(std::move(settings)),
      index(position),
      shortest_ttl(shortest_ttl_of(options)),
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
