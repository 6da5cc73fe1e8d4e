// Every counter, declared once. The metrics page and the library's `counters` derive from this table.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/thread_index.hpp"

namespace snowshed {

enum class Counter : std::uint8_t {
    memory_hits,
    redis_hits,
    queries,
    loaded_keys,
    filtered,
    unconfirmed,
    stale,
    stale_milliseconds,
    fallback,
    shed,
    timeout,
    failed,
    invalidations,
    misses_handed_out,
    early_misses,
    parked,
    fills_dropped,
    observed_reads,
    observed_misses,
    observed_saved,
};

struct CounterInfo {
    Counter counter;
    std::string_view name;
    std::string_view help;
};

inline constexpr auto counter_table = std::to_array<CounterInfo>({
    {Counter::memory_hits, "memory_hits", "Reads answered from memory."},
    {Counter::redis_hits, "redis_hits", "Reads answered from Redis."},
    {Counter::queries, "queries", "Queries sent to the origin."},
    {Counter::loaded_keys, "loaded_keys", "Keys that those queries asked for."},
    {Counter::filtered, "filtered", "Reads that the exists filter answered as missing."},
    {Counter::unconfirmed, "unconfirmed", "Reads answered with a copy that Redis could not confirm."},
    {Counter::stale, "stale", "Reads answered with a value past its TTL."},
    {Counter::stale_milliseconds, "stale_milliseconds", "How far past their TTLs those values were, added up."},
    {Counter::fallback, "fallback", "Reads answered with the rule's fallback."},
    {Counter::shed, "shed", "Reads refused by the budget or the breaker."},
    {Counter::timeout, "timeout", "Reads that reached max_wait."},
    {Counter::failed, "failed", "Reads whose load failed."},
    {Counter::invalidations, "invalidations", "Deletes and writes other than fills."},
    {Counter::misses_handed_out, "misses_handed_out", "Drop-in: nils given to the application."},
    {Counter::early_misses, "early_misses", "Drop-in: nils given shortly before a key expired."},
    {Counter::parked, "parked", "Drop-in: reads that waited for another client's fill or for the budget."},
    {Counter::fills_dropped, "fills_dropped", "Drop-in: fills dropped because they raced a delete."},
    {Counter::observed_reads, "observed_reads", "Observe mode: reads passed to Redis."},
    {Counter::observed_misses, "observed_misses", "Observe mode: reads that got nil."},
    {Counter::observed_saved, "observed_saved", "Observe mode: nils that would have waited for a fill instead."},
});

/// One rule's counts. Each thread adds to a stripe of its own, so a hit shares no cache line.
class Counters {
public:
    /// Gives this thread's new count.
    std::uint64_t add(Counter counter, std::uint64_t amount = 1) const {
        const auto thread = thread_index();
        auto& count = stripes_[std::min(thread, shared_stripe)].counts[static_cast<std::size_t>(counter)];
        if (thread >= shared_stripe) return count.fetch_add(amount, std::memory_order_relaxed) + amount;
        const auto sum = count.load(std::memory_order_relaxed) + amount;
        count.store(sum, std::memory_order_relaxed);
        return sum;
    }

    [[nodiscard]] std::uint64_t total(Counter counter) const {
        std::uint64_t sum = 0;
        for (const auto& stripe : stripes_) {
            sum += stripe.counts[static_cast<std::size_t>(counter)].load(std::memory_order_relaxed);
        }
        return sum;
    }

private:
    static constexpr unsigned shared_stripe = 127;
    struct alignas(64) Stripe {
        std::array<std::atomic<std::uint64_t>, counter_table.size()> counts{};
    };
    mutable std::array<Stripe, shared_stripe + 1> stripes_;
};

}  // namespace snowshed
