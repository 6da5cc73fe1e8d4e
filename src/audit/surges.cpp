#include "audit/surges.hpp"

#include <algorithm>

#include "base/clock.hpp"

namespace snowshed::audit {
namespace {

constexpr double least_contrast = 5;

struct Scale {
    Seconds width;
    /// How many times the threshold a stretch this wide must hold.
    std::uint64_t weight;
};
constexpr auto scales = std::to_array<Scale>({{1s, 1}, {2s, 1}, {5s, 1}, {10s, 2}, {15s, 2}, {30s, 15}, {60s, 30}});

/// Appends it, or makes it one with those that it touches.
void join(std::vector<Surge>& surges, Surge surge) {
    for (; !surges.empty() && surges.back().to >= surge.from; surges.pop_back()) {
        surge = {std::min(surge.from, surges.back().from), std::max(surge.to, surges.back().to)};
    }
    surges.push_back(surge);
}

class Search {
public:
    Search(const Timeline& timeline, Seconds scan_end) : timeline_(timeline), scan_end_(scan_end) {}

    /// The stretches that stand out.
    [[nodiscard]] std::vector<Surge> stretches(std::uint64_t threshold) const {
        std::vector<Surge> found;
        for (const auto& [start, minute] : timeline_.minutes()) {
            if (timeline_.keys_between(start, start + 2min) < threshold) continue;
            for (auto from = std::max<Seconds>(start, scan_end_ + 1s); from < start + 1min; ++from) {
                for (const auto& [width, weight] : scales) {
                    const Surge stretch{from, from + width};
                    if (timeline_.keys_between(from, stretch.to) / weight < threshold) continue;
                    if (rate(from, stretch.to) < least_contrast * background(stretch)) continue;
                    join(found, stretch);
                }
            }
        }
        return found;
    }

    /// Without the seconds at either end that hold only background, and with those beyond that are as busy.
    [[nodiscard]] Surge fitted(Surge surge) const {
        const auto usual = background(surge);
        const auto noise = std::min(usual > 0 ? 2 * usual + 5 : 0, rate(surge.from, surge.to) / 2);
        while (rate(surge.from, surge.from + 1s) <= noise) ++surge.from;
        while (rate(surge.to - 1s, surge.to) <= noise) --surge.to;
        const auto busy = rate(surge.from, surge.to) / 2;
        while (surge.from > scan_end_ + 1s && rate(surge.from - 1s, surge.from) > busy) --surge.from;
        while (rate(surge.to, surge.to + 1s) > busy) ++surge.to;
        return surge;
    }

private:
    [[nodiscard]] double rate(Seconds from, Seconds to) const {
        return static_cast<double>(timeline_.keys_between(from, to)) / static_cast<double>((to - from).count());
    }

    /// The rate on its busier side.
    [[nodiscard]] double background(const Surge& surge) const {
        const auto width = surge.to - surge.from;
        return std::max(rate(std::max(surge.from - width, scan_end_), surge.from), rate(surge.to, surge.to + width));
    }

    const Timeline& timeline_;
    Seconds scan_end_;
};

}  // namespace

std::vector<Surge> find_surges(const Timeline& timeline, Seconds scan_end, std::uint64_t threshold) {
    const Search search(timeline, scan_end);
    std::vector<Surge> surges;
    for (const auto& stretch : search.stretches(threshold)) join(surges, search.fitted(stretch));
    return surges;
}

}  // namespace snowshed::audit
