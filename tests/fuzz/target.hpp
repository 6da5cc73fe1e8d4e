// A target is a function of any bytes that throws when a parser breaks a property. Two drivers run the same targets:
// libfuzzer.cpp, guided by coverage, and properties.cpp, from a fixed seed. A target does no IO.
#pragma once

#include <source_location>
#include <string>
#include <string_view>
#include <vector>

namespace snowshed::fuzz {

using Texts = std::vector<std::string>;

struct Target {
    std::string_view name;
    void (*run)(std::string_view bytes);
    /// Sound inputs, for mutations to start from.
    Texts (*seeds)();
    /// What mutations should try inserting, with spaces between.
    std::string_view words;
};

extern const Target resp_request, resp_reply, key_pattern, quantity, binlog, pgoutput, text;

[[noreturn]] void report(const char* property, const std::source_location& where);

inline void require(bool holds, const char* property, std::source_location where = std::source_location::current()) {
    if (!holds) report(property, where);
}

/// For messages, which end up in logs and terminals.
void require_printable(std::string_view message, std::source_location where = std::source_location::current());

/// The target's words, and the mark between fields.
[[nodiscard]] Texts dictionary(const Target& target);

/// Raises SIGPROF if the run takes longer. It counts CPU time, so a busy machine does not set it off.
void run_within(int cpu_seconds, const Target& target, std::string_view bytes);

}  // namespace snowshed::fuzz
