#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "feeds/source/settings.hpp"

namespace snowshed::feeds {

/// How far a feed has been read, as it is kept in Redis and in each node's log.
struct Bookmark {
    /// Grows with every move, so that the later of two can be told without understanding their positions.
    std::int64_t serial = 0;
    /// The `fingerprint` of each rule that was kept fresh up to the position.
    std::vector<std::string> rules{};
    /// In the source's own words.
    std::string position{};

    /// None for a damaged one, or another version's.
    [[nodiscard]] static std::optional<Bookmark> parse(std::string_view text);
    [[nodiscard]] std::string to_string() const;
    [[nodiscard]] bool covers(const FedRule& rule) const;
    bool operator==(const Bookmark&) const = default;
};

[[nodiscard]] std::string fingerprint(const FedRule& rule);

}  // namespace snowshed::feeds
