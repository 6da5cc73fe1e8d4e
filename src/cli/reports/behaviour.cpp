#include "cli/reports/behaviour.hpp"

#include <algorithm>

#include "wording/quantity.hpp"

namespace snowshed::cli {
namespace {

class Behaviours {
public:
    Behaviours(const Config& config, const RuleConfig& rule)
        : config_(config), budget_(config.origin_options(rule)), rule_(rule.settings, 0, budget_) {}

    [[nodiscard]] std::vector<Behaviour> read_through() const {
        const auto& options = rule_.options;
        const auto ttls = options.ttl.is_never() ? "they never expire"
                          : rule_.shortest_ttl == options.ttl.longest
                              ? "TTLs are not spread"
                              : "TTLs are spread over " + format_ttl({rule_.shortest_ttl, options.ttl.longest});
        const auto expired = options.stale_while_refresh > 0ms
                                 ? fmt::format("readers get the old value for up to {} more",
                                               format_duration(options.stale_while_refresh))
                                 : "the others wait for it";
        const auto batch = rule_.loader->batch_limit();
        const auto keys = batch > 1 ? fmt::format("up to {} keys a query", batch) : "one key a query";
        return with_redis({
            {"keys expire together", fmt::format("{}; {}; {}", ttls, keys, share())},
            {"a hot key expires", fmt::format("reloaded ahead of time; if not, one load, and {}", expired)},
            {"the origin is slow",
             fmt::format("a query is cancelled after {}; after {} a read gets {}", format_duration(budget_.timeout),
                         format_duration(rule_.max_wait), last_resort())},
            {"the origin is down", fmt::format("the breaker opens, and a miss gets {}", last_resort())},
            {"no such row", rule_.has_filter            ? "nil, from the filter while the feed is current"
                            : options.missing_ttl > 0ms ? "nil, remembered for " + format_duration(options.missing_ttl)
                                                        : "nil, and the origin is asked again every time"},
        });
    }

    [[nodiscard]] std::vector<Behaviour> drop_in() const {
        const auto ttls = rule_.options.jitter > 0 ? fmt::format("TTLs of 10s or more are cut by up to {}",
                                                                 format_share(rule_.options.jitter))
                                                   : "TTLs are not spread";
        return with_redis({
            {"keys expire together", fmt::format("{}; {}", ttls, share())},
            {"a hot key expires",
             "one reader gets an early miss; if none did, one gets nil and the others wait for its fill"},
            {"the origin is slow", fmt::format("after {} a waiting read gets {}", format_duration(rule_.max_wait),
                                               rule_.options.fallback ? "the fallback"
                                               : rule_.origin         ? "-TRYAGAIN"
                                                                      : "nil, and may query too")},
            {"no such row",
             has_rate() ? "if the application caches nothing, only max_rate bounds its queries"
                        : "if the application caches nothing, every read queries: name an origin with max_rate"},
        });
    }

private:
    [[nodiscard]] bool has_rate() const { return budget_.max_rate > 0; }

    [[nodiscard]] std::string share() const {
        const auto part = [&](unsigned limit) { return std::max(limit / config_.nodes, 1U); };
        if (rule_.is_drop_in()) {
            return has_rate() ? fmt::format("at most {} misses a second on this node", part(budget_.max_rate))
                              : "misses are paced, with no hard bound";
        }
        const auto rate = has_rate() ? fmt::format(" and {} a second", part(budget_.max_rate)) : "";
        return fmt::format("at most {} queries at once{} on this node", part(budget_.max_concurrency), rate);
    }

    [[nodiscard]] std::string last_resort() const {
        const char* const answer = rule_.options.fallback ? "the fallback" : "-TRYAGAIN (HTTP 503)";
        if (rule_.options.stale_if_error == 0ms) return answer;
        return fmt::format("a value up to {} past its TTL, or else {}", format_duration(rule_.options.stale_if_error),
                           answer);
    }

    [[nodiscard]] std::vector<Behaviour> with_redis(std::vector<Behaviour> lines) const {
        if (!config_.redis) return lines;
        lines.push_back({"Redis is down",
                         rule_.options.strict
                             ? "memory is not used, so every read is a miss, within the budget; deletes are logged"
                             : "memory answers within the TTL, misses stay within the budget, and deletes are logged"});
        return lines;
    }

    const Config& config_;
    OriginOptions budget_;
    Rule rule_;
};

}  // namespace

std::vector<Behaviour> behaviours_of(const Config& config, const RuleConfig& rule) {
    if (rule.settings.observe) return {{"any failure", "as on Redis: nothing is protected, only counted at /metrics"}};
    const Behaviours behaviours(config, rule);
    return rule.is_read_through() ? behaviours.read_through() : behaviours.drop_in();
}

}  // namespace snowshed::cli
