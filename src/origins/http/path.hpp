#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "core/rules/key_pattern.hpp"

namespace snowshed::origins::http {

/// A rule's `path`, such as "/products/{id}?lang={lang}".
class Path {
public:
    [[nodiscard]] static Expected<Path> parse(std::string_view text, const KeyPattern& pattern);

    /// The path and query for a key. Fails for a key that could lead elsewhere.
    [[nodiscard]] Expected<std::string> for_key(std::string_view key) const;
    [[nodiscard]] std::string made_up_key() const;

private:
    KeyPattern pattern_;
    std::vector<std::string> literals_;
    /// The placeholder that follows each literal but the last.
    std::vector<std::size_t> placeholders_;
};

}  // namespace snowshed::origins::http
