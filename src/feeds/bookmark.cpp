#include "feeds/bookmark.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "base/split.hpp"
#include "base/text.hpp"

namespace snowshed::feeds {
namespace {

constexpr std::string_view version = "1";

}  // namespace

std::optional<Bookmark> Bookmark::parse(std::string_view text) {
    const auto lines = split(text, '\n');
    if (lines.size() != 4 || lines[0] != version) return std::nullopt;
    const auto serial = parse_integer(lines[1]);
    if (!serial || *serial < 1 || *serial > INT64_MAX / 2) return std::nullopt;
    return Bookmark{*serial, split(lines[2], ' '), lines[3]};
}

std::string Bookmark::to_string() const {
    return fmt::format("{}\n{}\n{}\n{}", version, serial, fmt::join(rules, " "), position);
}

bool Bookmark::covers(const FedRule& rule) const {
    return std::ranges::count(rules, fingerprint(rule)) > 0;
}

std::string fingerprint(const FedRule& rule) {
    auto text = rule.pattern.text();
    for (const auto& watch : rule.watches) {
        text += "\n" + watch.table;
        for (const auto& [placeholder, column] : watch.columns) text += fmt::format(" {}={}", placeholder, column);
    }
    return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

}  // namespace snowshed::feeds
