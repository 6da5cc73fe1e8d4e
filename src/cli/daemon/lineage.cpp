#include "cli/daemon/lineage.hpp"

#include <xxhash.h>

#include <algorithm>

#include "base/text.hpp"
#include "core/rules/rule_set.hpp"

namespace snowshed::cli {
namespace {

constexpr std::string_view lineage_version = "1\n";

/// A database's password does not decide a value; an HTTP origin's credentials and parameters may.
std::int64_t provenance_of(const Config& config, const RuleConfig& rule) {
    if (!rule.is_read_through()) return 0;
    const auto& origin = *std::ranges::find(config.origins, rule.origin, &OriginConfig::name);
    const auto& [query, path, value, all_rows] = rule.source;
    const auto url = path.empty() ? origin.connections->safe_url() : origin.url;
    std::uint64_t hash = all_rows ? 1 : 0;
    for (const auto& part : {rule.settings.pattern.text(), query, path, value, url})
        hash = XXH3_64bits_withSeed(part.data(), part.size(), hash);
    return static_cast<std::int64_t>(hash >> 1U | 1U);
}

bool begin_alike(std::string_view left, std::string_view right) {
    return left.starts_with(right) || right.starts_with(left);
}

std::vector<Key> widest_of(std::vector<Key> prefixes) {
    std::ranges::sort(prefixes);
    std::vector<Key> widest;
    for (auto& prefix : prefixes) {
        if (widest.empty() || widest.back().db != prefix.db || !prefix.name.starts_with(widest.back().name)) {
            widest.push_back(std::move(prefix));
        }
    }
    return widest;
}

}  // namespace

bool Lineage::Owner::may_share_keys(const Owner& other) const {
    if (db != other.db) return false;
    if (pattern.literals().size() == 1) return other.pattern.matches(pattern.prefix());
    if (other.pattern.literals().size() == 1) return pattern.matches(other.pattern.prefix());
    const auto& end = pattern.literals().back();
    const auto& other_end = other.pattern.literals().back();
    return begin_alike(pattern.prefix(), other.pattern.prefix()) &&
           (end.ends_with(other_end) || other_end.ends_with(end));
}

std::size_t Lineage::position_of(const Owner& owner, const Owners& owners) {
    const auto found = std::ranges::find_if(
        owners, [&](const Owner& each) { return each.db == owner.db && each.pattern.text() == owner.pattern.text(); });
    return static_cast<std::size_t>(found - owners.begin());
}

// Keys change hands when a rule changes, and also when rules that overlap are added, removed or reordered.
std::vector<Key> Lineage::outdated_by(const Owners& next) const {
    std::vector<Key> prefixes;
    for (const auto& taker : next) {
        if (is_unknown_ && taker.provenance != 0) prefixes.push_back({taker.db, taker.pattern.prefix()});
    }
    for (std::size_t from = 0; from < owners_.size(); ++from) {
        const auto& giver = owners_[from];
        if (giver.provenance == 0) continue;
        for (std::size_t to = 0, last = position_of(giver, next); to <= last && to < next.size(); ++to) {
            const auto& taker = next[to];
            if (giver.provenance == taker.provenance || !giver.may_share_keys(taker)) continue;
            // One that came first had those keys already, if it was in force.
            if (position_of(taker, owners_) < std::min(from, in_force_)) continue;
            prefixes.push_back({taker.db, std::max(giver.pattern.prefix(), taker.pattern.prefix())});
        }
    }
    return widest_of(std::move(prefixes));
}

std::vector<Key> Lineage::move_on(const Config& config) {
    Owners next;
    for (const auto& rule : config.rules) {
        if (!rule.settings.observe)
            next.push_back({rule.settings.db, rule.settings.pattern, provenance_of(config, rule)});
    }
    auto outdated = outdated_by(next);
    in_force_ = next.size();
    is_unknown_ = false;
    for (auto& old : owners_) {
        const bool is_removed = old.provenance != 0 && position_of(old, next) == next.size();
        if (is_removed && next.size() < in_force_ + RuleSet::most_rules) next.push_back(std::move(old));
    }
    owners_ = std::move(next);
    return outdated;
}

std::string Lineage::to_string() const {
    auto text = fmt::format("{}{} ", lineage_version, in_force_);
    for (const auto& [db, pattern, provenance] : owners_)
        text += fmt::format("{} {} {} {}", db, provenance, pattern.text().size(), pattern.text());
    return text;
}

Lineage Lineage::parse(std::string_view text) {
    Lineage lineage;
    if (text.empty()) return lineage;
    lineage.is_unknown_ = true;
    if (!text.starts_with(lineage_version)) return lineage;
    text.remove_prefix(lineage_version.size());
    const auto take_count = [&text] {
        const auto space = std::min(text.find(' '), text.size());
        const auto number = parse_integer(text.substr(0, space)).value_or(-1);
        text.remove_prefix(std::min(space + 1, text.size()));
        return number;
    };
    const auto in_force = take_count();
    while (!text.empty()) {
        const auto db = take_count();
        const auto provenance = take_count();
        const auto size = take_count();
        if (std::min({db, provenance, size}) < 0 || size > std::ssize(text)) return lineage;
        auto pattern = KeyPattern::parse(text.substr(0, static_cast<std::size_t>(size)));
        if (!pattern) return lineage;
        text.remove_prefix(static_cast<std::size_t>(size));
        lineage.owners_.push_back({static_cast<Database>(db), std::move(*pattern), provenance});
    }
    if (in_force < 0 || in_force > std::ssize(lineage.owners_)) return lineage;
    lineage.in_force_ = static_cast<std::size_t>(in_force);
    lineage.is_unknown_ = false;
    return lineage;
}

bool is_emptied(const RuleConfig& rule, const std::vector<Key>& prefixes) {
    return std::ranges::any_of(prefixes, [&](const Key& prefix) {
        return prefix.db == rule.settings.db && begin_alike(prefix.name, rule.settings.pattern.prefix());
    });
}

}  // namespace snowshed::cli
