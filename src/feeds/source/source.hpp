// Where a feed's changes come from. A source blocks, on a thread of its own, and knows nothing of leases or keys.
#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "feeds/source/change.hpp"

namespace snowshed::feeds {

/// Takes what a source reads, in order. A call blocks while too much is waiting to be invalidated.
class Sink {
public:
    /// One message: an event of a log, or an entry of a queue.
    virtual void on_changes(const Changes& changes) = 0;
    /// One message that is a key.
    virtual void on_key(std::string_view key) = 0;
    virtual void on_bad_message(std::string_view why) = 0;
    /// Changes may have been passed over.
    virtual void on_gap(std::string_view why) = 0;
    /// Reading could resume here without missing anything that has not been handed over.
    virtual void on_position(std::string position) = 0;
    /// Everything committed before this time has been handed over, but for the tables that cannot be seen.
    virtual void on_current(Time as_of, const std::vector<std::size_t>& unseen_tables) = 0;
    /// The last position that the fleet has saved: the server may forget what lies before it.
    [[nodiscard]] virtual std::string saved_position() = 0;

protected:
    ~Sink() = default;
};

/// How one spell of reading begins.
struct Start {
    enum class Mode {
        /// For the fleet, with the lease.
        shared,
        /// For this node alone, beside whoever reads for the fleet. It moves nothing on the server.
        aside,
        /// There is no fleet, so nothing stays on the server.
        solitary,
    };

    Mode mode = Mode::shared;
    /// Empty if none is known.
    std::string position{};
    std::stop_token stop{};
};

/// Something that `check` has to say.
struct Finding {
    enum class Kind { ok, warning, fault };

    Kind kind;
    std::string text;
};

using Findings = std::vector<Finding>;

[[nodiscard]] inline Finding absent_column(const Table& table, std::string_view column) {
    return {Finding::Kind::fault, fmt::format("{} has no column {}", table.full_name(), column)};
}

[[nodiscard]] inline Finding coarse_column(const Table& table, std::string_view column, std::string_view type) {
    return {Finding::Kind::warning,
            fmt::format("{}.{} is {}, which no key is made from: every change invalidates the whole rule",
                        table.full_name(), column, type)};
}

class Source {
public:
    virtual ~Source() = default;

    /// Ends only when it is stopped or fails.
    [[nodiscard]] virtual Expected<void> read(const Start& start, Sink& sink) = 0;
    /// Changes nothing. An error means that it got no further.
    [[nodiscard]] virtual Expected<void> check(Findings& findings) = 0;
};

inline constexpr std::string_view no_position = "there is no saved position";
/// A server that is silent for this long has failed.
inline constexpr Duration patience = 5s;

}  // namespace snowshed::feeds
