#include "journal/log_file.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/log.hpp"

namespace snowshed::journal {
namespace {

using Record = Journal::Record;

constexpr std::int64_t application_id = 0x536e6f77;  // "Snow"
constexpr std::int64_t format_version = 1;
constexpr std::int64_t page_records = 1000;
constexpr std::int64_t record_overhead = 32;
constexpr Millis prune_every = 100ms;
/// Making room reads the whole log, so it must free enough not to be needed again at once.
constexpr double roomy = 0.9;

// Each put rewrites one page, hence small pages. The exclusive lock spares SQLite its shared memory, which would turn
// a full disk into SIGBUS.
constexpr const char* settings = R"(
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA page_size = 1024;
    PRAGMA cache_size = -16384;
    PRAGMA cell_size_check = ON;
    PRAGMA secure_delete = OFF;
    PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = 32768;
    PRAGMA journal_size_limit = 67108864;)";

constexpr const char* layout = R"(
    PRAGMA journal_mode = WAL;
    BEGIN;
    PRAGMA application_id = {};
    PRAGMA user_version = {};
    CREATE TABLE record (space INTEGER, name BLOB, owed INTEGER, keep_until INTEGER, prefix_size INTEGER,
                         receipt INTEGER, quiet INTEGER, checksum INTEGER, PRIMARY KEY (space, name)) WITHOUT ROWID;
    CREATE TABLE note (name BLOB PRIMARY KEY, value BLOB, checksum INTEGER) WITHOUT ROWID;
    CREATE TABLE totals (commits INTEGER, records INTEGER);
    INSERT INTO totals VALUES (0, 0);
    COMMIT;)";

[[noreturn]] void damaged(const std::string& how) {
    throw Failure(Failure::Cause::damage, how);
}

/// The database and the kind of record, in one column.
std::int64_t space_of(const Record& record) {
    return std::int64_t{record.key.db} * 2 + (record.is_prefix ? 1 : 0);
}

std::int64_t checksum(std::string_view name, const void* rest, std::size_t size) {
    return static_cast<std::int64_t>(XXH3_64bits_withSeed(rest, size, XXH3_64bits(name.data(), name.size())));
}

std::int64_t checksum(const Record& record) {
    const std::array<std::int64_t, 6> fields{space_of(record),
                                             record.owed ? 1 : 0,
                                             record.keep_until.count(),
                                             record.prefix_size,
                                             static_cast<std::int64_t>(record.receipt),
                                             record.is_quiet ? 1 : 0};
    return checksum(record.key.name, fields.data(), sizeof fields);
}

bool has_lapsed(const Record& record, Millis now) {
    return !record.owed && record.keep_until <= now;
}

Key rule_of(const Record& record) {
    return {record.key.db, record.key.name.substr(0, record.prefix_size)};
}

std::int64_t key_bytes(const Record& record) {
    return std::ssize(record.key.name);
}

}  // namespace

LogFile::LogFile(const std::string& path, Limits limits, std::int64_t commits_promised)
    : sqlite_(path), limits_(limits) {
    sqlite_.script(settings);
    if (commits_promised == 0 && sqlite_.integer("SELECT count(*) FROM sqlite_schema") == 0) {
        sqlite_.script(fmt::format(layout, application_id, format_version));
    }
    if (sqlite_.integer("PRAGMA application_id") != application_id) damaged("it is empty, or not such a log");
    const auto version = sqlite_.integer("PRAGMA user_version");
    if (version > format_version) {
        throw Failure(Failure::Cause::newer_format,
                      fmt::format("its format is version {}, and this one reads {}", version, format_version));
    }
    if (version != format_version) damaged("it has no format version");
    totals_.commits = sqlite_.integer("SELECT commits FROM totals");
    if (totals_.commits < commits_promised) damaged("its latest writes are gone");
}

Journal::Opening LogFile::read_all() {
    if (auto report = sqlite_.query("PRAGMA quick_check(1)"); report.next() && report.bytes(0) != "ok") {
        damaged("its pages are inconsistent");
    }
    Journal::Opening opening;
    for_each([&](Record& record) {
        ++totals_.records;
        totals_.key_bytes += key_bytes(record);
        if (record.owed) opening.owed.push_back(std::move(record));
    });
    if (totals_.records != sqlite_.integer("SELECT records FROM totals")) damaged("records are missing");
    for (auto rows = sqlite_.query("SELECT name, value, checksum FROM note"); rows.next();) {
        const auto value = rows.bytes(1);
        if (checksum(rows.bytes(0), value.data(), value.size()) != rows.integer(2)) damaged("a note has changed");
        opening.notes.emplace(rows.bytes(0), value);
    }
    return opening;
}

Journal::Page LogFile::scan(const Journal::Cursor& from, Millis now) {
    auto page = read_page(from);
    std::erase_if(page.records, [now](const Record& record) { return has_lapsed(record, now); });
    return page;
}

