#include "audit/timeline.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace snowshed::audit {

void Timeline::add(Seconds expiry, Prefixes::Id prefix) {
    const auto start = std::chrono::floor<Minutes>(expiry);
    if (minutes_.size() == capacity && !minutes_.contains(start)) thin();
    auto& minute = minutes_[start];
    ++minute.keys;
    ++minute.by_second[static_cast<std::size_t>((expiry - start).count())];
    ++minute.by_prefix[prefix];
}

void Timeline::merge(Prefixes::Id from, Prefixes::Id to) {
    for (auto& [start, minute] : minutes_) minute.by_prefix[to] += std::exchange(minute.by_prefix[from], 0);
}

const Timeline::Minute& Timeline::at(Minutes minute) const {
    static constexpr Minute empty{};
    const auto found = minutes_.find(minute);
    return found == minutes_.end() ? empty : found->second;
}

std::uint64_t Timeline::keys_between(Seconds from, Seconds to) const {
    std::uint64_t keys = 0;
    for (auto it = minutes_.lower_bound(std::chrono::floor<Minutes>(from)); it != minutes_.end() && it->first < to;
         ++it) {
        const auto second = [&](Seconds time) {
            return it->second.by_second.begin() + std::clamp<Seconds::rep>((time - it->first).count(), 0, 60);
        };
        keys = std::accumulate(second(from), second(to), keys);
    }
    return keys;
}

// A scan meets keys in no order, so a minute that will end up crowded is among the busier ones from early on.
void Timeline::thin() {
    std::vector<std::pair<std::uint32_t, Minutes>> distant;
    for (auto it = minutes_.upper_bound(std::chrono::days(1)); it != minutes_.end(); ++it) {
        distant.emplace_back(it->second.keys, it->first);
    }
    const auto middle = distant.begin() + std::ssize(distant) / 2;
    std::ranges::nth_element(distant, middle);
    for (auto it = distant.begin(); it != middle; ++it) minutes_.erase(it->second);
    thinned_ = true;
}

}  // namespace snowshed::audit
