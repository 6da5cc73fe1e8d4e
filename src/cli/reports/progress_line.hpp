#pragma once

#include <string_view>

#include "base/clock.hpp"

namespace snowshed::cli {

/// Progress on standard error: on a terminal one line, redrawn and at last wiped, and elsewhere a line every two
/// seconds.
class ProgressLine {
public:
    ProgressLine();
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine();

    /// Passes over a text that comes too soon after the last, or after the start.
    void show(std::string_view text);

private:
    const bool on_terminal_;
    const Duration interval_ = on_terminal_ ? 100ms : 2000ms;
    Time next_ = Clock::now() + interval_;
};

}  // namespace snowshed::cli
