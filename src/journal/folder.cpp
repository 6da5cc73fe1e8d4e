#include "journal/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstddef>
#include <filesystem>
#include <fstream>

#include "base/text.hpp"

namespace snowshed::journal {
namespace {

constexpr mode_t owner_only = 0600;

std::uint64_t this_boot() {
    std::string id;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return id.empty() ? 0 : XXH3_64bits(id.data(), id.size());
}

}  // namespace

Folder::~Folder() {
    if (lock_ >= 0) close(lock_);
}

Expected<void> Folder::lock(const std::string& path) {
    const auto refused = [&](std::string_view action, int code) {
        return fail(Fault::system, "cannot {} the state folder {}: {}", action, printable(path), system_message(code));
    };
    std::error_code fault;
    const auto folder = (std::filesystem::absolute(path, fault) / "").parent_path();
    if (!fault) std::filesystem::create_directories(folder.parent_path(), fault);
    if (fault) return refused("make", fault.value());
    if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) return refused("make", errno);

    lock_ = ::open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, owner_only);
    if (lock_ < 0) return refused("write in", errno);
    if (flock(lock_, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) return refused("lock", errno);
        return fail(Fault::system, "the state folder {} is in use by another Snowshed: give each its own state_dir",
                    printable(path));
    }

    log_path_ = folder / "invalidations.db";
    mark_.boot = this_boot();
    if (access(log_path_.c_str(), F_OK) == 0) {
        read_mark();
        return {};
    }
    // Keys may be private, and SQLite would make the file readable by all.
    count_commit(0, true);
    const int made = ::open(log_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, owner_only);
    if (made < 0) return refused("write in", errno);
    close(made);
    return {};
}

std::uint64_t Folder::Mark::expected_checksum() const {
    return XXH3_64bits(this, offsetof(Mark, checksum));
}

void Folder::read_mark() {
    Mark found;
    const bool whole = pread(lock_, &found, sizeof found, 0) == sizeof found;
    if (!whole || found.format != mark_.format || found.checksum != found.expected_checksum()) return;
    mark_.synced = found.synced;
    mark_.written = mark_.boot != 0 && found.boot == mark_.boot ? found.written : found.synced;
}

void Folder::count_commit(std::int64_t commits, bool synced) {
    mark_.written = commits;
    if (synced) mark_.synced = commits;
    mark_.checksum = mark_.expected_checksum();
    // A count that lags only weakens the check, so a failure here is no reason to refuse an invalidation.
    [[maybe_unused]] const auto written = pwrite(lock_, &mark_, sizeof mark_, 0);
}

}  // namespace snowshed::journal
