// The log as it is stored. SQLite notices damage to its own structure but not to the bytes of a row, so every row
// carries a checksum, which is verified whenever it is read, and the rows are counted.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "core/interface/journal.hpp"
#include "journal/open.hpp"
#include "journal/sqlite.hpp"

namespace snowshed::journal {

/// Used by one thread at a time. Throws `Failure`.
class LogFile {
public:
    using Record = Journal::Record;
    using Notes = std::map<std::string, std::string>;

    /// Lays out an empty file, unless commits were promised.
    LogFile(const std::string& path, Limits limits, std::int64_t commits_promised);

    /// Verifies everything.
    [[nodiscard]] Journal::Opening read_all();
    [[nodiscard]] Journal::Page scan(const Journal::Cursor& from, Millis now);
    /// One transaction, which also prunes a little and keeps the limits. Returns whether it was synced.
    bool write(std::span<const Record> records, const Notes& notes, Millis now);
    [[nodiscard]] std::int64_t commits() const { return totals_.commits; }

private:
    struct Totals {
        std::int64_t commits = 0;
        std::int64_t records = 0;
        std::int64_t key_bytes = 0;
    };
    using Visit = std::function<void(Record&)>;

    [[nodiscard]] Journal::Page read_page(const Journal::Cursor& from);
    void for_each(const Visit& visit);
    void store(Record record);
    void erase(const Record& record);
    void prune_some(Millis now);
    void make_room(Millis now);
    void collapse(Record into);
    [[nodiscard]] bool fills(double share) const;

    Sqlite sqlite_;
    Limits limits_;
    Totals totals_;
    bool syncing_ = true;
    Journal::Cursor prune_from_;
    Millis pruned_at_{};
    /// The prefixes that have taken the place of other records since they were last put.
    std::set<Key> collapsed_;
};

}  // namespace snowshed::journal
