#include "shield/warm_up.hpp"

#include <deque>

#include "core/budget/breaker.hpp"
#include "shield/key_spool.hpp"
#include "shield/waiting.hpp"

namespace snowshed {
namespace {

/// Chunks overlap only to hide a distant or slow origin: one more for each such wait. With a quick one they go one
/// at a time, since overlapping them there only takes the processor from the readers.
constexpr Duration wait_worth_a_chunk = 15ms;
constexpr std::size_t most_chunks_at_once = 4;
constexpr unsigned fruitless_rounds = 3;

tl::unexpected<Error> stopped() {
    return fail(Fault::overload, "it was stopped");
}

class Pass {
public:
    Pass(Engine& engine, const WarmPlan& plan, const std::stop_token& stop,
         const std::function<void(const WarmProgress&)>& tell)
        : engine_(engine), plan_(plan), stop_(stop), tell_(tell) {}

    Expected<WarmProgress> run() {
        auto waiting = list();
        progress_.is_listing = false;
        for (unsigned round = 0, fruitless = 0; waiting && waiting->size() > 0 && fruitless < fruitless_rounds;
             ++round) {
            // Long enough for a breaker to let a probe through.
            if (round > 0) pause(stop_, fruitless * Breaker::cool_down + 200ms);
            const auto before = waiting->size();
            waiting = load(*waiting, round > 0);
            fruitless = waiting && waiting->size() == before ? fruitless + 1 : 0;
        }
        if (!waiting) return fail(waiting.error());
        progress_.failed_keys = waiting->take(WarmProgress::most_keys_named);
        return progress_;
    }

private:
    Expected<KeySpool> list() {
        auto spool = KeySpool::open();
        if (!spool) return spool;
        const auto permit = plan_.is_query ? borrow_permit(engine_, *plan_.rule, stop_) : nullptr;
        if (!permit) return fail(permit.error());
        const auto listed = plan_.keys(stop_, [&](std::string_view key) {
            // An earlier rule's key is not this rule's to load.
            if (engine_.rules().find({plan_.rule->db, key}) != plan_.rule) return true;
            spool->add(key);
            if (++progress_.listed % 10'000 == 0) tell_(progress_);
            return progress_.listed < plan_.limit && !stop_.stop_requested();
        });
        return listed.and_then([&] { return spool->rewind(); }).map([&] { return std::move(*spool); });
    }

    Expected<KeySpool> load(KeySpool& keys, bool is_retry) {
        auto failures = KeySpool::open();
        if (!failures) return failures;
        struct Chunk {
            std::size_t size;
            Time sent;
            std::future<std::vector<std::string>> failed;
        };
        std::deque<Chunk> out;
        std::size_t chunks_at_once = 1;
        while (true) {
            while (out.size() < chunks_at_once) {
                auto chunk = keys.take(usual_batch_limit);
                if (chunk.empty()) break;
                auto [done, failed] = awaitable<std::vector<std::string>>();
                out.push_back({chunk.size(), Clock::now(), std::move(failed)});
                engine_.warm(*plan_.rule, std::move(chunk), plan_.into_memory, std::move(done));
            }
            if (out.empty()) return failures->rewind().map([&] { return std::move(*failures); });
            const auto failed = wait_for(out.front().failed, stop_);
            if (!failed || stop_.stop_requested()) return stopped();
            for (const auto& key : *failed) failures->add(key);
            const auto warmed = out.front().size - failed->size();
            progress_.warmed += warmed;
            progress_.failed = is_retry ? progress_.failed - warmed : failures->size();
            const auto waits = static_cast<std::size_t>((Clock::now() - out.front().sent) / wait_worth_a_chunk);
            chunks_at_once = std::min(1 + waits, most_chunks_at_once);
            out.pop_front();
            tell_(progress_);
        }
    }

    Engine& engine_;
    const WarmPlan& plan_;
    const std::stop_token& stop_;
    const std::function<void(const WarmProgress&)>& tell_;
    WarmProgress progress_;
};

}  // namespace

Expected<std::shared_ptr<void>> borrow_permit(Engine& engine, const Rule& rule, const std::stop_token& stop) {
    auto permit = await<std::shared_ptr<void>>(stop, [&](auto done) { engine.borrow_permit(rule, std::move(done)); });
    if (!permit || !*permit) return stopped();
    return std::move(*permit);
}

Expected<WarmProgress> warm_up(Engine& engine, const WarmPlan& plan, const std::stop_token& stop,
                               const std::function<void(const WarmProgress&)>& on_progress) {
    return Pass(engine, plan, stop, on_progress).run();
}

}  // namespace snowshed
