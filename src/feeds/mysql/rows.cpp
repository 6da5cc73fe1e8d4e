#include "feeds/mysql/rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/utf8.hpp"

namespace snowshed::feeds::mysql {
namespace {

using Kind = KeyColumn::Kind;

constexpr std::size_t most_columns = 4096;
/// A compressed transaction is one event, and a change takes many times the room of a narrow row.
constexpr std::size_t most_changes = 1'000'000;

enum ColumnType : std::uint8_t {
    tiny = 1,
    short_integer = 2,
    integer = 3,
    single_float = 4,
    double_float = 5,
    big_integer = 8,
    medium_integer = 9,
    date = 10,
    year = 13,
    varchar = 15,
    bits = 16,
    timestamp = 17,
    datetime = 18,
    time = 19,
    compressed_blob = 140,
    compressed_varchar = 141,
    vector = 242,
    json = 245,
    decimal = 246,
    enumeration = 247,
    set = 248,
    blob = 252,
    fixed_text = 254,
    geometry = 255,
};

/// Nine digits take four bytes.
std::uint32_t decimal_size(std::uint32_t digits) {
    constexpr auto leftovers = std::to_array<std::uint32_t>({0, 1, 1, 2, 2, 3, 3, 4, 4});
    return digits / 9 * 4 + leftovers[digits % 9];
}

/// CHAR, ENUM and SET share a type. The first byte tells them apart, and lends two bits to a long CHAR's size.
Storage fixed_text_storage(ByteReader& metadata) {
    const auto real_type = metadata.byte();
    const auto size = metadata.byte();
    if (real_type == enumeration || real_type == set) return {real_type, false, size};
    return {fixed_text, true, (real_type & 0x30U) == 0x30U ? 1U : 2U};
}

// The times of before MySQL 5.6 are left out: MariaDB gives them fractions that the table map does not mention.
std::optional<Storage> storage_of(std::uint8_t type, ByteReader& metadata) {
    const auto fixed = [type](std::uint32_t size) { return Storage{type, false, size}; };
    switch (type) {
        case tiny:
        case year:
            return fixed(1);
        case short_integer:
            return fixed(2);
        case medium_integer:
        case date:
            return fixed(3);
        case integer:
            return fixed(4);
        case big_integer:
            return fixed(8);
        case single_float:
        case double_float:
            return fixed(metadata.byte());
        case time:
        case timestamp:
        case datetime:
            return fixed((type == time ? 3U : type == timestamp ? 4U : 5U) + (metadata.byte() + 1U) / 2);
        case bits: {
            const auto odd_bits = metadata.byte();
            return fixed(metadata.byte() + (odd_bits > 0 ? 1U : 0U));
        }
        case decimal: {
            const auto precision = metadata.byte();
            const auto scale = metadata.byte();
            if (scale > precision) return std::nullopt;
            return fixed(decimal_size(precision - scale) + decimal_size(scale));
        }
        case varchar:
        case compressed_varchar:
            return Storage{type, true, metadata.little_endian(2) > 255 ? 2U : 1U};
        case blob:
        case compressed_blob:
        case json:
        case vector:
        case geometry:
            return Storage{type, true, metadata.byte()};
        case fixed_text:
            return fixed_text_storage(metadata);
        default:
            return std::nullopt;
    }
}

bool has_bit(std::string_view bitmap, std::size_t index) {
    return index / 8 < bitmap.size() && ((static_cast<unsigned char>(bitmap[index / 8]) >> (index % 8)) & 1U) != 0;
}

struct Cell {
    bool is_logged = false;
    bool is_null = false;
    std::string_view bytes{};

