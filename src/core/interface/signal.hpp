// What nodes tell each other. A signal is a key that is written and deleted in one step: its name is the message,
// and it reaches every node as a tracking push, in order with the pushes for the writes before it.
#pragma once

#include <optional>
#include <string>

#include "base/clock.hpp"
#include "core/rules/key.hpp"

namespace snowshed {

struct Signal {
    enum class Kind : char {
        /// Forget every key under the prefix.
        cleared = 'c',
        /// The feed of the rule with this pattern had applied all but the last `lag` when it sent this.
        feed = 'f',
    };

    Kind kind = Kind::cleared;
    Key subject;
    Millis lag{};

    /// `snowshed:signal:1:KIND:LAG:DB:SUBJECT`, where 1 is the format's version.
    [[nodiscard]] std::string name() const;
    [[nodiscard]] static std::optional<Signal> parse(std::string_view name);
};

}  // namespace snowshed
