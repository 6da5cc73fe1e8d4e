#include "cli/reports/progress_line.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

namespace snowshed::cli {
namespace {

constexpr const char* wipe_line = "\r\x1b[K";

}  // namespace

ProgressLine::ProgressLine() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
    if (on_terminal_) std::fputs(wipe_line, stderr);
}

void ProgressLine::show(std::string_view text) {
    if (Clock::now() < next_) return;
    next_ = Clock::now() + interval_;
    fmt::print(stderr, "{}{}{}", on_terminal_ ? wipe_line : "", text, on_terminal_ ? "" : "\n");
}

}  // namespace snowshed::cli
