// A key is called missing only when the query shows that it is. Where a row could belong to a key under another
// spelling, the key is undecided, and the engine asks again.
#include "origins/sql/values.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "base/text.hpp"

namespace snowshed::origins::sql {
namespace {

using State = Loaded::State;
using Rows = std::vector<const Row*>;

std::optional<std::size_t> find_column(const Table& table, std::string_view name) {
    auto found = std::ranges::find(table.columns, name);
    if (found == table.columns.end()) {
        found = std::ranges::find_if(table.columns, [&](const auto& each) { return same_word(each, name); });
    }
    if (found == table.columns.end()) return std::nullopt;
    return found - table.columns.begin();
}

/// How a key would spell this cell. A DECIMAL column gives 7 as "7.00".
std::string_view spelling(const Cell& cell, bool is_integer) {
    const std::string_view text = cell.bytes;
    const auto point = text.find('.');
    const bool whole = is_integer && point != std::string_view::npos && text.find_last_not_of('0') == point;
    return whole ? text.substr(0, point) : text;
}

Rows every_row(const Table& table) {
    Rows rows;
    for (const auto& row : table.rows) rows.push_back(&row);
    return rows;
}

class Reading {
public:
    Reading(const Values& rule, const Table& table) : rule_(rule), table_(table) {
        if (!rule.column.empty()) value_column_ = find_column(table, rule.column);
        for (const auto& placeholder : rule.placeholders) {
            key_columns_.push_back(find_column(table, placeholder.name));
            has_text_ = has_text_ || !placeholder.is_integer;
        }
    }

    [[nodiscard]] Loaded lone(const KeyParts& key) const {
        const bool loose = table_.matched_loosely || (!rule_.all_rows && shows_another_case(key));
        return loose ? alias() : value_of(every_row(table_));
    }

    [[nodiscard]] std::vector<Loaded> batch(std::span<const KeyParts> keys) const {
        std::map<KeyParts, Rows> found;
        bool strays = false;
        for (const auto& row : table_.rows) {
            KeyParts parts;
            for (std::size_t i = 0; i < key_columns_.size(); ++i) {
                parts.push_back(spelling(row[*key_columns_[i]], rule_.placeholders[i].is_integer));
                strays = strays || std::ranges::none_of(keys, [&](const auto& key) { return key[i] == parts[i]; });
            }
            found[parts].push_back(&row);
        }
        std::vector<Loaded> loaded;
        for (const auto& key : keys) {
            const auto rows = found.find(key);
            const bool absent = rows == found.end();
            // Even a row that is spelled like one text key may have matched another as well.
            const bool in_doubt = absent ? strays || (has_text_ && !found.empty()) : strays && rule_.all_rows;
            if (!in_doubt) {
                loaded.push_back(value_of(absent ? Rows() : rows->second));
            } else {
                loaded.push_back(keys.size() > 1 ? Loaded{State::undecided} : alias());
            }
        }
        return loaded;
    }

private:
    /// For comparisons that cannot report, such as `lower(name) = lower(:name)`.
    [[nodiscard]] bool shows_another_case(const KeyParts& key) const {
        for (std::size_t i = 0; i < key.size() && !table_.rows.empty(); ++i) {
            if (!key_columns_[i]) continue;
            const auto& shown = table_.rows.front()[*key_columns_[i]].bytes;
            if (shown != key[i] && same_word(shown, key[i])) return true;
        }
        return false;
    }

    [[nodiscard]] Loaded alias() const {
        auto loaded = value_of(every_row(table_));
        if (loaded.state == State::value) loaded.state = State::alias;
        return loaded;
    }

    [[nodiscard]] Loaded value_of(const Rows& rows) const {
        if (!rule_.all_rows && rows.empty()) return {};
        if (!rule_.all_rows && rows.size() > 1) {
            return bad_key(
                fmt::format(R"(the query found {} rows for one key: add LIMIT 1, or set rows = "all")", rows.size()));
        }
        std::string bytes;
        if (!rule_.all_rows && value_column_) {
            const auto& cell = (*rows.front())[*value_column_];
            if (cell.type == Cell::Type::null) return {};
            bytes = cell.bytes;
        } else {
            if (rule_.all_rows) bytes += '[';
            for (const auto* const row : rows) {
                if (row != rows.front()) bytes += ',';
                if (const auto written = append(*row, bytes); !written) return bad_key(written.error().message);
                if (bytes.size() > largest_value) break;
            }
            if (rule_.all_rows) bytes += ']';
        }
        return bytes.size() > largest_value ? too_large() : Loaded{State::value, std::move(bytes)};
    }

    Expected<void> append(const Row& row, std::string& json) const {
        if (value_column_) return append(row, *value_column_, json);
        json += '{';
        for (std::size_t column = 0; column < row.size(); ++column) {
            if (column > 0) json += ',';
            if (!append_json(text_cell(table_.columns[column]), json)) {
                return fail(Fault::origin, "the name of column {} is not UTF-8", column + 1);
            }
            json += ':';
            if (auto written = append(row, column, json); !written) return written;
        }
        json += '}';
        return {};
    }

    Expected<void> append(const Row& row, std::size_t column, std::string& json) const {
        if (append_json(row[column], json)) return {};
        return fail(Fault::origin, "the column {} holds text that is not UTF-8", table_.columns[column]);
    }

    const Values& rule_;
    const Table& table_;
    std::optional<std::size_t> value_column_;
    std::vector<std::optional<std::size_t>> key_columns_;
    bool has_text_ = false;
};

}  // namespace

Expected<void> Values::check(const Table& table) const {
    if (table.columns.empty()) return fail(Fault::input, "the query returns no columns");
    if (!column.empty() && !find_column(table, column)) {
        return fail(Fault::input, "the query returns no column named {}, which is the rule's value", column);
    }
    for (const auto& name : table.columns) {
        if (std::ranges::count(table.columns, name) > 1) {
            return fail(Fault::input, "the query returns two columns named {}: rename one with AS", name);
        }
    }
    for (const auto& placeholder : placeholders) {
        if (batched && !find_column(table, placeholder.name)) {
            return fail(Fault::input,
                        "with IN (:{0}) the query must return a column named {0}, to tell the keys' rows apart",
                        placeholder.name);
        }
    }
    return {};
}

std::vector<Loaded> Values::read(const Table& table, std::span<const KeyParts> keys) const {
    if (const auto usable = check(table); !usable) return {keys.size(), bad_key(usable.error().message)};
    const Reading reading(*this, table);
    return batched ? reading.batch(keys) : std::vector{reading.lone(keys.front())};
}

}  // namespace snowshed::origins::sql
