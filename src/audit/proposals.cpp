#include "audit/proposals.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/utf8.hpp"

namespace snowshed::audit {
namespace {

constexpr Seconds usual_spread = 10min;
constexpr Seconds least_jitter = 2min;
constexpr std::uint64_t gentle_keys_per_second = 1000;

/// A rule cannot name a literal star, and a settings file holds only text.
std::string rule_key_for(std::string_view prefix) {
    if (prefix.empty() || prefix.find('*') != std::string_view::npos) return {};
    if (!is_utf8(prefix) || printable(prefix) != prefix) return {};
    std::string key;
    for (const char letter : prefix) key.append(letter == '{' || letter == '}' ? 2 : 1, letter);
    return key + '*';
}

Proposal proposal_for(const Moment& moment, const Moment::Share& share) {
    const auto wanted = std::max(usual_spread, Seconds(share.keys / gentle_keys_per_second));
    auto over = std::max(std::min(wanted, moment.start / 2), 1s);
    if (over > 1min) over = std::chrono::ceil<Minutes>(over);
    // The TTL that the application gave is unknown, but is no less than what is left of it.
    const auto tenths = (10 * least_jitter + moment.start - 1s) / moment.start;
    return {.match = glob_for(share.prefix),
            .over = over,
            .rule_key = rule_key_for(share.prefix),
            .jitter_percent = 10 * static_cast<unsigned>(std::clamp<Seconds::rep>(tenths, 1, 5))};
}

}  // namespace

std::string glob_for(std::string_view prefix) {
    std::string glob;
    for (const char letter : prefix) {
        if (std::string_view("*?[]\\").find(letter) != std::string_view::npos) glob += '\\';
        glob += letter;
    }
    return glob + '*';
}

std::vector<Proposal> propose(std::span<const Moment> moments) {
    std::vector<std::pair<const Moment*, const Moment::Share*>> parts;
    for (const auto& moment : moments) {
        for (const auto& share : moment.shares) parts.emplace_back(&moment, &share);
    }
    std::ranges::sort(parts, std::greater(), [](const auto& part) { return part.second->keys; });
    std::vector<Proposal> proposals;
    std::set<std::string_view> seen;
    for (const auto& [moment, share] : parts) {
        // To spread "*" would also shorten sessions and locks, so that is never proposed.
        if (!share->prefix.empty() && seen.insert(share->prefix).second)
            proposals.push_back(proposal_for(*moment, *share));
    }
    return proposals;
}

}  // namespace snowshed::audit
