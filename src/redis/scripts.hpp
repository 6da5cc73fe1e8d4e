// The Lua that keeps a key and its companion in step, and the companion's format.
//
// A companion is the string `snowshed:{tag}:KEY`, in its key's slot, and always expires. It begins with the format's
// version, 1, and a letter:
//
//     1L TOKEN HASH TIME   a lease: who holds it, the SHA-1 of the value seen or "-", and when it was claimed
//     1M                   the origin has no such row
//     1F                   a load has just failed
//     1D                   the key was lately deleted through Snowshed
//     1G{...} or 1D{...}   drop-in: a JSON tally of the nils that are out, without or with such a delete
//
// A delete's mark outlasts the loads that follow it. Until it ends, the first three have `/ENDS/MARK` appended: when
// they end and when the mark does, in Unix milliseconds. The companion lives until the later, as a 1D after ENDS.
//
// Scripts are sent whole, by EVAL. Redis then never lacks one, and no retry can change the order of writes.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace snowshed::redis {

enum class Script { claim, renew, conclude, retract, grant, abandon, set, erase, touch };

[[nodiscard]] std::string companion_of(std::string_view key);
/// By how long a delete's mark outlasts what this companion says.
[[nodiscard]] Millis mark_outlasts(std::string_view companion);

/// The encoded EVAL for a key and its companion. Each script's arguments are listed above its text.
[[nodiscard]] std::string script_command(Script script, std::string_view key,
                                         std::initializer_list<std::string_view> arguments);

/// Writes the key and deletes it again, which replicas and tracking clients hear of.
[[nodiscard]] std::string pulse_command(std::string_view key);

/// Brings a companion up to date with a write that did not go through the engine.
[[nodiscard]] std::string touch_command(std::string_view key, bool was_erased, bool is_fill);

}  // namespace snowshed::redis
