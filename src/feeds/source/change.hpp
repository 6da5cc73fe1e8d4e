// What every decoder reports, whichever log or queue it reads.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace snowshed::feeds {

/// A watched table, and those of its columns that keys are made from.
struct Table {
    /// Empty for the connection's own.
    std::string schema;
    std::string name;
    std::vector<std::string> columns{};

    [[nodiscard]] std::string full_name() const { return schema.empty() ? name : schema + "." + name; }
};

using Tables = std::vector<Table>;

/// A column's value, spelled as in a key.
struct Field {
    enum class State : std::uint8_t { unknown, null, known };

    State state = State::unknown;
    std::string text{};

    [[nodiscard]] static Field of(std::string text) { return {State::known, std::move(text)}; }
    [[nodiscard]] static Field null() { return {State::null}; }
    bool operator==(const Field&) const = default;
};

/// A row as it was before a change, or as it is after. An update is two of these.
struct Change {
    /// A position among the feed's tables.
    std::size_t table = 0;
    /// One for each of the table's `columns`; none when any row may have changed.
    std::vector<Field> fields{};

    bool operator==(const Change&) const = default;
};

using Changes = std::vector<Change>;

/// For what is not understood.
inline void add_every_table(std::size_t tables, Changes& changes) {
    for (std::size_t table = 0; table < tables; ++table) changes.push_back({table});
}

}  // namespace snowshed::feeds
