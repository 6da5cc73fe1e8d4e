#include "audit/scan.hpp"

#include <algorithm>
#include <condition_variable>

#include "core/rules/key.hpp"

namespace snowshed::audit {
namespace {

constexpr std::uint64_t largest_batch = 1000;
// Redis takes TTLs of millions of years, which no clock here could hold.
constexpr Millis longest_ttl = std::chrono::years(100);

Millis read_time(const resp::Reply& reply) {
    const auto parts = reply.elements();
    return parts.size() == 2 ? Seconds(parts[0].integer()) + Millis(parts[1].integer() / 1000) : 0ms;
}

class Scan {
public:
    Scan(const ScanOptions& options, ServerClock clock, const Visitor& visit)
        : options_(options),
          timed_(clock == ServerClock::read),
          visit_(visit),
          batch_size_(options.rate ? std::clamp<std::uint64_t>(*options.rate / 10, 1, largest_batch) : largest_batch) {}

    Expected<ScanSummary> run(std::list<Shard>& shards) {
        summary_.started = std::chrono::floor<Millis>(std::chrono::system_clock::now().time_since_epoch());
        summary_.servers = shards.size();
        std::vector<Walk> walks;
        for (auto& shard : shards) {
            const auto size = shard.ask(resp::command({"DBSIZE"}));  // a refusal costs only the guess at progress
            if (!size) return fail(size.error());
            keys_in_all_ += static_cast<std::uint64_t>(resp::Reply(*size).integer());
            walks.push_back({&shard});
        }
        while (!walks.empty()) {
            const auto next = std::ranges::min_element(walks, {}, &Walk::rested);
            if (!sleep_until(next->rested)) return fail(Fault::system, "the scan was stopped");
            if (const auto stepped = step(*next); !stepped) return fail(stepped.error());
            if (next->cursor == "0") walks.erase(next);
            report_progress();
        }
        if (summary_.keys == 0 && forbidding_) return fail(*forbidding_);
        summary_.took = Clock::now() - began_;
        return summary_;
    }

private:
    struct Walk {
        Shard* shard;
        std::string cursor = "0";
        Time rested{};
    };

    Expected<void> step(Walk& walk) {
        auto& shard = *walk.shard;
        const auto began = Clock::now();
        const auto waited_before = shard.waited();
        const auto page = shard.ask(
            resp::command({"SCAN", walk.cursor, "MATCH", options_.match, "COUNT", std::to_string(batch_size_)}));
        if (!page) return fail(page.error());
        const auto parts = resp::Reply(*page).elements();
        if (parts.size() != 2) return fail(shard.refusal("SCAN", resp::Reply(*page)));
        walk.cursor = parts[0].text();
        keys_passed_ += batch_size_;

        std::vector<std::string_view> names;
        for (const auto& name : parts[1].elements()) {
            if (name.text().starts_with(own_prefix)) continue;
            if (!options_.is_wanted || options_.is_wanted(name.text())) names.push_back(name.text());
        }
        if (!names.empty()) {
            const auto visited =
                read_ttls(shard, names).and_then([&](const Batch& batch) { return visit_(shard, batch); });
            if (!visited) return visited;
        }
        walk.rested = Clock::now() + (shard.waited() - waited_before);
        if (options_.rate) {
            const auto seconds = static_cast<double>(batch_size_) / static_cast<double>(*options_.rate);
            walk.rested = std::max(walk.rested, began + scaled(1s, seconds));
        }
        return {};
    }

    Expected<Batch> read_ttls(Shard& shard, std::span<const std::string_view> names) {
        std::vector<std::string> commands;
        if (timed_) commands.push_back(resp::command({"TIME"}));
        for (const auto name : names) commands.push_back(resp::command({"PTTL", name}));
        if (timed_) commands.push_back(resp::command({"TIME"}));
        const auto replies = shard.ask(commands);
        if (!replies) return fail(replies.error());

        Batch batch{.read_at = to_millis(Clock::now() - began_)};
        if (timed_) {
            const resp::Reply before(replies->front());
            if (before.is_error()) return fail(shard.refusal("TIME", before));
            batch.server_before = read_time(before);
            batch.server_after = read_time(resp::Reply(replies->back()));
        }
        for (std::size_t i = 0; i < names.size(); ++i) {
            const resp::Reply reply((*replies)[i + (timed_ ? 1 : 0)]);
            if (has_moved(reply)) {
                ++summary_.moved;
            } else if (reply.is_error("NOPERM")) {
                if (summary_.forbidden++ == 0) forbidding_ = shard.refusal("PTTL", reply);
            } else if (!reply.is_integer()) {
                return fail(shard.refusal("PTTL", reply));
            } else if (const Millis ttl(reply.integer()); ttl != -2ms) {  // -2 is gone, -1 has no TTL
                batch.keys.push_back({names[i], ttl < 0ms || ttl > longest_ttl ? std::nullopt : std::optional(ttl)});
            }
        }
        summary_.keys += batch.keys.size();
        return batch;
    }

    void report_progress() const {
        if (!options_.on_progress) return;
        std::optional<double> done;
        if (keys_in_all_ > 0)
            done = std::min(static_cast<double>(keys_passed_) / static_cast<double>(keys_in_all_), 1.0);
        options_.on_progress(summary_.keys, done);
    }

    /// False when the scan is to stop.
    [[nodiscard]] bool sleep_until(Time time) const {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait_until(lock, options_.stop, time, [] { return false; });
        return !options_.stop.stop_requested();
    }

    const ScanOptions& options_;
    const bool timed_;
    const Visitor& visit_;
    const std::uint64_t batch_size_;
    const Time began_ = Clock::now();
    ScanSummary summary_;
    std::uint64_t keys_in_all_ = 0;
    std::uint64_t keys_passed_ = 0;
    std::optional<Error> forbidding_;
};

}  // namespace

Expected<ScanSummary> scan(const ScanOptions& options, ServerClock clock, const Visitor& visit) {
    const auto directory = redis::Directory::open(options.url, "audit");
    if (!directory) return fail(directory.error());
    net::LoopThread thread("audit");
    auto shards = find_shards(thread, **directory);
    if (!shards) return fail(shards.error());
    return Scan(options, clock, visit).run(*shards);
}

Expected<Audit> audit(const ScanOptions& options, std::uint64_t threshold) {
    Census census;
    const auto count = [&](Shard&, const Batch& batch) -> Expected<void> {
        for (const auto& [name, ttl] : batch.keys) {
            if (ttl) {
                census.add(name, batch.read_at + *ttl);
            } else {
                census.add_persistent();
            }
        }
        return {};
    };
    return scan(options, ServerClock::unread, count).map([&](const ScanSummary& summary) {
        return Audit{summary, census.forecast(summary.took, threshold)};
    });
}

}  // namespace snowshed::audit
