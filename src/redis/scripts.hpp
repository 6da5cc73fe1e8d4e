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
// Scripts are sent whole, by EVAL. Redis then never lacks one, and no retry can change the order of writes.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace snowshed::redis {

enum class Script { claim, renew, conclude, retract, grant, abandon, set, erase, touch };

[[nodiscard]] std::string companion_of(std::string_view key);

/// The encoded EVAL for a key and its companion. Each script's arguments are listed above its text.
[[nodiscard]] std::string script_command(Script script, std::string_view key,
                                         std::initializer_list<std::string_view> arguments);

/// Writes the key and deletes it again, which replicas and tracking clients hear of.
[[nodiscard]] std::string pulse_command(std::string_view key);

/// Brings a companion up to date with a write that did not go through the engine.
[[nodiscard]] std::string touch_command(std::string_view key, bool was_erased, bool is_fill);

}  // namespace snowshed::redis
