#include "feeds/mysql/binlog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "feeds/mysql/compression.hpp"
#include "feeds/source/mysql_statement.hpp"

namespace snowshed::feeds::mysql {
namespace {

enum EventType : std::uint8_t {
    query = 2,
    rotate = 4,
    format_description = 15,
    table_map = 19,
    rows_v1 = 23,  // Each kind of rows event is three: insert, update and delete.
    heartbeat = 27,
    rows_query = 29,
    rows_v2 = 30,
    mysql_gtid = 33,
    anonymous_gtid = 34,
    partial_update = 39,
    transaction_payload = 40,
    heartbeat_v2 = 41,
    tagged_gtid = 42,
    annotate_rows = 160,
    mariadb_gtid = 162,
    compressed_query = 165,
    compressed_rows_v1 = 166,
    compressed_rows_v2 = 169,
};

/// Ends of transactions, lists of GTIDs, values for the next statement and the like.
constexpr auto rowless = std::to_array<std::uint8_t>(
    {3, 5, 9, 11, 13, 14, 16, 17, 28, rows_query, 35, 36, 37, 38, annotate_rows, 161, 163, 164});

constexpr std::size_t header_size = 19;
constexpr std::size_t checksum_size = 4;
constexpr std::uint64_t artificial = 0x20;
constexpr std::size_t most_remembered = 1024;

struct Header {
    explicit Header(ByteReader& bytes)
        : time(bytes.little_endian(4)),
          type(bytes.byte()),
          server(bytes.little_endian(4)),
          size(bytes.little_endian(4)),
          end(bytes.little_endian(4)),
          flags(bytes.little_endian(2)) {}

