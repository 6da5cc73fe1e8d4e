#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <numeric>

#include "monitor/pages.hpp"
#include "wording/json_array.hpp"
#include "wording/key_text.hpp"

namespace snowshed::monitor {
namespace {

namespace json = boost::json;

json::value text_or_null(std::string_view text) {
    return text.empty() ? json::value() : json::value(key_text(text));
}

json::object times_json(const Histogram& times) {
    return {{"count", std::reduce(times.counts.begin(), times.counts.end())}, {"seconds", to_seconds(times.total)}};
}

json::object rule_json(const RuleReport& each, const Report& report) {
    const auto& rule = *each.rule;
    json::object counters;
    for (const auto& info : counter_table) counters[info.name] = rule.counters.total(info.counter);
    const auto* const drop_in = rule.observe ? "observe" : "drop-in";
    return {{"key", key_text(rule.pattern.text())},
            {"db", rule.db},
            {"mode", rule.is_drop_in() ? drop_in : "read-through"},
            {"origin", text_or_null(rule.origin ? report.origins[*rule.origin].name : "")},
            {"counters", counters},
            {"waits", times_json(each.wait_time)},
            {"feed_lag_seconds", each.feed_lag ? json::value(to_seconds(*each.feed_lag)) : json::value()},
            {"filter_in_force", each.filter_is_in_force}};
}

json::object origin_json(const OriginReport& origin) {
    return {{"name", key_text(origin.name)},
            {"running", origin.running},
            {"queued_keys", origin.queued_keys},
            {"concurrency", origin.concurrency_share},
            {"limit", origin.limit},
            {"rate", origin.rate_share},
            {"breaker", origin.breaker_is_open ? "open" : "closed"},
            {"failures", origin.failures},
            {"last_failure", text_or_null(origin.last_failure)},
            {"queries", times_json(origin.query_time)}};
}

json::object shard_json(const ShardLink& shard) {
    return {{"address", text_or_null(shard.address)},
            {"link", name_of(shard.link)},
            {"cause", text_or_null(shard.cause)},
            {"down_seconds", to_seconds(shard.down_for)}};
}

/// A feed's fields are its metrics, less `feed_` and `_total`.
json::array feeds_json(const std::vector<Sample>& samples) {
    json::object feeds;
    for (const auto& sample : samples) {
        auto field = sample.name.substr(sample.name.find('_') + 1);
        if (field.ends_with("_total")) field = field.substr(0, field.rfind('_'));
        const auto name = key_text(sample.label_value);
        auto& feed = feeds.emplace(name, json::object{{"name", name}}).first->value().as_object();
        feed[field] = field.ends_with("_seconds") ? json::value(sample.value)
                                                  : json::value(static_cast<std::uint64_t>(sample.value));
    }
    return array_of(feeds, [](const json::key_value_pair& feed) { return feed.value(); });
}

json::object job_json(const Warmer::Status& job) {
    return {{"rule", key_text(job.rule->pattern.text())},
            {"db", job.rule->db},
            {"setting", job.setting},
            {"state", key_text(job.state)},
            {"listed", job.progress.listed},
            {"warmed", job.progress.warmed},
            {"failed", job.progress.failed}};
}

json::object hot_key_json(const HotKey& hot) {
    return {{"key", key_text(hot.key)},
            {"db", hot.rule->db},
            {"rule", key_text(hot.rule->pattern.text())},
            {"rate", hot.rate},
            {"usual_rate", hot.usual_rate}};
}

json::object coming_json(const Outlook::Coming& coming) {
    const auto prefix = [](const audit::Moment::Share& share) { return json::value(key_text(share.prefix)); };
    return {{"in_seconds", std::chrono::floor<audit::Seconds>(coming.in).count()},
            {"seconds", coming.moment->length.count()},
            {"keys", coming.moment->keys},
            {"prefixes", array_of(coming.moment->shares, prefix)}};
}

json::value forecast_json(const Outlook& outlook, Millis unix_time) {
    if (!outlook.audit) return nullptr;
    return json::object{{"age_seconds", to_seconds(unix_time - outlook.audit->scan.started)},
                        {"keys", outlook.audit->scan.keys},
                        {"expiring", outlook.audit->forecast.expiring},
                        {"mass_expiries", array_of(outlook.coming(unix_time), coming_json)}};
}

}  // namespace

std::string status_page(const Snapshot& snapshot, std::string_view phase, Duration uptime) {
    const auto& report = snapshot.report;
    return json::serialize(json::object{
        {"version", 1},
        {"phase", phase},
        {"unix_ms", snapshot.unix_time.count()},
        {"uptime_seconds", to_seconds(uptime)},
        {"nodes", report.nodes},
        {"memory",
         json::object{
             {"bytes", report.memory_bytes}, {"capacity", report.memory_capacity}, {"entries", report.memory_entries}}},
        {"flights", report.flights},
        {"pending_invalidations", report.pending_invalidations},
        {"shards", array_of(snapshot.shards, shard_json)},
        {"origins", array_of(report.origins_in_force(), origin_json)},
        {"rules", array_of(report.rules, [&](const RuleReport& rule) { return rule_json(rule, report); })},
        {"feeds", feeds_json(snapshot.background.feeds)},
        {"jobs", array_of(snapshot.background.jobs, job_json)},
        {"hot_keys", array_of(snapshot.hot_keys, hot_key_json)},
        {"forecast", forecast_json(snapshot.outlook, snapshot.unix_time)},
        {"forecast_error", text_or_null(snapshot.outlook.error)},
    });
}

}  // namespace snowshed::monitor
