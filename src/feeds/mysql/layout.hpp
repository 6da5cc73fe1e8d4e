// What the binlog leaves out under default row metadata: the columns' names, signs and character sets.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace snowshed::feeds::mysql {

struct KeyColumn {
    enum class Kind : std::uint8_t {
        /// Its values are not turned into keys.
        other,
        signed_integer,
        unsigned_integer,
        utf8,
        /// Bytes, or a character set that agrees with UTF-8 on ASCII. Only printable ASCII is understood.
        ascii,
        date,
        enumeration,
        uuid,
    };

    std::size_t position = 0;
    Kind kind = Kind::other;
    std::vector<std::string> labels{};

    bool operator==(const KeyColumn&) const = default;
};

/// A foreign key's action, by which a change to this table changes a watched one without an event of its own.
struct Cascade {
    std::size_t watched = 0;
    bool on_delete = false;
    bool on_update = false;
    /// The columns that are referred to. Empty if they are unknown.
    std::vector<std::size_t> positions{};

    bool operator==(const Cascade&) const = default;
};

/// A watched table, or one whose changes cascade into a watched one.
struct Layout {
    static constexpr std::size_t not_watched = SIZE_MAX;

    std::string schema;
    std::string name;
    std::size_t watched = not_watched;
    /// Zero if the table could not be described.
    std::size_t width = 0;
    std::vector<KeyColumn> keys{};
    std::vector<Cascade> cascades{};

    bool operator==(const Layout&) const = default;
};

}  // namespace snowshed::feeds::mysql
