#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "core/rule.hpp"

namespace snowshed {

/// The rules, in order. The engine's thread adds; any thread reads.
class RuleSet {
public:
    static constexpr std::size_t most_rules = 4096;

    const Rule& add(RuleSettings settings, const OriginOptions& origin_options) {
        const auto position = size_.load();
        rules_.at(position) = std::make_unique<const Rule>(std::move(settings), position, origin_options);
        if (rules_[position]->is_numbered()) has_numbered_ = true;
        size_.store(position + 1);
        return *rules_[position];
    }

    [[nodiscard]] std::span<const std::unique_ptr<const Rule>> all() const { return {rules_.data(), size_.load()}; }
    [[nodiscard]] const Rule& operator[](std::uint16_t index) const { return *rules_[index]; }

    [[nodiscard]] bool has_numbered() const { return has_numbered_.load(); }

    /// The first that matches.
    [[nodiscard]] const Rule* find(KeyView key) const {
        for (const auto& rule : all()) {
            const auto& prefix = rule->pattern.prefix();
            // The last byte of a prefix but one tells most rules apart without a call.
            const auto telling = prefix.size() < 2 ? 0 : prefix.size() - 2;
            if (key.name.size() < prefix.size() || (!prefix.empty() && key.name[telling] != prefix[telling])) continue;
            if (rule->db != key.db || !rule->pattern.matches(key.name)) continue;
            return key.name.starts_with(own_prefix) ? nullptr : rule.get();
        }
        return nullptr;
    }

private:
    std::vector<std::unique_ptr<const Rule>> rules_{most_rules};
    std::atomic<std::uint16_t> size_ = 0;
    std::atomic<bool> has_numbered_ = false;
};

}  // namespace snowshed
