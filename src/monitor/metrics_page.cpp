// Every metric but the rules' counters (base/counters.hpp), the feeds' (feeds/feeds.cpp) and the clients'
// (net/allowance.cpp) is declared here.
#include <algorithm>

#include "monitor/pages.hpp"
#include "wording/key_text.hpp"

namespace snowshed::monitor {
namespace {

std::string label(std::string_view name, std::string_view value) {
    std::string text = std::string(name) + "=\"";
    for (const char letter : key_text(value)) {
        if (letter == '\\' || letter == '"') text += '\\';
        text += letter;
    }
    return text + '"';
}

class Page {
public:
    /// The values that follow are this metric's. A name that ends in `_total` is a counter's.
    void begin(std::string_view name, std::string_view help) {
        declare(name, help, name.ends_with("_total") ? "counter" : "gauge");
    }
    void begin_histogram(std::string_view name, std::string_view help) { declare(name, help, "histogram"); }

    void add(std::string_view labels, auto value) { line("", labels, static_cast<double>(value)); }
    void add(std::string_view labels, const Histogram& histogram) {
        double count = 0;
        for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
            count += static_cast<double>(histogram.counts[i]);
            const auto bound =
                i < Histogram::bounds.size() ? fmt::format("{}", to_seconds(Histogram::bounds[i])) : "+Inf";
            line("_bucket", fmt::format("{},{}", labels, label("le", bound)), count);
        }
        line("_sum", labels, to_seconds(histogram.total));
        line("_count", labels, count);
    }
    /// A metric with one value and no labels.
    void single(std::string_view name, std::string_view help, auto value) {
        begin(name, help);
        add("", value);
    }

    [[nodiscard]] std::string take() { return std::move(text_); }

private:
    void declare(std::string_view name, std::string_view help, std::string_view type) {
        name_ = fmt::format("snowshed_{}", name);
        text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
    }
    void line(std::string_view suffix, std::string_view labels, double value) {
        text_.append(name_).append(suffix);
        if (!labels.empty()) text_.append("{").append(labels).append("}");
        text_ += fmt::format(" {}\n", value);
    }

