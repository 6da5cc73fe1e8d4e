// The row images of the binlog. Only key columns are read; the others are measured and passed. Safe on any bytes.
#pragma once

#include <optional>
#include <span>

#include "feeds/mysql/layout.hpp"
#include "feeds/source/byte_reader.hpp"
#include "feeds/source/change.hpp"

namespace snowshed::feeds::mysql {

/// How a column is stored: in a fixed number of bytes, or behind a length of so many.
struct Storage {
    std::uint8_t type = 0;
    bool has_length = false;
    std::uint32_t size = 0;
};

/// From a table map, at its count of columns. Empty if one of them is not understood.
[[nodiscard]] std::vector<Storage> read_storage(ByteReader& bytes);

enum class Action { insert, update, erase };

struct RowsEvent {
    Action action;
    /// Bitmaps of the columns in the first image of each row, and in an update's second.
    std::string_view first_columns;
    std::string_view second_columns;
    std::string_view rows;
};

/// False if the event is not understood, or there are too many changes to hold.
[[nodiscard]] bool read_rows(const RowsEvent& event, std::span<const Storage> storage, const Layout& layout,
                             Changes& changes);

}  // namespace snowshed::feeds::mysql
