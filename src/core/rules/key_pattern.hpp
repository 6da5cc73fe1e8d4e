#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace snowshed {

/// The keys of a rule: `{name}` is text of at least one byte, `{name:int}` a canonical 64-bit integer, `*`
/// anything, and `{{` and `}}` are the braces themselves. Where a key could be split in several ways, earlier
/// placeholders take as little as they can.
class KeyPattern {
public:
    struct Placeholder {
        std::string name;  ///< Empty for the library's `{}`.
        bool is_integer = false;
    };
    static constexpr std::size_t most_placeholders = 8;
    /// A longer key matches no pattern.
    static constexpr std::size_t longest_key = 65535;

    [[nodiscard]] static Expected<KeyPattern> parse(std::string_view text);

    [[nodiscard]] const std::string& text() const { return text_; }
    [[nodiscard]] const std::vector<Placeholder>& placeholders() const { return placeholders_; }
    [[nodiscard]] bool has_wildcard() const { return gaps_.size() > placeholders_.size(); }
    /// What every matching key begins with.
    [[nodiscard]] const std::string& prefix() const { return literals_.front(); }
    /// The text before, between and after the placeholders and wildcards.
    [[nodiscard]] const std::vector<std::string>& literals() const { return literals_; }

    [[nodiscard]] bool matches(std::string_view key) const { return match(key, {}); }
    /// Also points `values`, if it has room for them, at the placeholders' parts of the key.
    [[nodiscard]] bool match(std::string_view key, std::span<std::string_view> values) const;

    /// The key for these parts, one for each placeholder; an error if it would not read back as them.
    [[nodiscard]] Expected<std::string> spell(std::span<const std::string_view> parts) const;
    [[nodiscard]] bool reads_back(std::string_view key, std::span<const std::string_view> parts) const;
    /// The two steps of `spell` for a caller that has its own room, without the check.
    [[nodiscard]] std::size_t joined_size(std::span<const std::string_view> parts) const {
        std::size_t size = prefix().size();
        for (std::size_t i = 0; i < parts.size(); ++i) size += parts[i].size() + literals_[i + 1].size();
        return size;
    }
    void join(std::span<const std::string_view> parts, char* out) const {
        out += prefix().copy(out, std::string::npos);
        for (std::size_t i = 0; i < parts.size(); ++i) {
            out += parts[i].copy(out, std::string::npos);
            out += literals_[i + 1].copy(out, std::string::npos);
        }
    }

private:
    enum class Gap { text, integer, anything };
    struct Search;

    std::string text_;
    std::vector<std::string> literals_{1};
    std::vector<Gap> gaps_;
    std::vector<Placeholder> placeholders_;
};

}  // namespace snowshed