    std::string name_;
    std::string text_;
};

std::string labels_of(const Rule& rule, const Report& report) {
    return fmt::format("{},db=\"{}\",{}", label("rule", rule.pattern.text()), rule.db,
                       label("origin", rule.origin ? report.origins[*rule.origin].name : ""));
}

void add_rules(Page& page, const Report& report) {
    std::vector<std::pair<const RuleReport*, std::string>> rules;
    rules.reserve(report.rules.size());
    for (const auto& each : report.rules) rules.emplace_back(&each, labels_of(*each.rule, report));

    for (const auto& [counter, name, help] : counter_table) {
        // Prometheus wants seconds.
        const auto unit = name.find("milliseconds");
        const bool is_time = unit != std::string_view::npos;
        page.begin(fmt::format("{}{}_total", name.substr(0, unit), is_time ? "seconds" : ""), help);
        for (const auto& [each, labels] : rules) {
            page.add(labels, static_cast<double>(each->rule->counters.total(counter)) / (is_time ? 1000 : 1));
        }
    }
    page.begin_histogram("wait_seconds", "How long the reads took that memory could not answer.");
    for (const auto& [each, labels] : rules) page.add(labels, each->wait_time);
    page.begin("rule_feed_lag_seconds", "For a watched rule, how far behind its feed is, whichever node reads it.");
    for (const auto& [each, labels] : rules) {
        if (each->feed_lag) page.add(labels, to_seconds(*each->feed_lag));
    }
    page.begin("filter_in_force", "For a rule with an exists filter, 1 while the filter answers.");
    for (const auto& [each, labels] : rules) {
        if (each->rule->has_filter) page.add(labels, each->filter_is_in_force);
    }
}

void add_origins(Page& page, const std::vector<OriginReport>& origins) {
    const auto add = [&](std::string_view name, std::string_view help, auto member) {
        page.begin(name, help);
        for (const auto& origin : origins) page.add(label("origin", origin.name), origin.*member);
    };
    add("origin_running", "Queries under way.", &OriginReport::running);
    add("origin_queued_keys", "Keys that wait for the budget.", &OriginReport::queued_keys);
    add("origin_concurrency", "This node's share of the origin's concurrency.", &OriginReport::concurrency_share);
    add("origin_limit", "How much of that share the origin's health allows now.", &OriginReport::limit);
    add("origin_rate", "This node's share of the origin's queries a second, or 0 for no limit.",
        &OriginReport::rate_share);
    add("origin_breaker_open", "1 while the breaker is open.", &OriginReport::breaker_is_open);
    add("origin_failures_total", "Queries that failed, timed out or were slow.", &OriginReport::failures);
    page.begin_histogram("origin_query_seconds", "How long queries took.");
    for (const auto& origin : origins) page.add(label("origin", origin.name), origin.query_time);
}

void add_node(Page& page, const Snapshot& snapshot) {
    const auto& report = snapshot.report;
    page.begin("redis_up", "1 while the primary answers.");
    for (const auto& shard : snapshot.shards) page.add(label("shard", shard.address), shard.link != Link::down);
    page.begin("redis_writable", "1 while the primary also takes writes.");
    for (const auto& shard : snapshot.shards) page.add(label("shard", shard.address), shard.link == Link::up);
    page.single("pending_invalidations", "Deletes that wait in the log for Redis.", report.pending_invalidations);
    page.single("nodes", "The nodes that share the budgets.", report.nodes);
    page.single("flights", "Keys that are being looked for or loaded.", report.flights);
    page.single("memory_bytes", "What the copies in memory take.", report.memory_bytes);
    page.single("memory_capacity_bytes", "What they may take.", report.memory_capacity);
    page.single("memory_entries", "The copies in memory.", report.memory_entries);
}

void add_samples(Page& page, const std::vector<Sample>& samples) {
    std::string_view last_name;
    for (const auto& sample : samples) {
        if (std::exchange(last_name, sample.name) != sample.name) page.begin(sample.name, sample.help);
        page.add(sample.label.empty() ? "" : label(sample.label, sample.label_value), sample.value);
    }
}

void add_background(Page& page, const Snapshot& snapshot) {
    const auto add = [&](std::string_view name, std::string_view help, auto member) {
        page.begin(name, help);
        for (const auto& job : snapshot.background.jobs) {
            if (job.setting == "warm") page.add(labels_of(*job.rule, snapshot.report), job.progress.*member);
        }
    };
    add("warm_listed_keys", "The keys of this node's latest warm-up.", &WarmProgress::listed);
    add("warm_done_keys", "Those that are loaded, or were in Redis already.", &WarmProgress::warmed);
    add("warm_failed_keys", "Those that failed.", &WarmProgress::failed);

    add_samples(page, snapshot.background.feeds);
    add_samples(page, snapshot.background.clients);
}

void add_forecast(Page& page, const Outlook& outlook, Millis unix_time) {
    const auto coming = outlook.coming(unix_time);
    page.begin("forecast_age_seconds", "The time since the scan. Absent unless this node holds a forecast.");
    if (outlook.audit) page.add("", to_seconds(unix_time - outlook.audit->scan.started));
    page.begin("mass_expiry_keys", "The keys of the next mass expiry. Absent unless one is forecast.");
    if (!coming.empty()) page.add("", coming.front().moment->keys);
    page.begin("mass_expiry_in_seconds", "The time until it begins. Absent unless one is forecast.");
    if (!coming.empty()) page.add("", to_seconds(coming.front().in));
}

}  // namespace

std::string metrics_page(const Snapshot& snapshot) {
    Page page;
    add_rules(page, snapshot.report);
    add_origins(page, snapshot.report.origins_in_force());
    add_node(page, snapshot);
    add_background(page, snapshot);
    add_forecast(page, snapshot.outlook, snapshot.unix_time);
    return page.take();
}

}  // namespace snowshed::monitor
