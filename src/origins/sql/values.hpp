#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "origins/backend/backend.hpp"
#include "origins/sql/driver.hpp"

namespace snowshed::origins::sql {

/// What a key gives each placeholder.
using KeyParts = std::vector<std::string_view>;

/// How a rule turns the rows of a query into one value for each key.
struct Values {
    std::vector<KeyPattern::Placeholder> placeholders;
    /// The rule's `value`.
    std::string column;
    bool all_rows = false;
    bool batched = false;

    /// Whether the table has the columns that the rule needs.
    [[nodiscard]] Expected<void> check(const Table& table) const;
    [[nodiscard]] std::vector<Loaded> read(const Table& table, std::span<const KeyParts> keys) const;
};

}  // namespace snowshed::origins::sql