    std::uint64_t time;
    std::uint8_t type;
    std::uint64_t server;
    std::uint64_t size;
    std::uint64_t end;
    std::uint64_t flags;
};

/// The insert of the same kind, or 0 for what is no rows event.
std::uint8_t rows_kind(std::uint8_t type) {
    for (const auto first : {rows_v1, rows_v2, compressed_rows_v1, compressed_rows_v2}) {
        if (type >= first && type < first + 3) return first;
    }
    return type == partial_update ? type : 0;
}

void add_whole(const Layout& layout, Changes& changes) {
    if (layout.watched != Layout::not_watched) changes.push_back({layout.watched});
    for (const auto& cascade : layout.cascades) changes.push_back({cascade.watched});
}

}  // namespace

void Binlog::set_layouts(std::vector<Layout> layouts) {
    layouts_ = std::move(layouts);
    mapped_.clear();
}

bool Binlog::decode(std::string_view event, Changes& changes) {
    ByteReader bytes(event);
    const Header header(bytes);
    auto body = bytes.rest();
    may_have_altered_ = false;
    if (!bytes.ok() || header.size != event.size()) {
        add_every_table(watched_tables_, changes);
        return false;
    }
    if (header.type == heartbeat || header.type == heartbeat_v2) return false;
    if (header.type == format_description) {
        describe_file(header.time, header.server, body);
    } else if (has_checksums_) {
        body.remove_suffix(std::min(checksum_size, body.size()));
    }
    if (header.type == rotate) {
        // The first one only repeats what was asked for, and comes before it is known whether it has a checksum.
        ByteReader next(body);
        const auto offset = next.little_endian(8);
        if (file_stamp_.empty() || !next.ok() || next.rest() == place_.file) return false;
        place_ = {std::string(next.rest()), offset};
        file_stamp_.clear();
        return false;
    }

    const auto before = changes.size();
    const bool is_understood =
        header.type == format_description ||
        (header.type == transaction_payload ? read_transaction(body, changes) : read_body(header.type, body, changes));
    if (!is_understood) add_every_table(watched_tables_, changes);
    const auto added = std::span(changes).subspan(before);
    if (transaction_ && transaction_->size() + added.size() > most_remembered) transaction_.reset();
    if (transaction_) transaction_->insert(transaction_->end(), added.begin(), added.end());

    const bool is_amid_rows = header.type == table_map || rows_kind(header.type) != 0;
    if (!is_amid_rows && (header.flags & artificial) == 0) place_.offset = std::max(place_.offset, header.end);
    return may_have_altered_ || !is_understood;
}

void Binlog::describe_file(std::uint64_t created, std::uint64_t server, std::string_view body) {
    file_stamp_ = fmt::format("{}-{}", server, created);
    has_checksums_ = body.size() > checksum_size && body[body.size() - checksum_size - 1] == 1;
}

bool Binlog::read_body(std::uint8_t type, std::string_view body, Changes& changes) {
    const ByteReader bytes(body);
    if (type == mysql_gtid || type == anonymous_gtid || type == tagged_gtid || type == mariadb_gtid) {
        transaction_.emplace();
        mapped_.clear();
        return true;
    }
    if (type == table_map) return read_table_map(bytes);
    if (rows_kind(type) != 0) return read_rows_event(type, bytes, changes);
    if (type == query || type == compressed_query) return read_query(type == compressed_query, bytes, changes);
    return std::ranges::count(rowless, type) > 0;
}

bool Binlog::read_transaction(std::string_view body, Changes& changes) {
    const auto events = unpack_transaction(body);
    if (!events) return false;
    for (ByteReader bytes(*events); !bytes.rest().empty();) {
        const Header header(bytes);
        if (header.size < header_size) return false;
        const auto inner = bytes.take(header.size - header_size);
        if (!bytes.ok() || !read_body(header.type, inner, changes)) return false;
    }
    return true;
}

bool Binlog::read_table_map(ByteReader bytes) {
    const auto id = bytes.little_endian(6);
    bytes.take(2);
    const auto take_name = [&] {
        const auto name = bytes.take(bytes.packed());
        bytes.take(1);
        return name;
    };
    const auto schema = take_name();
    const auto name = take_name();
    if (mapped_.size() > most_remembered) mapped_.clear();
    auto& mapped = mapped_[id] = {};
    for (std::size_t i = 0; i < layouts_.size(); ++i) {
        if (layouts_[i].schema == schema && layouts_[i].name == name) mapped.layouts.push_back(i);
    }
    const bool is_whole = bytes.ok();
    if (!mapped.layouts.empty()) mapped.storage = read_storage(bytes);
    return is_whole;
}

bool Binlog::read_rows_event(std::uint8_t type, ByteReader bytes, Changes& changes) {
    const auto mapped = mapped_.find(bytes.little_endian(6));
    if (mapped == mapped_.end()) return false;
    const auto& [layouts, storage] = mapped->second;
    if (layouts.empty()) return true;

    const auto kind = rows_kind(type);
    bytes.take(2);
    if (kind == rows_v2 || kind == compressed_rows_v2) bytes.take(bytes.little_endian(2) - 2);
    const auto width = bytes.packed();
    RowsEvent event{static_cast<Action>(type - kind), bytes.take((width + 7) / 8), {}, {}};
    if (event.action == Action::update) event.second_columns = bytes.take((width + 7) / 8);
    event.rows = bytes.rest();
    const auto unpacked = kind >= compressed_rows_v1 ? unpack_part(event.rows).value_or("") : "";
    if (kind >= compressed_rows_v1) event.rows = unpacked;

    const bool is_readable = bytes.ok() && kind != partial_update && width == storage.size();
    for (const auto index : layouts) {
        if (!is_readable || !read_rows(event, storage, layouts_[index], changes)) add_whole(layouts_[index], changes);
    }
    return true;
}

bool Binlog::read_query(bool is_compressed, ByteReader bytes, Changes& changes) {
    bytes.take(8);  // the thread, and the time taken
    const auto database_size = bytes.byte();
    bytes.take(2);  // the error code
    bytes.take(bytes.little_endian(2));
    const auto database = bytes.take(database_size);
    bytes.take(1);
    const auto unpacked = is_compressed ? unpack_part(bytes.rest()) : std::string();
    if (!bytes.ok() || !unpacked) return false;
    const auto text = is_compressed ? std::string_view(*unpacked) : bytes.rest();
    if (text.starts_with("XA ")) return follow_xa(text.substr(3), changes);

    const Statement statement(text);
    const auto effect = statement.effect();
    if (effect == Statement::Effect::any_table) add_every_table(watched_tables_, changes);
    if (effect == Statement::Effect::none || (effect == Statement::Effect::any_table && !statement.is_wrapped())) {
        return true;
    }
    for (const auto& layout : layouts_) {
        if (!statement.names(layout.schema, layout.name, database)) continue;
        if (layout.watched != Layout::not_watched) changes.push_back({layout.watched});
        may_have_altered_ = true;
    }
    return true;
}

bool Binlog::follow_xa(std::string_view statement, Changes& changes) {
    const auto verb = statement.substr(0, statement.find(' '));
    const auto id = statement.substr(verb.size());
    if (verb == "END" && transaction_) {
        if (prepared_.size() > most_remembered) prepared_.clear();
        prepared_[std::string(id)] = *transaction_;
    }
    if (verb != "COMMIT" && verb != "ROLLBACK") return true;
    const auto prepared = prepared_.find(id);
    if (prepared == prepared_.end()) return verb == "ROLLBACK";
    changes.insert(changes.end(), prepared->second.begin(), prepared->second.end());
    prepared_.erase(prepared);
    return true;
}

}  // namespace snowshed::feeds::mysql
