// What `audit` and `respread` share on the command line.
#pragma once

#include <unistd.h>

#include "audit/scan.hpp"
#include "cli/commands/command.hpp"

namespace snowshed::cli {

/// `--redis`, then the command's own, which include `--match`, then `--rate` and `--threshold`.
[[nodiscard]] std::vector<Option> with_scan_options(std::vector<Option> own);

struct ScanArguments {
    audit::ScanOptions scan;
    std::uint64_t threshold = 0;
};

[[nodiscard]] Expected<ScanArguments> read_scan_arguments(const Arguments& arguments);

/// Shows a scan's progress on standard error while it lives: on a terminal one line, redrawn and at last wiped,
/// and elsewhere a line every two seconds.
class Progress {
public:
    explicit Progress(audit::ScanOptions& options);
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

private:
    void show(std::uint64_t keys, std::optional<double> done);

    const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
    const Duration interval_ = on_terminal_ ? 100ms : 2000ms;
    Time next_ = Clock::now() + interval_;
};

}  // namespace snowshed::cli
