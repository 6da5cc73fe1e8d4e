#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "core/rules/rule.hpp"

namespace snowshed {

/// The rules in force, in order. The engine's thread changes them; any thread reads. A rule that a reload has
/// replaced stays allocated, and keeps its index, because reads may still refer to it.
class RuleSet {
public:
    /// At once; and in all, with those that have been replaced.
    static constexpr std::size_t most_rules = 4096;
    static constexpr std::size_t most_rules_ever = 16384;

    RuleSet() : order_(&orders_.emplace_back(most_rules)) {}

    /// It is not in force yet.
    const Rule& make(RuleSettings settings, const OriginOptions& origin_options);
    /// Before any `replace`.
    void append(const Rule& rule);
    void replace(std::span<const Rule* const> rules);

    [[nodiscard]] std::span<const Rule* const> all() const {
        const auto& order = *order_.load();
        return {order.rules.data(), order.size.load()};
    }
    [[nodiscard]] const Rule& operator[](std::uint16_t index) const { return *made_[index]; }
    [[nodiscard]] std::size_t made() const { return made_count_; }
    [[nodiscard]] bool hashes_parts() const { return hashes_parts_.load(); }

    /// The first that matches.
    [[nodiscard]] const Rule* find(KeyView key) const;
    /// False only if a reload has taken the key from the rule. On the engine's thread.
    [[nodiscard]] bool still_owns(const Rule& rule, std::string_view key) const {
        return orders_.size() == 1 || find({rule.db, key}) == &rule;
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

        std::vector<const Rule*> rules;
        std::vector<Sieve> sieves;
        std::atomic<std::size_t> size = 0;
    };

    std::vector<std::unique_ptr<const Rule>> made_{most_rules_ever};
    std::uint16_t made_count_ = 0;
    std::deque<Order> orders_;
    std::atomic<const Order*> order_;
    std::atomic<bool> hashes_parts_ = false;
};

}  // namespace snowshed
