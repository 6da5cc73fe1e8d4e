#pragma once

#include <cstdint>
#include <string>

#include "base/error.hpp"

namespace snowshed::journal {

/// A state folder, locked for as long as this lives.
///
/// SQLite takes a damaged write-ahead file for one that a crash cut short, and drops its tail without a word. So the
/// lock file also counts the commits, and a log that holds fewer is known to have lost some.
class Folder {
public:
    Folder() = default;
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder();

    [[nodiscard]] Expected<void> lock(const std::string& path);
    [[nodiscard]] const std::string& log_path() const { return log_path_; }
    /// How many commits the log must hold. Only synced ones count once the machine has restarted.
    [[nodiscard]] std::int64_t commits_promised() const { return mark_.written; }
    void count_commit(std::int64_t commits, bool synced);

private:
    struct Mark {
        std::int64_t format = 1;
        std::uint64_t boot = 0;
        std::int64_t written = 0;
        std::int64_t synced = 0;
        std::uint64_t checksum = 0;

        [[nodiscard]] std::uint64_t expected_checksum() const;
    };

    void read_mark();

    int lock_ = -1;
    std::string log_path_;
    Mark mark_;
};

}  // namespace snowshed::journal
