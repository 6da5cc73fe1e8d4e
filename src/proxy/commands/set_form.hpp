#pragma once

#include <optional>
#include <string>

#include "base/clock.hpp"
#include "resp/commands.hpp"

namespace snowshed::proxy {

/// What SET, SETEX, PSETEX, SETNX, GETEX or a command of the EXPIRE family asks for. The key is argument 1.
struct SetForm {
    /// None for those that change only the time to live.
    std::optional<std::string_view> value;
    std::optional<Millis> ttl;
    bool ttl_is_absolute = false;
    bool only_if_absent = false;
    /// It has XX, GET, KEEPTTL or a condition on its expiry, which only Redis can carry out.
    bool is_special = false;
    /// The argument that holds the time.
    std::size_t ttl_at = 0;

    /// Nothing for another command, or for one that Redis will refuse.
    [[nodiscard]] static std::optional<SetForm> parse(const resp::Command& command, resp::Args args);

    /// The same command with another time, in milliseconds.
    [[nodiscard]] std::string with_ttl(const resp::Command& command, resp::Args args, Millis new_ttl) const;
};

}  // namespace snowshed::proxy