Journal::Page LogFile::read_page(const Journal::Cursor& from) {
    // A cursor is the space and the name of the last record read.
    std::int64_t space = -1;
    std::string_view name;
    if (from.size() >= sizeof space) {
        std::memcpy(&space, from.data(), sizeof space);
        name = std::string_view(from).substr(sizeof space);
    }
    Journal::Page page;
    auto rows = sqlite_.query("SELECT * FROM record WHERE (space, name) > (?, ?) ORDER BY space, name LIMIT ?",
                              {space, name, page_records});
    while (rows.next()) {
        const auto& record = page.records.emplace_back(Record{
            .key = {static_cast<Database>(rows.integer(0) / 2), std::string(rows.bytes(1))},
            .is_prefix = rows.integer(0) % 2 != 0,
            .owed = rows.integer(2) != 0,
            .keep_until = Millis(rows.integer(3)),
            .prefix_size = static_cast<std::uint16_t>(rows.integer(4)),
            .receipt = static_cast<std::uint64_t>(rows.integer(5)),
            .is_quiet = rows.integer(6) != 0,
        });
        if (checksum(record) != rows.integer(7)) damaged("a record has changed");
    }
    if (std::ssize(page.records) == page_records) {
        space = space_of(page.records.back());
        page.next.assign(reinterpret_cast<const char*>(&space), sizeof space) += page.records.back().key.name;
        if (page.next == from) damaged("its records are out of order");
    }
    return page;
}

void LogFile::for_each(const Visit& visit) {
    Journal::Page page;
    do {
        page = read_page(page.next);
        std::ranges::for_each(page.records, visit);
    } while (!page.next.empty());
}

bool LogFile::write(std::span<const Record> records, const Notes& notes, Millis now) {
    const bool sync = !notes.empty() || std::ranges::any_of(records, &Record::owed);
    const auto before = totals_;
    try {
        if (sync != syncing_) sqlite_.script(sync ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
        syncing_ = sync;
        sqlite_.change("BEGIN");
        for (const auto& record : records) store(record);
        for (const auto& [name, value] : notes) {
            sqlite_.change("REPLACE INTO note VALUES (?, ?, ?)",
                           {name, value, checksum(name, value.data(), value.size())});
        }
        if (std::chrono::abs(now - pruned_at_) >= prune_every) prune_some(now);
        if (fills(1)) make_room(now);
        sqlite_.change("UPDATE totals SET commits = ?, records = ?", {++totals_.commits, totals_.records});
        sqlite_.change("COMMIT");
    } catch (const Failure&) {
        sqlite_.roll_back();
        totals_ = before;
        throw;
    }
    return sync;
}

void LogFile::store(Record record) {
    // A sweep that was under way at a collapse may have left its receipt before those deletes were made.
    if (record.is_prefix && collapsed_.erase(record.key) > 0) record.receipt = 0;
    const auto put = [&](const char* statement) {
        return sqlite_.change(
            statement,
            {space_of(record), record.key.name, record.owed ? 1 : 0, record.keep_until.count(), record.prefix_size,
             static_cast<std::int64_t>(record.receipt), record.is_quiet ? 1 : 0, checksum(record)});
    };
    if (put("INSERT OR IGNORE INTO record VALUES (?, ?, ?, ?, ?, ?, ?, ?)") == 1) {
        ++totals_.records;
        totals_.key_bytes += key_bytes(record);
        return;
    }
    constexpr auto find_quiet = "SELECT 1 FROM record WHERE space = ? AND name = ? AND quiet";
    record.is_quiet = record.is_quiet && sqlite_.query(find_quiet, {space_of(record), record.key.name}).next();
    put("REPLACE INTO record VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
}

void LogFile::erase(const Record& record) {
    if (sqlite_.change("DELETE FROM record WHERE space = ? AND name = ?", {space_of(record), record.key.name}) != 1) {
        damaged("its records are out of order");
    }
    --totals_.records;
    totals_.key_bytes -= key_bytes(record);
}

void LogFile::prune_some(Millis now) {
    auto page = read_page(prune_from_);
    for (const auto& record : page.records) {
        if (has_lapsed(record, now)) erase(record);
    }
    prune_from_ = std::move(page.next);
    pruned_at_ = now;
}

bool LogFile::fills(double share) const {
    const auto bytes = totals_.key_bytes + totals_.records * record_overhead;
    return static_cast<double>(totals_.records) > share * static_cast<double>(limits_.records) ||
           static_cast<double>(bytes) > share * static_cast<double>(limits_.bytes);
}

void LogFile::make_room(Millis now) {
    const bool by_count = std::cmp_greater(totals_.records, limits_.records);
    std::map<Key, std::int64_t> sizes;
    for_each([&](const Record& record) {
        if (has_lapsed(record, now)) return erase(record);
        if (record.is_prefix && record.key == rule_of(record)) return;
        sizes[rule_of(record)] += by_count ? 1 : key_bytes(record) + record_overhead;
    });
    while (fills(roomy) && !sizes.empty()) {
        const auto largest = std::ranges::max_element(sizes, {}, [](const auto& rule) { return rule.second; });
        const auto& prefix = largest->first;
        collapse({.key = prefix, .is_prefix = true, .prefix_size = static_cast<std::uint16_t>(prefix.name.size())});
        sizes.erase(largest);
    }
}

void LogFile::collapse(Record into) {
    for_each([&](const Record& record) {
        if (rule_of(record) != into.key && !(record.is_prefix && record.key == into.key)) return;
        into.owed = into.owed || record.owed;
        into.keep_until = std::max(into.keep_until, record.keep_until);
        erase(record);
    });
    store(into);
    collapsed_.insert(into.key);
    log::warning("the invalidation log is full: if Redis loses writes, all keys under \"{}\" will be invalidated",
                 into.key.name);
}

}  // namespace snowshed::journal
