// All that one run's clients, origin and operators saw. The checks read nothing else: none looks inside an engine.
#pragma once

#include <array>
#include <deque>

#include "core/interface/answer.hpp"
#include "history/setup.hpp"
#include "support/origin.hpp"

namespace snowshed::sim {

inline constexpr Time never = Time::max();

enum class Trouble : std::uint8_t {
    // Of one node.
    cut,
    slow,
    reset,
    crash,
    freeze,
    full_disk,
    reload,
    misled,  ///< It has yet to learn of a failover.
    // Of Redis.
    redis_frozen,
    redis_restart,
    failover,
    writes_limited,
    eviction,
    flush,
    // Of the origin.
    origin_failing,
    origin_slow,
};

inline constexpr std::array trouble_names{"cut",          "slow",          "reset",          "crash",
                                          "freeze",       "full disk",     "reload",         "misled",
                                          "Redis frozen", "Redis restart", "failover",       "writes limited",
                                          "eviction",     "flush",         "origin failing", "origin slow"};

/// A promise was broken. 0 stands for recovery.
struct Violation {
    int promise = 0;
    std::string story;
};

struct History {
    /// Counts a row's commits.
    using Version = unsigned;

    struct Process {
        std::size_t node = 0;
        Time died = never;
    };

    /// One reading of a row, which may become an answer.
    struct Source {
        enum class Kind : std::uint8_t { load, fill, set, direct };
        Kind kind = Kind::load;
        Version version = 0;
        /// None for a missing row.
        std::optional<std::string> bytes;
        std::size_t process = 0;
        Time began;
        /// When the load ended, or the write was answered.
        Time ended = never;
        /// The TTL that its writer asked for.
        Millis ttl{};
        /// When Redis first held it.
        Time stored = never;
        /// A fill that came through another connection than its nil.
        bool has_strayed = false;
    };

    struct Read {
        std::size_t key = 0;
        std::size_t process = 0;
        Time began;
        Time ended = never;
        Answer answer{};
    };

    /// A DEL or SET that follows a commit.
    struct Write {
        std::size_t key = 0;
        Version version = 0;
        /// None if it went straight to Redis.
        std::optional<std::size_t> process;
        Time began;
        Time ended = never;
        /// It succeeded, and is of a kind that the promises cover.
        bool binds = false;
        bool is_queued = false;
        bool is_flush = false;
    };

    struct Spell {
        Trouble trouble{};
        /// None for the troubles of Redis and of the origin.
        std::optional<std::size_t> node;
        Time from;
        Time to;
    };

    std::vector<Process> processes;
    /// By key.
    std::vector<std::deque<Source>> sources;
    std::deque<Read> reads;
    std::deque<Write> writes;
    std::vector<Spell> spells;
    std::deque<SimulatedOrigin::Query> queries;
};

/// These throw a Violation.
void check_load(const Setup& setup, const History& history);
void check_answers(const Setup& setup, const History& history);

/// Nothing has been wrong with Redis or with any node, from a second before `from`.
[[nodiscard]] bool is_calm(const History& history, Time from, Time to);
/// Whether a spell of one of these kinds, of this node or of none, touches the time from `from` to `to`.
[[nodiscard]] bool is_troubled(const History& history, std::initializer_list<Trouble> kinds,
                               std::optional<std::size_t> node, Time from, Time to);

[[nodiscard]] inline double seconds_of(Time time) {
    return to_seconds(time - Timeline::start);
}

}  // namespace snowshed::sim
