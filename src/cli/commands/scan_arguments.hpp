// What `audit` and `respread` share on the command line.
#pragma once

#include "audit/scan.hpp"
#include "cli/commands/command.hpp"
#include "cli/reports/progress_line.hpp"

namespace snowshed::cli {

/// `--redis`, then the command's own, which include `--match`, then `--rate` and `--threshold`.
[[nodiscard]] std::vector<Option> with_scan_options(std::vector<Option> own);

struct ScanArguments {
    audit::ScanOptions scan;
    std::uint64_t threshold = 0;
};

[[nodiscard]] Expected<ScanArguments> read_scan_arguments(const Arguments& arguments);

/// The options, with the scan's progress shown on a line that outlives the scan.
[[nodiscard]] audit::ScanOptions shown_on(ProgressLine& line, audit::ScanOptions options);

}  // namespace snowshed::cli
