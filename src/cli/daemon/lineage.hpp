// Which rules may have left values in Redis, and how each loaded them. It is kept in `state_dir`, so that a restart
// with other rules is judged as a reload is.
#pragma once

#include <string>
#include <vector>

#include "cli/settings/config.hpp"

namespace snowshed::cli {

class Lineage {
public:
    /// Empty text is a first start. What cannot be read could have been any rules.
    [[nodiscard]] static Lineage parse(std::string_view text);
    /// The format's version, 1, on a line; how many rules are in force; and for each `DB PROVENANCE SIZE PATTERN`.
    [[nodiscard]] std::string to_string() const;

    /// Puts these rules in force. Gives the prefixes under which values may have been loaded in another way.
    [[nodiscard]] std::vector<Key> move_on(const Config& config);

private:
    struct Owner {
        Database db = 0;
        KeyPattern pattern;
        /// A hash of all that decides a key's value, which may include secrets. 0 for a drop-in rule.
        std::int64_t provenance = 0;

        [[nodiscard]] bool may_share_keys(const Owner& other) const;
    };
    using Owners = std::vector<Owner>;

    /// That of the rule with the same keys, or the end.
    [[nodiscard]] static std::size_t position_of(const Owner& owner, const Owners& owners);
    [[nodiscard]] std::vector<Key> outdated_by(const Owners& next) const;

    /// The rules in force, in order; then those that have been removed, whose values a later rule could inherit.
    Owners owners_;
    std::size_t in_force_ = 0;
    bool is_unknown_ = false;
};

/// Whether invalidating these prefixes takes any of the rule's keys.
[[nodiscard]] bool is_emptied(const RuleConfig& rule, const std::vector<Key>& prefixes);

}  // namespace snowshed::cli
