// Decodes the binlog of MySQL and MariaDB into changes. It does no IO and is safe on any bytes.
//
// The layouts are today's, and old events may have had others. Such rows give wrong keys, but the statement that
// altered the table is still to come, and invalidates all of them.
#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "feeds/mysql/rows.hpp"

namespace snowshed::feeds::mysql {

struct Place {
    std::string file;
    std::uint64_t offset = 0;

    /// A file's number may outgrow its padding.
    [[nodiscard]] bool is_before(const Place& other) const {
        return std::tuple(file.size(), std::string_view(file), offset) <
               std::tuple(other.file.size(), std::string_view(other.file), other.offset);
    }
};

class Binlog {
public:
    Binlog(Place start, std::size_t watched_tables) : place_(std::move(start)), watched_tables_(watched_tables) {}

    void set_layouts(std::vector<Layout> layouts);
    /// One whole event, from its header on. True if the layouts may have changed.
    bool decode(std::string_view event, Changes& changes);

    /// The last place from which reading can resume: none lies between a table map and its rows.
    [[nodiscard]] const Place& place() const { return place_; }
    /// Which server began that file, and when: a file of the same name may be another. Empty until it is known.
    [[nodiscard]] const std::string& file_stamp() const { return file_stamp_; }

private:
    struct Mapped {
        /// One table may be watched under two spellings.
        std::vector<std::size_t> layouts;
        std::vector<Storage> storage;
    };

    void describe_file(std::uint64_t created, std::uint64_t server, std::string_view body);
    /// False if it is not understood.
    bool read_body(std::uint8_t type, std::string_view body, Changes& changes);
    bool read_transaction(std::string_view body, Changes& changes);
    bool read_table_map(ByteReader bytes);
    bool read_rows_event(std::uint8_t type, ByteReader bytes, Changes& changes);
    bool read_query(bool is_compressed, ByteReader bytes, Changes& changes);
    bool follow_xa(std::string_view statement, Changes& changes);

    Place place_;
    std::size_t watched_tables_;
    std::vector<Layout> layouts_;
    std::string file_stamp_;
    bool has_checksums_ = false;
    bool may_have_altered_ = false;
    std::map<std::uint64_t, Mapped> mapped_;
    /// An XA transaction is logged when it is prepared, and shows only when it commits, any time later.
    std::optional<Changes> transaction_;
    std::map<std::string, Changes, std::less<>> prepared_;
};

}  // namespace snowshed::feeds::mysql
