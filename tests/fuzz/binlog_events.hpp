// Writes the events of a binlog, as the servers do.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace snowshed::fuzz::events {

enum Type : std::uint8_t {
    query = 2,
    rotate = 4,
    format_description = 15,
    commit = 16,
    table_map = 19,
    insert_v1 = 23,  // Update and delete follow each insert.
    insert_v2 = 30,
    transaction_payload = 40,
    mariadb_gtid = 162,
    compressed_query = 165,
    compressed_insert_v1 = 166,
    compressed_insert_v2 = 169,
};

[[nodiscard]] std::string event(int type, std::string_view body, std::uint64_t end = 0, std::uint64_t flags = 0);

// Bodies. The database is `shop`, and the table's id is 5.
[[nodiscard]] std::string format_body(bool has_checksums);
[[nodiscard]] std::string query_body(std::string_view text);
[[nodiscard]] std::string table_map_body(std::string_view table, std::string_view types, std::string_view metadata);
/// `rest` is the bitmaps of logged columns, and the rows.
[[nodiscard]] std::string rows_body(bool is_v2, std::size_t width, std::string_view rest);
/// MySQL's transaction, in a zstd frame or bare.
[[nodiscard]] std::string payload_body(std::string_view events, bool is_framed);
/// MariaDB's statement or rows, in a zlib stream.
[[nodiscard]] std::string compressed_part(std::string_view plain);

}  // namespace snowshed::fuzz::events
