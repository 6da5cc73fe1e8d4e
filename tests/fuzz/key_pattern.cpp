// Input: a byte that says how often to repeat the key, then the fields PATTERN, KEY, and a part for each gap.
#include "core/rules/key_pattern.hpp"

#include <charconv>
#include <utility>

#include "fuzz/input.hpp"
#include "fuzz/target.hpp"

namespace snowshed::fuzz {
namespace {

using Parts = std::vector<std::string_view>;

/// Goes through the pattern's own text, and tries every length for every gap, the shortest first.
class NaiveMatch {
public:
    NaiveMatch(std::string_view pattern, std::string_view key)
        : pattern_(pattern), key_(key), tried_((pattern.size() + 1) * (key.size() + 1)) {}

    bool from(std::size_t in_pattern, std::size_t in_key, Parts& parts) {
        const auto pattern = pattern_.substr(in_pattern);
        const auto key = key_.substr(in_key);
        if (pattern.empty()) return key.empty();
        if (std::exchange(tried_[in_pattern * (key_.size() + 1) + in_key], 1) != 0) return false;
        const bool is_brace = pattern.starts_with("{{") || pattern.starts_with("}}");
        if (is_brace || (pattern[0] != '{' && pattern[0] != '*')) {
            return key.starts_with(pattern[0]) && from(in_pattern + (is_brace ? 2 : 1), in_key + 1, parts);
        }
        const auto gap = pattern.substr(0, pattern[0] == '*' ? 1 : pattern.find('}') + 1);
        const bool is_named = gap != "*";
        const bool is_integer = gap.ends_with(":int}");
        for (std::size_t size = is_named ? 1 : 0; size <= key.size(); ++size) {
            if (is_integer && !spells_integer(key.substr(0, size))) continue;
            if (!from(in_pattern + gap.size(), in_key + size, parts)) continue;
            if (is_named) parts.insert(parts.begin(), key.substr(0, size));
            return true;
        }
        return false;
    }

private:
    static bool spells_integer(std::string_view text) {
        std::int64_t number = 0;
        return text.size() <= 20 && std::from_chars(text.begin(), text.end(), number).ec == std::errc() &&
               std::to_string(number) == text;
    }

    std::string_view pattern_;
    std::string_view key_;
    std::vector<char> tried_;
};

void check_match(const KeyPattern& pattern, std::string_view key) {
    Parts parts(pattern.placeholders().size());
    const bool matches = pattern.match(key, parts);
    require(matches == pattern.matches(key), "asking for the parts does not change the answer");
    if (key.size() <= 64 && pattern.text().size() <= 256) {
        Parts expected;
        require(matches == NaiveMatch(pattern.text(), key).from(0, 0, expected),
                "it matches as trying every split does");
        require(!matches || parts == expected, "earlier placeholders take as little as they can");
    }
    if (!matches) return;
    require(key.starts_with(pattern.prefix()), "a matching key has the prefix");
    require(pattern.has_wildcard() || pattern.spell(parts) == key, "a key's parts spell it");
}

void run_key_pattern(std::string_view bytes) {
    Input input(bytes);
    const auto repeats = input.byte();
    const auto pattern = KeyPattern::parse(input.field());
    if (!pattern) return require_printable(pattern.error().message);
    require(pattern->placeholders().size() <= KeyPattern::most_placeholders, "the placeholders are few");

    const auto piece = input.field();
    std::string key(piece);
    for (int i = 0; i < repeats && key.size() < 2048; ++i) key += piece;
    check_match(*pattern, key);

    Parts parts;
    key = pattern->prefix();
    for (const auto& literal : std::span(pattern->literals()).subspan(1)) {
        key.append(parts.emplace_back(input.field())).append(literal);
    }
    check_match(*pattern, key);
    if (pattern->has_wildcard()) return;
    const auto spelled = pattern->spell(parts);
    require(spelled.has_value() == pattern->reads_back(key, parts), "only parts that read back are spelled");
    require(!spelled || *spelled == key, "a key is its parts between the literals");
}

Texts key_pattern_seeds() {
    return {"\0"s + joined({"product:{id:int}", "product:-42", "9223372036854775807"}),
            "\0"s + joined({"{{u}}:{a}:{b:int}:*.json", "{u}:1:2:3:x.json", "a:b", "7", ""}),
            "\0"s + joined({"{}-{}-{:int}-{}", "a--1--2-b", "x", "-", "-1", "y"}),
            "\x09" + joined({"*:{a:int}0{b:int}0{c}:", ":10", "", "10", "100", "0"})};
}

}  // namespace

const Target key_pattern{"key_pattern", run_key_pattern, key_pattern_seeds,
                         "{} {:int} {a} {:int}1 * {{ }} : - 0 1 11111111 -9223372036854775808 9223372036854775808"};

}  // namespace snowshed::fuzz
