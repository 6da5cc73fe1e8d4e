#include "audit/prefixes.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace snowshed::audit {
namespace {

constexpr std::size_t longest_stem = 100;
constexpr std::size_t longest_word = 32;
constexpr std::size_t most_named_siblings = 16;

bool is_separator(char letter) {
    return std::string_view(":/|._-#= ").find(letter) != std::string_view::npos;
}

/// "v2" and "i18n" are names; "42", "7f" and "a90b3" are not.
bool looks_like_id(std::string_view word) {
    return word.size() > longest_word || (!word.empty() && is_digit(word[0])) ||
           std::ranges::count_if(word, is_digit) > 2;
}

/// The letters of a key such as "product42".
std::string_view letters_before_number(std::string_view key) {
    const auto letters = static_cast<std::size_t>(std::ranges::find_if_not(key, is_letter) - key.begin());
    const bool fits = letters >= 3 && letters < key.size() && std::ranges::all_of(key.substr(letters), is_digit);
    return key.substr(0, fits && letters <= longest_word ? letters : 0);
}

}  // namespace

std::string_view stem_of(std::string_view key) {
    std::size_t stem = 0;
    for (std::size_t at = 0; at < std::min(key.size(), longest_stem); ++at) {
        if (!is_separator(key[at])) continue;
        const auto word = key.substr(stem, at - stem);
        const bool is_version = stem == 1 && word.size() <= 2;  // Django's ":1:"
        if (looks_like_id(word) && !is_version) break;
        stem = at + 1;
    }
    return stem > 0 ? key.substr(0, stem) : letters_before_number(key);
}

Prefixes::Id Prefixes::classify(std::string_view key) {
    const auto stem = stem_of(key);
    if (stem.empty()) return other;
    if (const auto id = find(stem)) return *id;
    if (entries_.size() + 1 < capacity) return add(stem, false);
    exhausted_ = exhausted_ || !fold_largest_family(2);
    return exhausted_ ? other : classify(key);
}

void Prefixes::settle() {
    while (fold_largest_family(most_named_siblings + 1)) {
    }
}

std::optional<Prefixes::Id> Prefixes::find(std::string_view stem) const {
    // Nothing lies beneath a folded entry, so it is the last one that sorts no later than its descendants.
    const auto after = entries_.upper_bound(stem);
    if (after == entries_.begin()) return std::nullopt;
    const auto& [name, entry] = *std::prev(after);
    if (entry.folded ? stem.starts_with(name) : stem == name) return entry.id;
    return std::nullopt;
}

Prefixes::Id Prefixes::add(std::string_view name, bool folded) {
    const auto id = static_cast<Id>(std::find(names_.begin() + 1, names_.end(), "") - names_.begin());
    names_[id] = name;
    entries_.emplace(name, Entry{id, folded});
    return id;
}

bool Prefixes::fold_largest_family(std::size_t least_size) {
    std::map<std::string_view, std::set<std::string_view>> families;
    for (const auto& entry : entries_) {
        const std::string_view name = entry.first;
        std::size_t parent = 0;
        for (std::size_t end = 1; end <= name.size(); ++end) {
            if (!is_separator(name[end - 1])) continue;
            if (parent > 0) families[name.substr(0, parent)].insert(name.substr(0, end));
            parent = end;
        }
    }
    const auto largest =
        std::ranges::max_element(families, {}, [](const auto& family) { return family.second.size(); });
    if (largest == families.end() || largest->second.size() < least_size) return false;

    const std::string parent(largest->first);
    std::vector<Id> members;
    for (auto it = entries_.lower_bound(parent); it != entries_.end() && it->first.starts_with(parent);) {
        members.push_back(it->second.id);
        names_[it->second.id].clear();
        it = entries_.erase(it);
    }
    const auto heir = add(parent, true);
    for (const auto member : members) {
        if (member != heir) merge_(member, heir);
    }
    return true;
}

}  // namespace snowshed::audit
