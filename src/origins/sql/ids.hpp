#pragma once

#include <optional>

#include "core/rules/key_list.hpp"
#include "core/rules/key_pattern.hpp"
#include "origins/sql/driver.hpp"

namespace snowshed::origins::sql {

/// Turns the rows of a query for ids into keys.
class Ids {
public:
    Ids(const KeyPattern& pattern, const TakeKey& take) : pattern_(pattern), take_(take) {}

    [[nodiscard]] Expected<void> find_columns(const Table& table);
    /// Says whether to go on.
    [[nodiscard]] bool add(const Table& table, const Row& row);
    /// Why it did not.
    [[nodiscard]] const std::optional<Expected<void>>& ending() const { return ending_; }

private:
    const KeyPattern& pattern_;
    const TakeKey& take_;
    std::vector<std::size_t> columns_;
    std::vector<std::string_view> parts_;
    std::optional<Expected<void>> ending_;
};

}  // namespace snowshed::origins::sql
