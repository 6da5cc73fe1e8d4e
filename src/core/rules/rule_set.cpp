#include "core/rules/rule_set.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace snowshed {
namespace {

constexpr std::size_t sieve_size = sizeof(std::uint32_t);

std::uint32_t bytes_before(std::string_view text, std::size_t end) {
    std::uint32_t bytes = 0;
    std::memcpy(&bytes, text.data() + end - sieve_size, sieve_size);
    return bytes;
}

/// Its last bytes, with the very last lowest.
std::uint32_t tail_of(std::string_view text) {
    std::uint32_t tail = 0;
    for (const char letter : text.substr(text.size() - std::min(text.size(), sieve_size))) {
        tail = tail << 8U | static_cast<unsigned char>(letter);
    }
    return tail;
}

/// New counters are all zeros, which is how a page comes back when a thread first counts in it. Few ever do, and a
/// rule outlives the reload that replaces it.
void release_pages(const Counters& counters) {
    const auto page = static_cast<std::size_t>(getpagesize());
    void* first = const_cast<Counters*>(&counters);
    auto size = sizeof(Counters);
    if (std::align(page, page, first, size) != nullptr) madvise(first, size / page * page, MADV_DONTNEED);
}

}  // namespace

const Rule& RuleSet::make(RuleSettings settings, const OriginOptions& origin_options) {
    auto& rule = made_.at(made_count_);
    rule = std::make_unique<const Rule>(std::move(settings), made_count_, origin_options);
    release_pages(rule->counters);
    ++made_count_;
    if (rule->has_one_part()) hashes_parts_ = true;
    return *rule;
}

void RuleSet::Order::append(const Rule& rule) {
    const auto& prefix = rule.pattern.prefix();
    rules.at(size) = &rule;
    if (prefix.size() >= sieve_size)
        sieves[size] = {static_cast<std::uint32_t>(prefix.size()), bytes_before(prefix, prefix.size())};
    const auto& suffix = rule.pattern.literals().back();
    sieves[size].tail = tail_of(suffix);
    sieves[size].tail_mask = tail_of(std::string(suffix.size(), '\xff'));
    ++size;
}

void RuleSet::append(const Rule& rule) {
    orders_.back().append(rule);
}

void RuleSet::replace(std::span<const Rule* const> rules) {
    auto& order = orders_.emplace_back(rules.size());
    for (const auto* const rule : rules) order.append(*rule);
    order_.store(&order);
}

const Rule* RuleSet::find(KeyView key) const {
    const auto& order = *order_.load();
    const auto* const sieves = order.sieves.data();
    const auto key_tail = tail_of(key.name);
    for (std::size_t at = 0, size = order.size.load(); at < size; ++at) {
        const auto& [end, bytes, tail, tail_mask] = sieves[at];
        if ((key_tail & tail_mask) != tail) continue;
        if (end != 0 && (key.name.size() < end || bytes_before(key.name, end) != bytes)) continue;
        const auto* const rule = order.rules[at];
        if (rule->db == key.db && rule->pattern.matches(key.name))
            return key.name.starts_with(own_prefix) ? nullptr : rule;
    }
    return nullptr;
}

}  // namespace snowshed
