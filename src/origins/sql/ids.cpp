#include "origins/sql/ids.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"

namespace snowshed::origins::sql {

Expected<void> Ids::find_columns(const Table& table) {
    const auto& placeholders = pattern_.placeholders();
    columns_.clear();
    for (const auto& placeholder : placeholders) {
        const auto named =
            std::ranges::find_if(table.columns, [&](const auto& name) { return same_word(name, placeholder.name); });
        if (named != table.columns.end()) columns_.push_back(static_cast<std::size_t>(named - table.columns.begin()));
    }
    if (columns_.size() == placeholders.size()) return {};
    if (table.columns.size() != placeholders.size()) {
        return fail(Fault::input, "the query must return one column for each placeholder of {}, or name them",
                    pattern_.text());
    }
    columns_.resize(placeholders.size());
    std::iota(columns_.begin(), columns_.end(), 0);
    return {};
}

bool Ids::add(const Table& table, const Row& row) {
    if (columns_.empty()) {
        if (const auto found = find_columns(table); !found) ending_ = found;
        if (ending_) return false;
    }
    parts_.clear();
    for (const auto column : columns_) {
        if (row[column].type == Cell::Type::null) return true;
        const std::string_view id = row[column].bytes;
        // The database may well find 7.00 for the key's 7, so the row cannot be passed over.
        if (pattern_.placeholders()[parts_.size()].is_integer && !parse_integer(id)) {
            ending_ = fail(Fault::input, "the query returned \"{}\", which is not a plain 64-bit integer", id);
            return false;
        }
        parts_.push_back(id);
    }
    // No key can name a row whose id is empty or holds the separator.
    if (const auto key = pattern_.spell(parts_); key && !take_(*key)) ending_.emplace();
    return !ending_;
}

}  // namespace snowshed::origins::sql
