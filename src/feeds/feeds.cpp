#include "feeds/feeds.hpp"

#include <algorithm>
#include <future>

#include "base/log.hpp"
#include "feeds/feed.hpp"
#include "feeds/make_source.hpp"

namespace snowshed::feeds {
namespace {

constexpr Duration redis_timeout = 1s;
constexpr Duration longest_start = 10s;
constexpr Duration longest_handover = 300ms;

}  // namespace

struct Feeds::Running {
    struct Fed {
        std::vector<const Feed*> feeds;
        Time reported = Time::min();
    };

    Running(Node& its_node, std::vector<FeedSettings> settings) : node(its_node), impatience(node.loop()) {
        if (node.deployment() != nullptr && !settings.empty()) {
            router = std::make_unique<redis::Router>(node.loop(), *node.deployment(), redis_timeout);
        }
        for (auto& each : settings) {
            feeds.push_back(std::make_unique<Feed>(node, router.get(), std::move(each), [this] { on_progress(); }));
            for (const auto& rule : feeds.back()->settings().rules)
                rules[rule.index].feeds.push_back(feeds.back().get());
        }
        is_settled = feeds.empty();
        if (is_settled) return;
        impatience.after(longest_start, [this] {
            log::warning("going on without waiting for the feeds to catch up");
            settle();
        });
    }

    void on_progress() {
        for (auto& [index, fed] : rules) {
            auto oldest = Time::max();
            for (const auto* feed : fed.feeds)
                oldest = std::min(oldest, feed->current_as_of(index).value_or(Time::min()));
            if (oldest <= fed.reported || std::ranges::none_of(fed.feeds, &Feed::reads_for_all)) continue;
            fed.reported = oldest;
            node.engine().report_feed(*node.engine().rules().all()[index], oldest);
        }
        if (!is_settled && std::ranges::all_of(feeds, &Feed::has_settled)) settle();
    }

    void settle() {
        is_settled = true;
        impatience.cancel();
        for (auto& task : std::exchange(waiting, {})) node.loop().post(std::move(task));
    }

    Node& node;
    std::vector<std::unique_ptr<Feed>> feeds;
    // It holds the feeds' callbacks, so it goes first.
    std::unique_ptr<redis::Router> router;
    std::map<std::size_t, Fed> rules;
    bool is_settled = false;
    std::vector<Task> waiting;
    Timer impatience;
};

Feeds::Feeds(Node& node, net::LoopThread& thread, std::vector<FeedSettings> settings) : thread_(thread) {
    thread_.call([&] { running_ = std::make_unique<Running>(node, std::move(settings)); });
}

Feeds::~Feeds() {
    std::vector<std::future<void>> handovers;
    thread_.call([&] {
        running_->waiting.clear();
        for (const auto& feed : running_->feeds) {
            const auto handed_over = std::make_shared<std::promise<void>>();
            handovers.push_back(handed_over->get_future());
            feed->stop([handed_over] { handed_over->set_value(); });
        }
    });
    const auto deadline = Clock::now() + longest_handover;
    for (const auto& handover : handovers) handover.wait_until(deadline);
    for (const auto& feed : running_->feeds) feed->join();
    thread_.call([this] { running_.reset(); });
}

void Feeds::when_settled(Task done) {
    if (running_->is_settled) return thread_.loop().post(std::move(done));
    running_->waiting.push_back(std::move(done));
}

std::vector<Sample> Feeds::samples() const {
    std::vector<Sample> samples;
    const auto add = [&](std::string_view name, std::string_view help, const auto& value_of) {
        for (const auto& feed : running_->feeds) {
            samples.push_back({name, help, "feed", feed->settings().name, static_cast<double>(value_of(*feed))});
        }
    };
    const auto tally = [](auto member) {
        return [member](const Feed& feed) { return (feed.tallies().*member).load(); };
    };
    add("feed_messages_total", "Messages of a queue, and log events of watched tables.", tally(&Tallies::messages));
    add("feed_bad_messages_total", "Messages of a queue that were passed over.", tally(&Tallies::bad_messages));
    add("feed_gaps_total", "Times that reading began with no usable position.", tally(&Tallies::gaps));
    add("feed_prefix_invalidations_total", "Invalidations of a whole rule or prefix.", tally(&Tallies::prefixes));
    add("feed_failures_total", "Attempts at reading that failed.", tally(&Tallies::failures));
    add("feed_reading", "1 while this node reads the feed.",
        [](const Feed& feed) { return feed.gauges().is_reading.load(); });
    add("feed_lag_seconds", "Every change older than this has been invalidated.",
        [](const Feed& feed) { return to_seconds(Clock::now() - feed.gauges().as_of.load()); });
    return samples;
}

Findings check(const FeedSettings& settings) {
    const WatchedTables tables(settings.rules);
    Findings findings;
    if (const auto checked = make_source(settings, tables.all(), {})->check(findings); !checked) {
        findings.push_back({Finding::Kind::fault, checked.error().message});
    }
    return findings;
}

}  // namespace snowshed::feeds
