#include "origins/http/path.hpp"

#include <algorithm>
#include <array>

#include "base/percent.hpp"
#include "base/text.hpp"

namespace snowshed::origins::http {
namespace {

/// Servers refuse much more than this, some by closing the connection, which would count against them.
constexpr std::size_t longest_target = 8000;

/// Servlet containers drop what follows a semicolon before they resolve the dots.
bool has_dot_segment(std::string_view target) {
    auto path = target.substr(0, target.find('?'));
    while (!path.empty()) {
        path.remove_prefix(1);
        const auto segment = path.substr(0, path.find('/'));
        if (is_one_of(segment.substr(0, std::min(segment.find(';'), segment.find("%3B"))), {".", ".."})) return true;
        path.remove_prefix(segment.size());
    }
    return false;
}

}  // namespace

Expected<Path> Path::parse(std::string_view text, const KeyPattern& pattern) {
    if (!text.starts_with('/')) return fail(Fault::input, "it must begin with /");
    if (std::ranges::any_of(text, [](unsigned char byte) { return byte <= ' ' || byte > '~' || byte == '#'; })) {
        return fail(Fault::input, "percent-encode each space, # and character outside ASCII");
    }
    if (has_dot_segment(text)) return fail(Fault::input, "it must not hold /. or /..");
    Path path;
    path.pattern_ = pattern;
    const auto& known = pattern.placeholders();
    for (auto open = text.find_first_of("{}"); open != std::string_view::npos; open = text.find_first_of("{}")) {
        const auto close = text.find('}', open);
        if (close == open || close == std::string_view::npos) return fail(Fault::input, "a brace has no partner");
        const auto name = text.substr(open + 1, close - open - 1);
        const auto found = std::ranges::find(known, name, &KeyPattern::Placeholder::name);
        if (found == known.end()) return fail(Fault::input, "it uses {{{}}}, which the key does not have", name);
        path.literals_.emplace_back(text.substr(0, open));
        path.placeholders_.push_back(static_cast<std::size_t>(found - known.begin()));
        text.remove_prefix(close + 1);
    }
    path.literals_.emplace_back(text);
    for (std::size_t i = 0; i < known.size(); ++i) {
        if (std::ranges::count(path.placeholders_, i) == 0) {
            return fail(Fault::input, "it does not use {{{}}}, so every one would get the same value", known[i].name);
        }
    }
    return path;
}

Expected<std::string> Path::for_key(std::string_view key) const {
    std::array<std::string_view, KeyPattern::most_placeholders> parts;
    if (!pattern_.match(key, parts)) return fail(Fault::input, "the key does not match its rule");
    auto target = literals_.front();
    for (std::size_t i = 0; i < placeholders_.size(); ++i) {
        const auto part = parts[placeholders_[i]];
        // Encoding is not enough: many servers decode %2F before they choose a route.
        if (target.find('?') == std::string::npos && part.find_first_of("/\\") != std::string_view::npos) {
            return fail(Fault::input, "a slash in the key would lead out of the rule's path");
        }
        target += percent_encoded(part) + literals_[i + 1];
    }
    if (has_dot_segment(target)) return fail(Fault::input, "the dots in the key would lead out of the rule's path");
    if (target.size() > longest_target) return fail(Fault::input, "the key is too long for a URL");
    return target;
}

std::string Path::made_up_key() const {
    auto key = pattern_.prefix();
    for (std::size_t i = 1; i < pattern_.literals().size(); ++i) key += '0' + pattern_.literals()[i];
    return key;
}

}  // namespace snowshed::origins::http
