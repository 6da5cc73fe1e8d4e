#include "core/rules/key_pattern.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"

namespace snowshed {
namespace {

constexpr std::size_t most_gaps = 16;
constexpr std::size_t longest_integer = 20;

Expected<KeyPattern::Placeholder> parse_placeholder(std::string_view inside) {
    const auto colon = inside.find(':');
    const auto name = inside.substr(0, colon);
    const bool plain = std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    if (!plain) {
        return fail(Fault::input,
                    "{{{}}} is not a placeholder: name it with letters, digits and _, or write {{{{ for a brace",
                    printable(inside));
    }
    if (colon != std::string_view::npos && inside.substr(colon + 1) != "int") {
        return fail(Fault::input, "{{{}}} has an unknown type: write {{{}}} or {{{}:int}}", printable(inside), name,
                    name);
    }
    return KeyPattern::Placeholder{.name = std::string(name), .is_integer = colon != std::string_view::npos};
}

}  // namespace

Expected<KeyPattern> KeyPattern::parse(std::string_view text) {
    if (text.empty()) return fail(Fault::input, "the key pattern is empty");
    KeyPattern pattern;
    pattern.text_ = text;
    for (auto rest = text; !rest.empty();) {
        const char letter = rest.front();
        if (rest.starts_with("{{") || rest.starts_with("}}") || (letter != '{' && letter != '}' && letter != '*')) {
            pattern.literals_.back() += letter;
            rest.remove_prefix(letter == '{' || letter == '}' ? 2 : 1);
            continue;
        }
        if (!pattern.gaps_.empty() && pattern.literals_.back().empty()) {
            return fail(Fault::input, "two placeholders or wildcards touch: put a separator between them");
        }
        const auto end = letter == '*' ? 0 : rest.find('}');
        if (letter == '}' || end == std::string_view::npos) {
            return fail(Fault::input, "a brace has no partner: write {{{{ or }}}} for a brace in the key");
        }
        auto gap = Gap::anything;
        if (letter == '{') {
            auto placeholder = parse_placeholder(rest.substr(1, end - 1));
            if (!placeholder) return fail(placeholder.error());
            const auto& name = placeholder->name;
            if (!name.empty() && std::ranges::count(pattern.placeholders_, name, &Placeholder::name) > 0) {
                return fail(Fault::input, "the placeholder {{{}}} appears twice", name);
            }
            gap = placeholder->is_integer ? Gap::integer : Gap::text;
            pattern.placeholders_.push_back(std::move(*placeholder));
        }
        pattern.gaps_.push_back(gap);
        pattern.literals_.emplace_back();
        rest.remove_prefix(end + 1);
        if (pattern.placeholders_.size() > most_placeholders || pattern.gaps_.size() > most_gaps) {
            return fail(Fault::input, "a pattern may have at most {} placeholders, and {} with its wildcards",
                        most_placeholders, most_gaps);
        }
    }
    return pattern;
}

struct KeyPattern::Search {
    const KeyPattern& pattern;
    std::string_view key;
    std::span<std::string_view> values;
    // Text that fails from one position fails from every later one. Remembering that keeps the search linear.
    std::array<std::uint32_t, most_gaps> hopeless_tail{};
    // An integer can end in several places if only digits follow it. Its failures are then remembered one by one.
    std::vector<bool> hopeless_start{};

    bool from(std::size_t gap, std::size_t value, std::size_t start) {
        const auto kind = pattern.gaps_[gap];
        const std::string_view literal = pattern.literals_[gap + 1];
        const auto tail = key.size() - start + 1;
        if (tail <= hopeless_tail[gap] || tail <= literal.size()) return false;
        const auto attempt = start * most_gaps + gap;
        if (attempt < hopeless_start.size() && hopeless_start[attempt]) return false;

        const bool last = gap + 1 == pattern.gaps_.size();
        const auto window = kind == Gap::integer ? key.substr(0, start + longest_integer + literal.size()) : key;
        const auto least = start + (kind == Gap::anything ? 0 : 1);
        auto end = window.find(literal, last ? std::max(least, key.size() - literal.size()) : least);
        int splits = 0;
        for (; end != std::string_view::npos; end = window.find(literal, end + 1)) {
            const auto part = key.substr(start, end - start);
            if (kind == Gap::integer && !parse_integer(part)) continue;
            ++splits;
            const bool named = kind != Gap::anything;
            if (!last && !from(gap + 1, value + (named ? 1 : 0), end + literal.size())) continue;
            if (named && value < values.size()) values[value] = part;
            return true;
        }
        if (kind != Gap::integer) {
            hopeless_tail[gap] = static_cast<std::uint32_t>(tail);
        } else if (splits > 1) {
            hopeless_start.resize(key.size() * most_gaps);
            hopeless_start[attempt] = true;
        }
        return false;
    }
};

bool KeyPattern::match(std::string_view key, std::span<std::string_view> values) const {
    if (key.size() > longest_key || !key.starts_with(prefix())) return false;
    if (gaps_.empty()) return key.size() == prefix().size();
    return Search{.pattern = *this, .key = key, .values = values}.from(0, 0, prefix().size());
}

bool KeyPattern::reads_back(std::string_view key, std::span<const std::string_view> parts) const {
    std::array<std::string_view, most_placeholders> read;
    return match(key, read) && std::equal(parts.begin(), parts.end(), read.begin());
}

Expected<std::string> KeyPattern::spell(std::span<const std::string_view> parts) const {
    if (joined_size(parts) > longest_key) return fail(Fault::input, "a key may have at most {} bytes", longest_key);
    for (std::size_t i = 0; i < parts.size(); ++i) {
        if (!placeholders_[i].is_integer || parse_integer(parts[i])) continue;
        return fail(Fault::input, "\"{}\" is not a plain integer, as {} needs", printable(parts[i]), text_);
    }
    std::string key(joined_size(parts), '\0');
    join(parts, key.data());
    if (reads_back(key, parts)) return key;
    return fail(Fault::input, "\"{}\" does not read back as its parts by {}: one is empty, or holds the separator",
                printable(key), text_);
}

}  // namespace snowshed
