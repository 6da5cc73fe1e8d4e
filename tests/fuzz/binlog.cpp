// Input: a byte that picks a mode, then events as fields, the choices that make up a table and its rows, a statement,
// or compressed bytes.
#include "feeds/mysql/binlog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/utf8.hpp"
#include "feeds/mysql/compression.hpp"
#include "feeds/source/mysql_statement.hpp"
#include "fuzz/binlog_events.hpp"
#include "fuzz/input.hpp"
#include "fuzz/target.hpp"

namespace snowshed::fuzz {
namespace {

using feeds::Change;
using feeds::Changes;
using feeds::Field;
using feeds::mysql::Binlog;
using feeds::mysql::Layout;
using Spelling = feeds::mysql::KeyColumn::Kind;

const std::vector<Layout> shop{
    {"shop", "products", 0, 2, {{0, Spelling::utf8}, {1, Spelling::signed_integer}}},
    {"shop",
     "kinds",
     1,
     1,
     {{0, Spelling::unsigned_integer},
      {1, Spelling::ascii},
      {2, Spelling::date},
      {3, Spelling::enumeration, {"s", "m"}},
      {4, Spelling::uuid},
      {5, Spelling::other}}},
    {"shop", "brands", Layout::not_watched, 0, {}, {{0, true, true, {1, 9}}, {1, false, true}}}};
constexpr std::size_t shop_tables = 2;

Binlog binlog_decoder(std::vector<Layout> layouts, bool has_checksums = false) {
    Binlog decoder({"binlog.1", 4}, shop_tables);
    decoder.set_layouts(std::move(layouts));
    Changes none;
    decoder.decode(events::event(events::format_description, events::format_body(has_checksums)), none);
    return decoder;
}

Changes changes_in(Binlog& decoder, const std::string& event) {
    const std::vector<char> exact(event.begin(), event.end());
    Changes changes;
    decoder.decode({exact.data(), exact.size()}, changes);
    return changes;
}

void check_shape(const Changes& changes) {
    for (const auto& [table, fields] : changes) {
        require(table < shop_tables, "a change is to a watched table");
        require(fields.empty() || fields.size() == shop[table].keys.size(), "a row has each key column");
        for (const auto& field : fields) require(is_utf8(field.text), "a key is UTF-8");
    }
}

/// Each field is a type and a body, or 0 and a whole event.
void check_events(Input& input) {
    auto decoder = binlog_decoder(shop);
    auto summing = binlog_decoder(shop, true);
    bool are_alike = true;
    for (std::uint64_t end = 100; !input.empty(); end += 100) {
        const auto type = input.byte();
        const std::string body(input.field());
        const auto before = decoder.place();
        const auto changes = changes_in(decoder, type == 0 ? body : events::event(type, body, end));
        check_shape(changes);
        const auto& after = decoder.place();
        are_alike = are_alike && type != 0 && type != events::format_description;
        if (!are_alike) continue;
        require(type == events::rotate || !after.is_before(before), "only a new file moves the place back");
        require(type != events::table_map || after.offset == before.offset, "no place lies just after a table map");
        require(changes_in(summing, events::event(type, body + "csum", end)) == changes, "checksums change nothing");
    }
}

/// A column's type as a table map has it, and the bytes of a value or of its length.
struct ColumnType {
    std::uint8_t code;
    std::string_view metadata;
    std::size_t size;
    bool has_length = false;
    Spelling spelling = Spelling::other;
};

constexpr auto column_types = std::to_array<ColumnType>({
    {1, "", 1, false, Spelling::signed_integer},    // TINYINT
    {2, "", 2, false, Spelling::unsigned_integer},  // SMALLINT UNSIGNED
    {9, "", 3, false, Spelling::signed_integer},    // MEDIUMINT
    {3, "", 4, false, Spelling::signed_integer},    // INT
    {8, "", 8, false, Spelling::signed_integer},    // BIGINT
    {8, "", 8, false, Spelling::unsigned_integer},  // BIGINT UNSIGNED
    {10, "", 3, false, Spelling::date},             // DATE
    {15, "\xff\0"sv, 1, true, Spelling::utf8},      // VARCHAR of 255 bytes
    {15, "\0\1"sv, 2, true, Spelling::utf8},        // VARCHAR of 256 bytes
    {254, "\xfe\x28", 1, true, Spelling::utf8},     // CHAR of 40 bytes
    {254, "\xce\xfc", 2, true, Spelling::utf8},     // CHAR of 1020 bytes
    {252, "\3", 3, true, Spelling::utf8},           // MEDIUMTEXT
    {254, "\xf8\2", 2},                             // SET
    {245, "\4", 4, true},                           // JSON
    {246, "\x0e\4", 7},                             // DECIMAL(14,4)
    {5, "\x08", 8},                                 // DOUBLE
    {16, "\1\1", 2},                                // BIT(9)
    {17, "\0"sv, 4},                                // TIMESTAMP
    {18, "\6", 8},                                  // DATETIME(6)
    {19, "\3", 5},                                  // TIME(3)
    {13, "", 1},                                    // YEAR
});

/// Appends a value, and gives the key that it makes.
Field draw_value(Input& input, const ColumnType& type, std::string& image) {
    if (type.has_length) {
        const auto text = input.take(input.byte() % 8);
        image.append(little_endian(text.size(), type.size)).append(text);
        return type.spelling == Spelling::utf8 && is_utf8(text) ? Field::of(std::string(text)) : Field{};
    }
    const auto number = input.number(type.size);
    image += little_endian(number, type.size);
    const auto half = std::uint64_t{1} << (8 * type.size - 1);
    switch (type.spelling) {
        case Spelling::signed_integer:
            return Field::of(number < half ? std::to_string(number) : "-" + std::to_string(half - (number - half)));
        case Spelling::unsigned_integer:
            return Field::of(std::to_string(number));
        case Spelling::date:
            return Field::of(fmt::format("{:04}-{:02}-{:02}", number / 512, number / 32 % 16, number % 32));
        default:
            return {};
    }
}

/// Appends the image of a row's logged columns, and brings `row` up to date with it.
void draw_image(Input& input, std::span<const ColumnType> types, std::uint64_t logged, std::string& rows, Change& row) {
    const auto count = static_cast<std::size_t>(std::popcount(logged));
    const auto nulls = input.number((count + 7) / 8);
    rows += little_endian(nulls, (count + 7) / 8);
    for (std::size_t i = 0, at = 0; i < types.size(); ++i) {
        if ((logged >> i & 1U) == 0) continue;
        row.fields[i] = (nulls >> at++ & 1U) != 0 ? Field::null() : draw_value(input, types[i], rows);
    }
}

void check_written_rows(Input& input) {
    const auto insert = input.one_of(
        std::array{events::insert_v1, events::insert_v2, events::compressed_insert_v1, events::compressed_insert_v2});
    const int action = input.byte() % 3;
    const auto wrapping = input.byte() % 3;
    std::vector<ColumnType> types(1 + input.byte() % 20);
    Layout layout{"shop", "products", 0, types.size()};
    std::string codes;
    std::string metadata;
    for (auto& type : types) {
        type = input.one_of(column_types);
        layout.keys.push_back({codes.size(), type.spelling});
        codes += static_cast<char>(type.code);
        metadata += type.metadata;
    }
    std::vector<std::uint64_t> images(action == 1 ? 2 : 1);
    std::string bitmaps;
    for (auto& logged : images) {
        logged = std::max<std::uint64_t>(1, ~input.number(3) % (1U << types.size()));
        bitmaps += little_endian(logged, (types.size() + 7) / 8);
    }
    std::string rows;
    Changes expected;
    for (int count = 1 + input.byte() % 4; count > 0; --count) {
        Change row{0, std::vector<Field>(types.size())};
        for (const auto logged : images) {
            draw_image(input, types, logged, rows, row);
            if (expected.empty() || expected.back() != row) expected.push_back(row);
        }
    }

    if (insert >= events::compressed_insert_v1) rows = events::compressed_part(rows);
    const bool is_v2 = insert == events::insert_v2 || insert == events::compressed_insert_v2;
    const auto map = events::event(events::table_map, events::table_map_body("products", codes, metadata));
    auto event = events::event(insert + action, events::rows_body(is_v2, types.size(), bitmaps + rows));
    auto decoder = binlog_decoder({layout});
    if (wrapping == 0) {
        require(changes_in(decoder, map).empty(), "a table map changes nothing");
    } else {
        event = events::event(events::transaction_payload, events::payload_body(map + event, wrapping == 1));
    }
    require(changes_in(decoder, event) == expected, "the rows' keys read back");
}

void check_statement(std::string_view text) {
    auto decoder = binlog_decoder(shop);
    const auto changes = changes_in(decoder, events::event(events::query, events::query_body(text)));
    check_shape(changes);
    const auto compressed = events::event(events::compressed_query, events::query_body(events::compressed_part(text)));
    require(changes_in(decoder, compressed) == changes, "a compressed statement means the same");

    using feeds::mysql::Statement;
    if (!contains(text, "*/") && !text.starts_with('!') && !text.starts_with("M!")) {
        const auto effect = Statement(fmt::format("/*{}*/DROP TABLE t", text)).effect();
        require(effect == Statement::Effect::named_tables, "a comment hides no verb");
    }
    require(Statement(fmt::format("{0} `Products` {0}", text)).names("shop", "products", "shop"), "a name is noticed");
}

void check_unpacking(std::string_view bytes) {
    using namespace feeds::mysql;
    for (const auto& plain : {unpack_part(bytes), unpack_transaction(bytes)}) {
        require(!plain || plain->size() <= std::size_t{64} << 20U, "nothing unpacks to more than 64 MiB");
    }
    require(unpack_part(events::compressed_part(bytes)) == bytes, "a part reads back");
    require(bytes.empty() || unpack_transaction(events::payload_body(bytes, true)) == bytes,
            "a transaction reads back");
}

void run_binlog(std::string_view bytes) {
    Input input(bytes);
    const char mode = input.one_of("eeeeerrsu"sv);
    if (mode == 'e') check_events(input);
    if (mode == 'r') check_written_rows(input);
    if (mode == 's') check_statement(input.rest());
    if (mode == 'u') check_unpacking(input.rest());
}

Texts binlog_seeds() {
    using namespace events;
    const auto field = [](int type, const std::string& body) { return static_cast<char>(type) + body; };
    const auto statement = [&](std::string_view sql) { return field(query, query_body(sql)); };
    const auto products = table_map_body("products", "\x0f\x09", "\x14\0"sv);
    const auto row = "\0\2ab\7\0\0"s;
    const auto update = rows_body(true, 2, "\3\3" + row + "\1\xff\xff\xff");
    const auto kinds = table_map_body("kinds", "\x08\xfc\x0a\xfe\xfe\xf6", "\2\xf7\1\xfe\x10\4\2");
    const auto kind = rows_body(false, 6, "\x3f\0"s + little_endian(7, 8) + "\1\0x\x5d\xd0\x0f\2\3uid??"s);
    const auto transaction = event(table_map, products) + event(insert_v2 + 1, update) + event(commit, "12345678");
    return {
        "\0"s + joined({field(table_map, products), field(insert_v2 + 1, update), field(commit, "12345678")}),
        "\0"s +
            joined({field(table_map, kinds), field(insert_v1, kind), field(rotate, little_endian(4, 8) + "binlog.2")}),
        "\0"s +
            joined({field(table_map, table_map_body("brands", "\x0f\x09", "\x14\0"sv)), field(insert_v2 + 1, update)}),
        "\0"s + joined({field(mariadb_gtid, ""), field(table_map, products),
                        field(compressed_insert_v1, rows_body(false, 2, "\3" + compressed_part(row))),
                        statement("XA END 'a'"), field(mariadb_gtid, ""), statement("XA COMMIT 'a'")}),
        "\0"s + joined({field(transaction_payload, payload_body(transaction, true)),
                        field(transaction_payload, payload_body(transaction, false))}),
        "\0"s +
            joined({field(format_description, format_body(true)), field(0, event(commit, "12345678csum", 9, 0x20))}),
        "\5\1\1\0\3\2\7\x0e\6\0\0\0\2\0\0\1\0\xff\xff\xff\2ab1234567\x5d\xd0\x0f"s,
        "\5\2\0\1\x09\0\1\3\4\5\x09\x0a\x0b\x0d\x12\0\0\0\0\0\0\x80 any values will do"s,
        "\7/* app */ ALTER TABLE shop.`products` ADD n INT",
        "\7-- note\n/*M!100 SET STATEMENT a=1 FOR DROP DATABASE shop */",
        "\x08" + compressed_part("plain"),
        "\x08" + payload_body("plain", true)};
}

}  // namespace

const Target binlog{"binlog", run_binlog, binlog_seeds,
                    "\xfc \xfd \xfe \xff\xff\xff\xff \x08products \5kinds \6brands XA END COMMIT ROLLBACK BEGIN SET "
                    "PASSWORD TRUNCATE SCHEMA /* /*! */ -- # \n"};

}  // namespace snowshed::fuzz
