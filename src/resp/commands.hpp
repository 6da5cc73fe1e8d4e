// What each Redis command does to keys, as Redis 7.0, Redis 8.8 and Valkey 9.1 describe their own.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "resp/request.hpp"

namespace snowshed::resp {

enum class Flag : std::uint8_t {
    write = 1U << 0U,     ///< may change keys
    script = 1U << 1U,    ///< runs Lua
    blocking = 1U << 2U,  ///< may wait for another client; `blocks` says whether a call does
    keyspace = 1U << 3U,  ///< may read or write keys that it does not name
    unknown = 1U << 4U,   ///< not in the table, like a module's command: it may do anything
};

/// Where a command's keys stand among its arguments.
struct KeyPlaces {
    enum class Search : std::uint8_t { none, counted, streams, sort, radius, migrate, subcommand };

    /// Fixed places. `first` is 0 when there are none; a negative `last` counts from the end.
    std::int8_t first = 0;
    std::int8_t last = 0;
    std::int8_t step = 1;
    /// How further keys are found, and the argument at which to begin.
    Search search = Search::none;
    std::int8_t from = 0;
};

struct Command {
    /// Lower case; empty for an unknown command.
    std::string_view name;
    /// Counts the name, and is negative for "at least". The loosest of the servers' own.
    int arity = -1;
    std::uint8_t flags = 0;
    KeyPlaces keys;

    [[nodiscard]] constexpr bool has(Flag flag) const { return (flags & static_cast<std::uint8_t>(flag)) != 0; }
    [[nodiscard]] constexpr bool accepts(std::size_t argc) const {
        return arity < 0 ? argc >= static_cast<std::size_t>(-arity) : argc == static_cast<std::size_t>(arity);
    }
};

/// Takes any letter case. An entry lives for ever, so its address identifies the command.
[[nodiscard]] const Command& find_command(std::string_view name);

/// Whether this call may wait. `args` begins with the command's name, here and below.
[[nodiscard]] bool blocks(const Command& command, Args args);

/// Appends every key that the call names. A call that Redis will refuse may give only some, or none.
void find_keys(const Command& command, Args args, std::vector<std::string_view>& keys);

}  // namespace snowshed::resp
