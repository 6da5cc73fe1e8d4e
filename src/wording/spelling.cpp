#include "wording/spelling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/text.hpp"

namespace snowshed {
namespace {

constexpr std::size_t longest_name = 64;

/// Edits of one letter, or swaps of two neighbours, without regard to case.
std::size_t edits_between(std::string_view from, std::string_view to) {
    std::vector cost(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
    const auto same = [&](std::size_t i, std::size_t j) { return to_lower(from[i - 1]) == to_lower(to[j - 1]); };
    for (std::size_t i = 0; i <= from.size(); ++i) {
        for (std::size_t j = 0; j <= to.size(); ++j) {
            auto& least = cost[i][j] = std::max(i, j);
            if (i == 0 || j == 0) continue;
            least = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
            if (i > 1 && j > 1 && same(i - 1, j) && same(i, j - 1)) least = std::min(least, cost[i - 2][j - 2] + 1);
        }
    }
    return cost.back().back();
}

bool holds(std::string_view whole, std::string_view part) {
    return part.size() >= 3 && !std::ranges::search(whole, part, {}, to_lower, to_lower).empty();
}

}  // namespace

std::string suggestion(std::string_view typed, std::span<const std::string_view> known) {
    if (typed.size() > longest_name) return {};
    std::string_view nearest;
    auto fewest = longest_name;
    for (const auto name : known) {
        const auto edits = edits_between(typed, name);
        const bool part = holds(name, typed) || holds(typed, name);
        if (edits < fewest && (part || edits <= (name.size() + 1) / 3)) {
            nearest = name;
            fewest = edits;
        }
    }
    return nearest.empty() ? "" : fmt::format("; did you mean {}?", printable(nearest));
}

}  // namespace snowshed
