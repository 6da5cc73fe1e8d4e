#pragma once

#include <optional>
#include <span>

#include "feeds/source/change.hpp"
#include "feeds/source/settings.hpp"

namespace snowshed::feeds {

/// A key to invalidate, or every key that begins so.
struct Target {
    /// A position among the engine's rules.
    std::size_t rule = 0;
    bool is_prefix = false;
    std::string text;

    auto operator<=>(const Target&) const = default;
};

[[nodiscard]] Target whole_rule(std::size_t index, const KeyPattern& pattern);
[[nodiscard]] std::vector<Target> whole_rules(std::span<const FedRule> rules);

/// The tables that a feed's rules watch, and which keys a changed row of each concerns.
class WatchedTables {
public:
    /// The rules outlive it.
    explicit WatchedTables(std::span<const FedRule> rules);

    [[nodiscard]] const Tables& all() const { return tables_; }
    void add_targets(const Change& change, std::vector<Target>& targets) const;

private:
    struct Use {
        const FedRule* rule;
        /// For the pattern's leading placeholders, positions among the table's columns.
        std::vector<std::size_t> columns;
    };

    [[nodiscard]] static std::optional<Target> target_of(const Use& use, const Change& change);

    Tables tables_;
    std::vector<std::vector<Use>> uses_;
};

}  // namespace snowshed::feeds
