#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "base/reclaim.hpp"
#include "core/rules/rule.hpp"

namespace snowshed {

/// The rules in force, in order. The engine's thread changes them; any thread reads. A rule that a reload has
/// replaced keeps its index until nothing holds it, and then `collect` frees both.
class RuleSet {
public:
    /// In force; and in all, with the replaced ones that are still held.
    static constexpr std::size_t most_rules = 4096;
    static constexpr std::size_t most_indexes = 16384;

    /// The rules of one moment. It is a Pin, so keep it brief.
    class InForce : Pin, public std::span<const HeldRule> {
    public:
        explicit InForce(const RuleSet& rules) : std::span<const HeldRule>(rules.order_.load()->all()) {}
    };

    RuleSet() = default;
    ~RuleSet();

    /// It is not in force yet.
    const Rule& make(RuleSettings settings, const OriginOptions& origin_options);
    /// Before any `replace`.
    void append(const Rule& rule);
    /// Each is in force or new. Gives those that were in force; entries of the replaced must go before `collect`.
    std::vector<HeldRule> replace(std::span<const HeldRule> rules);
    /// Gives up the replaced rules that no thread holds or can still find. Their indexes will be used again.
    [[nodiscard]] std::vector<HeldRule> collect();

    [[nodiscard]] InForce all() const { return InForce(*this); }
    /// For an entry's index, under the Pin that found the entry.
    [[nodiscard]] const Rule& operator[](std::uint16_t index) const { return *made_[index]; }
    /// Above every index in use. On the engine's thread.
    [[nodiscard]] std::size_t index_bound() const { return index_bound_; }
    /// How many more rules can be made.
    [[nodiscard]] std::size_t room() const { return room_.load(); }
    [[nodiscard]] bool hashes_parts() const { return hashes_parts_.load(); }

    /// The first that matches.
    [[nodiscard]] HeldRule find(KeyView key) const { return find(Pin(), key); }
    /// The same, for as long as the pin lasts. It writes to no cache line that threads share.
    [[nodiscard]] const Rule* find(const Pin& pin, KeyView key) const;
    /// False only if a reload has taken the key from the rule. On the engine's thread.
    [[nodiscard]] bool still_owns(const Rule& rule, std::string_view key) const {
        return !has_reloaded_ || find(Pin(), {rule.db, key}) == &rule;
    }

private:
    /// The last bytes of a rule's prefix and of its suffix, which tell most keys apart from it without a look at it.
    struct Sieve {
        std::uint32_t end = 0;
        std::uint32_t bytes = 0;
        std::uint32_t tail = 0;
        std::uint32_t tail_mask = 0;
    };
    struct Order {
        explicit Order(std::size_t room) : rules(room), sieves(room) {}
        void append(const Rule& rule);
        [[nodiscard]] std::span<const HeldRule> all() const { return {rules.data(), size.load()}; }

        std::vector<HeldRule> rules;
        std::vector<Sieve> sieves;
        std::atomic<std::size_t> size = 0;
    };

    std::vector<HeldRule> made_{most_indexes};
    std::atomic<Order*> order_ = new Order(most_rules);
    std::atomic<bool> hashes_parts_ = false;
    std::atomic<std::size_t> room_ = most_indexes;
    bool has_reloaded_ = false;
    std::uint16_t index_bound_ = 0;
    std::vector<std::uint16_t> free_indexes_;
    std::vector<std::uint16_t> replaced_;
    /// An old order holds its rules for the readers that are still in it.
    Reclaimer old_orders_;
};

}  // namespace snowshed
