#include "cli/daemon/explanation.hpp"

#include "base/text.hpp"
#include "wording/figures.hpp"
#include "wording/key_text.hpp"
#include "wording/quantity.hpp"

namespace snowshed::cli {
namespace {

using State = Store::Found::State;

std::string freshness(const Rule& rule, Duration left) {
    if (rule.options.ttl.is_never() || left > std::chrono::years(10)) return "never expires";
    return fmt::format("{} for {}", left < 0s ? "stale" : "fresh", rough_time_text(std::chrono::abs(left)));
}

const Store::Found* found_in_redis(const Explanation& explanation) {
    return explanation.redis && *explanation.redis ? &**explanation.redis : nullptr;
}

/// Whether the rule could have given the value its time to live, which then tells its age.
bool is_of_known_age(const Rule& rule, const Store::Found& found) {
    return !rule.is_drop_in() && found.time && *found.time <= rule.options.ttl.longest + rule.window;
}

std::string memory_line(const Explanation& explanation) {
    if (!explanation.memory) return "nothing";
    const auto& copy = *explanation.memory;
    return fmt::format("{}, age {}, {}{}", copy.is_missing ? "a missing row" : fmt::format("{} bytes", copy.bytes),
                       rough_time_text(copy.age),
                       copy.is_missing ? "remembered for " + rough_time_text(std::max<Duration>(copy.fresh_for, 0s))
                                       : freshness(*explanation.rule, copy.fresh_for),
                       copy.is_local ? ", on this node only" : "");
}

std::string value_line(const Rule& rule, const Store::Found& found) {
    const auto size = found.bytes ? found.bytes->size() : 0;
    if (!found.time) return fmt::format("{} bytes, with no TTL", size);
    const auto left = *found.time - rule.window;
    const auto age =
        is_of_known_age(rule, found) ? ", age at most " + rough_time_text(rule.options.ttl.longest - left) : "";
    return fmt::format("{} bytes{}, {}", size, age, freshness(rule, left));
}

std::string redis_line(const Explanation& explanation) {
    if (!explanation.redis) return "none is set";
    if (!*explanation.redis) return "no answer: " + printable(explanation.redis->error().message);
    const auto& found = **explanation.redis;
    switch (found.state) {
        case State::value:
            return value_line(*explanation.rule, found);
        case State::wrong_type:
            return "something other than a string";
        case State::forbidden:
            return "does not let this node read the key";
        case State::deleted:
            return "nothing: it was lately invalidated";
        case State::missing:
            return "a missing row, remembered for " + rough_time_text(found.time.value_or(0ms));
        case State::failed:
            return "nothing: a load has just failed";
        default:
            return "nothing";
    }
}

std::string lease_line(const Explanation& explanation) {
    const auto* const found = found_in_redis(explanation);
    std::string line = "none";
    if (found != nullptr && found->state == State::leased) {
        line = explanation.flight == "loading" ? "held by this node" : "held by another node";
    }
    if (explanation.nils_out > 0) line = fmt::format("misses handed out and not yet filled: {}", explanation.nils_out);
    if (!explanation.flight.empty()) line += fmt::format("; this node is {}", explanation.flight);
    if (explanation.waiting_reads > 0) line += fmt::format("; reads waiting: {}", explanation.waiting_reads);
    return line;
}

std::string from_memory(Outcome outcome) {
    return fmt::format("{}, from memory{}", name_of(outcome),
                       outcome == Outcome::unconfirmed ? ": Redis cannot say whether another node has deleted it"
                       : outcome == Outcome::stale     ? ", inside stale_while_refresh, and starts a reload"
                                                       : "");
}

std::string after_miss(const Explanation& explanation, std::string_view why, bool has_stale_copy) {
    const auto& rule = *explanation.rule;
    const auto* const found = found_in_redis(explanation);
    if (rule.is_drop_in()) {
        if (explanation.nils_out == 0) return fmt::format("gets nil, for the application to fill: {}", why);
        return fmt::format("waits up to {} for the application's fill: {}", format_duration(rule.max_wait), why);
    }
    const bool joins = !explanation.flight.empty() || (found != nullptr && found->state == State::leased);
    return fmt::format("{}: {}\n         after {} or a failure it gets {}",
                       joins ? "waits for the load that is under way" : "loads from the origin", why,
                       format_duration(rule.max_wait),
                       has_stale_copy && rule.options.stale_if_error > 0ms ? "the stale value, within stale_if_error"
                       : rule.options.fallback                             ? "the fallback"
                                                                           : "-TRYAGAIN");
}

std::string read_line(const Explanation& explanation) {
    const auto& rule = *explanation.rule;
    const auto& memory = explanation.memory;
    const bool has_copy = memory && !memory->is_missing;
    if (rule.observe) return "goes to Redis unchanged: the rule only observes";
    if (memory && memory->served_as) return from_memory(*memory->served_as);
    if (explanation.filter_rules_out) return "missing, with no query: the exists filter rules it out";
    if (explanation.delete_is_pending) return after_miss(explanation, "its delete has yet to reach Redis", false);
    const auto* const found = found_in_redis(explanation);
    if (found == nullptr) {
        return after_miss(explanation, explanation.redis ? "Redis does not answer" : "memory has nothing fresh",
                          has_copy);
    }
    if (found->state == State::wrong_type || found->state == State::forbidden) return "gets Redis's error";
    if (found->state == State::missing && !rule.is_drop_in()) return "missing, from Redis, inside missing_ttl";
    if (found->state != State::value) return after_miss(explanation, "no tier has it", false);
    if (rule.is_drop_in()) return "fresh, from Redis";
    if (!is_of_known_age(rule, *found)) return after_miss(explanation, "the rule could not have given that TTL", false);
    const auto overdue = rule.window - found->time.value_or(0ms);
    if (overdue <= 0ms) return "fresh, from Redis";
    if (overdue < rule.options.stale_while_refresh) return "stale, from Redis, and starts a reload";
    return after_miss(explanation, "it is past its TTL", true);
}

}  // namespace

std::string in_words(KeyView key, const Explanation& explanation, bool has_redis) {
    const auto head = fmt::format("key      {} (db {})\n", key_text(key.name), key.db);
    if (explanation.rule == nullptr) {
        return fmt::format("{}rule     none matches\na read   {}\n", head,
                           has_redis ? "goes to Redis unchanged" : "gets an error, since no Redis is set");
    }
    const auto& rule = *explanation.rule;
    return fmt::format(
        "{}rule     {} ({})\nmemory   {}\nredis    {}\nlease    {}\na read   {}\n", head, key_text(rule.pattern.text()),
        rule.is_drop_in() ? "drop-in" : "read-through, ttl " + format_ttl(rule.options.ttl), memory_line(explanation),
        redis_line(explanation), lease_line(explanation), read_line(explanation));
}

}  // namespace snowshed::cli
