#include "audit/json.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "wording/json_array.hpp"
#include "wording/key_text.hpp"

namespace snowshed::audit {
namespace {

namespace json = boost::json;

json::object series_json(const Series& series) {
    const auto point = [](const Series::Point& each) { return json::array{each.minute.count(), each.keys}; };
    return {
        {"prefix", key_text(series.prefix)}, {"keys", series.keys}, {"per_minute", array_of(series.per_minute, point)}};
}

json::object moment_json(const Moment& moment) {
    const auto share = [](const Moment::Share& each) {
        return json::object{{"prefix", key_text(each.prefix)}, {"keys", each.keys}};
    };
    return {{"in_seconds", moment.start.count()},
            {"seconds", moment.length.count()},
            {"keys", moment.keys},
            {"peak_per_second", moment.peak_per_second},
            {"prefixes", array_of(moment.shares, share)}};
}

json::object proposal_json(const Proposal& proposal) {
    json::value rule;
    if (!proposal.rule_key.empty()) {
        rule = json::object{{"key", proposal.rule_key}, {"jitter", fmt::format("{}%", proposal.jitter_percent)}};
    }
    return {{"match", key_text(proposal.match)}, {"over_seconds", proposal.over.count()}, {"rule", rule}};
}

}  // namespace

std::string to_json(const Audit& audit) {
    const auto& [scan, forecast] = audit;
    return json::serialize(json::object{
        {"version", 1},
        {"started_unix_ms", scan.started.count()},
        {"took_ms", to_millis(scan.took).count()},
        {"servers", scan.servers},
        {"keys", scan.keys},
        {"expiring", forecast.expiring},
        {"persistent", forecast.persistent},
        {"forbidden", scan.forbidden},
        {"moved", scan.moved},
        {"mass_expiries", array_of(forecast.moments, moment_json)},
        {"proposals", array_of(forecast.proposals, proposal_json)},
        {"prefixes", array_of(forecast.series, series_json)},
        {"thinned", forecast.is_thinned},
    });
}

}  // namespace snowshed::audit
