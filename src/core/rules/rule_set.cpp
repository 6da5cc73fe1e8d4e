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

/// New counters are all zeros, which is how a page comes back when a thread first counts in it. Few ever do.
void release_pages(const Counters& counters) {
    const auto page = static_cast<std::size_t>(getpagesize());
    void* first = const_cast<Counters*>(&counters);
    auto size = sizeof(Counters);
    if (std::align(page, page, first, size) != nullptr) madvise(first, size / page * page, MADV_DONTNEED);
}

}  // namespace

RuleSet::~RuleSet() {
    delete order_.load();
}

const Rule& RuleSet::make(RuleSettings settings, const OriginOptions& origin_options) {
    if (free_indexes_.empty()) free_indexes_.push_back(index_bound_++);
    auto& rule = made_.at(free_indexes_.back());
    rule.reset(new Rule(std::move(settings), free_indexes_.back(), origin_options), /*add_ref=*/false);
    free_indexes_.pop_back();
    --room_;
    release_pages(rule->counters);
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
    order_.load()->append(rule);
}

std::vector<HeldRule> RuleSet::replace(std::span<const HeldRule> rules) {
    auto next = std::make_unique<Order>(rules.size());
    std::vector<bool> stays(index_bound_);
    for (const auto& rule : rules) {
        next->append(*rule);
        stays[rule->index] = true;
    }
    auto* const old = order_.exchange(next.release());
    has_reloaded_ = true;
    std::vector<HeldRule> before(old->all().begin(), old->all().end());
    for (const auto& rule : before) {
        if (!stays[rule->index]) replaced_.push_back(rule->index);
    }
    // With no size, so that its wait begins at `collect`, and so outlasts the readers of the old rules' entries too.
    old_orders_.retire(old, [](void* order) { delete static_cast<Order*>(order); }, 0);
    return before;
}

std::vector<HeldRule> RuleSet::collect() {
    old_orders_.collect();
    std::vector<HeldRule> unused;
    std::erase_if(replaced_, [&](std::uint16_t index) {
        if (!made_[index]->is_held_once()) return false;
        unused.push_back(std::move(made_[index]));
        free_indexes_.push_back(index);
        return true;
    });
    room_ += unused.size();
    return unused;
}

const Rule* RuleSet::find(const Pin& /*pin*/, KeyView key) const {
    const auto& order = *order_.load();
    const auto* const sieves = order.sieves.data();
    const auto key_tail = tail_of(key.name);
    for (std::size_t at = 0, size = order.size.load(); at < size; ++at) {
        const auto& [end, bytes, tail, tail_mask] = sieves[at];
        if ((key_tail & tail_mask) != tail) continue;
        if (end != 0 && (key.name.size() < end || bytes_before(key.name, end) != bytes)) continue;
        const auto* const rule = order.rules[at].get();
        if (rule->db == key.db && rule->pattern.matches(key.name))
            return key.name.starts_with(own_prefix) ? nullptr : rule;
    }
    return nullptr;
}

}  // namespace snowshed
