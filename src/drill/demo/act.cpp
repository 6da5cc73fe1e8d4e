#include "drill/demo/act.hpp"

#include <fmt/core.h>

#include <numeric>

#include "drill/demo/caches.hpp"
#include "lab/scratch.hpp"
#include "wording/figures.hpp"

namespace snowshed::drill {
namespace {

/// A shop, the cache in front of it, and what became of each read.
class Storefront {
public:
    Storefront(const Act& act, decltype(&plain_cache) make_cache, std::size_t reads)
        : shop(act.products, act.query_time), answers_(reads), cache_(make_cache(shop, act.ttl)) {
        ProductIds ids(act.products);
        std::iota(ids.begin(), ids.end(), 1);
        truth_ = shop.read(ids);
    }
    Storefront(const Storefront&) = delete;
    Storefront& operator=(const Storefront&) = delete;
    ~Storefront() { shop.close(); }

    void cache(std::int64_t id) { cache_->set(id, truth_.at(id)); }

    void read(std::size_t number, std::int64_t id, Time due) {
        cache_->get(id, [this, number, id, due](const std::string* product, bool stale) {
            auto ending = stale ? Ending::early_value : Ending::late_value;
            if (product == nullptr) ending = Ending::refused;
            if (product != nullptr && *product != truth_.at(id)) ending = Ending::wrong;
            const std::lock_guard lock(mutex_);
            answers_[number] = {ending, Clock::now() - due};
            ++ended_;
        });
    }

    [[nodiscard]] bool done() const { return ended_ == answers_.size(); }

    [[nodiscard]] Service service() {
        const std::lock_guard lock(mutex_);
        return score(answers_);
    }

    Shop shop;

private:
    Products truth_;
    std::mutex mutex_;
    std::vector<Answer> answers_;
    std::atomic<std::size_t> ended_ = 0;
    std::unique_ptr<ProductCache> cache_;
};

}  // namespace

std::vector<Act> all_acts(double pace) {
    const auto paced = [pace](Duration time) { return scaled(time, pace); };
    const auto length = paced(5400ms);
    return {
        {.title = "A mass expiry",
         .story = "5,000 products were cached together, as after a deploy, so they expire together.",
         .defence = "Snowshed spreads the TTLs, reloads popular keys early and batches the rest.",
         .event = "expiry",
         .event_time = paced(3s),
         .length = length,
         .products = 5000,
         .skew = usual_skew,
         .ttl = paced(3s),
         .query_time = paced(20ms)},
        {.title = "A hot key",
         .story = fmt::format("Everybody wants one product, whose query takes {}, and its key expires.",
                              time_text(paced(100ms))),
         .defence = "Snowshed loads a key once for all who want it, shortly before it expires.",
         .event = "expiry",
         .event_time = paced(3s),
         .length = length,
         .products = 1,
         .ttl = paced(3s),
         .query_time = paced(100ms)},
        {.title = "A slow database",
         .story =
             fmt::format("Keys expire a few at a time, as usual. Then every query takes {}.", time_text(paced(1500ms))),
         .defence = "Snowshed holds its queries to a budget and answers with the last good value.",
         .event = "slowdown",
         .event_time = paced(2s),
         .length = length,
         .products = 300,
         .skew = usual_skew,
         .ttl = paced(1s),
         .filling = paced(1s),
         .query_time = paced(20ms),
         .slow_query_time = paced(1500ms)},
    };
}

Sides perform(const Act& act, const std::function<void(const Sides&)>& show) {
    Schedule schedule{.rate = demo_rate};
    schedule.ids = draw_zipf(schedule.requests_in(act.length), act.products, act.skew, 1);
    const auto reads = schedule.ids.size();
    std::array<Storefront, 2> fronts{Storefront(act, plain_cache, reads), Storefront(act, shielded_cache, reads)};
    Sides sides;
    show(sides);

    const auto opened = Clock::now();
    for (std::uint32_t id = 1; id <= act.products; ++id) {
        std::this_thread::sleep_until(opened + act.filling * id / act.products);
        for (auto& front : fronts) front.cache(id);
    }

    const auto start = Clock::now();
    std::size_t read = 0;
    for (std::size_t slice = 1; slice <= slice_count; ++slice) {
        for (; read < reads * slice / slice_count; ++read) {
            const auto due = start + schedule.time_of(read);
            std::this_thread::sleep_until(due);
            for (auto& front : fronts) {
                if (due - start >= act.event_time) front.shop.set_query_time(act.slow_query_time);
                front.read(read, schedule.ids[read], due);
            }
        }
        for (std::size_t side = 0; side < sides.size(); ++side) {
            const auto load = fronts[side].shop.take_load();
            sides[side].pending.push_back(load.most_pending);
            sides[side].queries = load.queries;
            sides[side].rows = load.rows;
        }
        show(sides);
    }

    (void)lab::eventually([&] { return fronts[0].done() && fronts[1].done(); }, answer_limit);
    for (std::size_t side = 0; side < sides.size(); ++side) sides[side].service = fronts[side].service();
    return sides;
}

}  // namespace snowshed::drill