    bool operator==(const Cell&) const = default;
};

using Image = std::vector<Cell>;

void read_image(ByteReader& bytes, std::string_view logged, std::span<const Storage> storage, Image& image) {
    image.assign(storage.size(), {});
    std::size_t count = 0;
    for (std::size_t i = 0; i < image.size(); ++i) count += (image[i].is_logged = has_bit(logged, i)) ? 1 : 0;
    const auto nulls = bytes.take((count + 7) / 8);
    for (std::size_t i = 0, at = 0; i < image.size(); ++i) {
        if (!image[i].is_logged) continue;
        image[i].is_null = has_bit(nulls, at++);
        if (image[i].is_null) continue;
        image[i].bytes = bytes.take(storage[i].has_length ? bytes.little_endian(storage[i].size) : storage[i].size);
    }
}

/// MariaDB's own type, which is logged without its trailing zeros.
Field uuid_field(std::string_view bytes) {
    std::string text;
    for (std::size_t i = 0; i < 16; ++i) {
        if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
        text += fmt::format("{:02x}", i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0);
    }
    return Field::of(std::move(text));
}

Field field_of(const Cell& cell, std::uint8_t type, const KeyColumn& column) {
    if (!cell.is_logged) return {};
    if (cell.is_null) return Field::null();
    const bool is_integer =
        type == tiny || type == short_integer || type == medium_integer || type == integer || type == big_integer;
    const bool is_text = type == varchar || type == fixed_text || type == blob;
    const auto number = is_text ? 0 : ByteReader(cell.bytes).little_endian(cell.bytes.size());
    const auto is_printable = [](char letter) { return letter >= ' ' && letter <= '~'; };

    if (column.kind == Kind::unsigned_integer && is_integer) return Field::of(std::to_string(number));
    if (column.kind == Kind::signed_integer && is_integer && !cell.bytes.empty()) {
        const auto spare_bits = 64 - 8 * cell.bytes.size();
        return Field::of(std::to_string(static_cast<std::int64_t>(number << spare_bits) >> spare_bits));
    }
    if (is_text && ((column.kind == Kind::utf8 && is_utf8(cell.bytes)) ||
                    (column.kind == Kind::ascii && std::ranges::all_of(cell.bytes, is_printable)))) {
        return Field::of(std::string(cell.bytes));
    }
    if (column.kind == Kind::date && type == date) {
        return Field::of(fmt::format("{:04}-{:02}-{:02}", number >> 9U, (number >> 5U) & 15U, number & 31U));
    }
    if (column.kind == Kind::enumeration && type == enumeration && number - 1 < column.labels.size()) {
        return Field::of(column.labels[number - 1]);
    }
    return column.kind == Kind::uuid && type == fixed_text ? uuid_field(cell.bytes) : Field{};
}

void add_row(const Image& image, std::span<const Storage> storage, const Layout& layout, Changes& changes) {
    if (layout.watched == Layout::not_watched) return;
    Change change{layout.watched};
    for (const auto& column : layout.keys) {
        const auto at = column.position;
        change.fields.push_back(at < image.size() ? field_of(image[at], storage[at].type, column) : Field{});
    }
    if (changes.empty() || changes.back() != change) changes.push_back(std::move(change));
}

bool sets_off(const Cascade& cascade, Action action, const Image& before, const Image& after) {
    if (action != Action::update) return action == Action::erase && cascade.on_delete;
    const auto differs = [&](std::size_t at) { return at >= before.size() || before[at] != after[at]; };
    return cascade.on_update && (cascade.positions.empty() || std::ranges::any_of(cascade.positions, differs));
}

}  // namespace

std::vector<Storage> read_storage(ByteReader& bytes) {
    const auto types = bytes.take(bytes.packed());
    ByteReader metadata(bytes.take(bytes.packed()));
    if (!bytes.ok() || types.size() > most_columns) return {};
    std::vector<Storage> storage;
    for (const char type : types) {
        const auto known = storage_of(static_cast<std::uint8_t>(type), metadata);
        if (!known) return {};
        storage.push_back(*known);
    }
    return metadata.ok() && metadata.rest().empty() ? storage : std::vector<Storage>{};
}

bool read_rows(const RowsEvent& event, std::span<const Storage> storage, const Layout& layout, Changes& changes) {
    // Hidden columns, such as those of an index on an expression, come last.
    if (storage.size() < layout.width || (layout.width == 0 && layout.watched != Layout::not_watched)) return false;
    Image first;
    Image second;
    std::vector<bool> is_set_off(layout.cascades.size());
    for (ByteReader bytes(event.rows); !bytes.rest().empty();) {
        const auto left = bytes.rest().size();
        read_image(bytes, event.first_columns, storage, first);
        if (event.action == Action::update) read_image(bytes, event.second_columns, storage, second);
        if (!bytes.ok() || bytes.rest().size() == left || changes.size() >= most_changes) return false;
        add_row(first, storage, layout, changes);
        if (event.action == Action::update) {
            for (std::size_t i = 0; i < second.size(); ++i) second[i] = second[i].is_logged ? second[i] : first[i];
            add_row(second, storage, layout, changes);
        }
        for (std::size_t i = 0; i < is_set_off.size(); ++i) {
            if (is_set_off[i] || !sets_off(layout.cascades[i], event.action, first, second)) continue;
            is_set_off[i] = true;
            changes.push_back({layout.cascades[i].watched});
        }
    }
    return !event.rows.empty();
}

}  // namespace snowshed::feeds::mysql
