#include "http/keys.hpp"

#include "base/percent.hpp"
#include "http/reading.hpp"

namespace snowshed::http {
namespace {

constexpr std::string_view keys_path = "/keys/";

}  // namespace

void Keys::operator()(const Request& request, Connection& connection) const {
    const bool removes = request.method == Method::remove;
    if (!(removes ? gate_.lets_change(request, connection) : gate_.lets_read(request, connection))) return;
    if (!request.path.starts_with(keys_path)) {
        return connection.respond().status(Status::not_found).explain("this port serves /keys/KEY");
    }
    if (request.method == Method::other || request.method == Method::post)
        return connection.respond().refuse_method("GET, HEAD, DELETE");

    static thread_local std::string key;
    if (!percent_decode(request.path.substr(keys_path.size()), key)) {
        return connection.respond().status(Status::bad_request).explain("a % in a key is written %25");
    }
    const Pin pin;
    const auto* const rule = rule_of(pin, key);
    if (rule == nullptr) {
        return connection.respond()
            .status(Status::not_found)
            .header("Cache-Status", "Snowshed; fwd=bypass; detail=no-rule")
            .explain("no read-through rule has this key");
    }
    removes ? remove(*rule, key, connection) : read(pin, *rule, key, request, connection);
}

/// A URL names no database, so the earliest rule that has the key in its own database wins.
const Rule* Keys::rule_of(const Pin& pin, std::string_view key) const {
    const auto& rules = engine_.rules();
    const auto all = rules.all();
    if (all.empty()) return nullptr;
    // Most often there is only the one database, and so only the one search.
    const auto usual = all.front()->db;
    const auto* const owner = rules.find(pin, {usual, key});
    for (const auto& rule : all) {
        const bool has_key =
            rule->db == usual ? rule == owner : rule->pattern.matches(key) && rules.find(pin, {rule->db, key}) == rule;
        if (has_key && !rule->is_drop_in()) return rule.get();
    }
    return nullptr;
}

void Keys::read(const Pin& pin, const Rule& rule, const std::string& key, const Request& request,
                Connection& connection) const {
    const Audience audience{
        .max_age = rule.http_max_age.value_or(0ms), .is_json = rule.is_json, .needs_token = gate_.guards_reading()};
    const auto late = now_or_later();
    if (const auto hit = engine_.recall(pin, key, engine_.hash({rule.db, key}), late)) {
        // Headers count whole seconds, so the cheap clock will do until the last of them.
        const auto now = hit.entry->validity().fresh_until - late > 1s ? late : Clock::now();
        const Reading reading{.outcome = hit.outcome,
                              .bytes = hit.entry->value(),
                              .digest = hit.entry->digest(),
                              .age = now - hit.entry->born(),
                              .fresh_for = hit.entry->validity().fresh_until - now};
        return write_reading(connection.respond(), reading, audience, request.if_none_match);
    }
    auto on_answer = [later = connection.defer(), audience, tags = std::string(request.if_none_match)](Answer answer) {
        later([answer = std::move(answer), audience, tags](Response response) {
            const auto now = Clock::now();
            const auto bytes = answer.bytes ? *answer.bytes : std::string_view();
            const Reading reading{.outcome = answer.outcome,
                                  .bytes = bytes,
                                  .digest = digest_of(bytes),
                                  .age = now - answer.born,
                                  .fresh_for = answer.fresh_until - now,
                                  .loaded = answer.loaded,
                                  .uncacheable = answer.uncacheable};
            write_reading(response, reading, audience, tags);
        });
    };
    engine_.read(rule, key, {.call = std::move(on_answer)});
}

void Keys::remove(const Rule& rule, const std::string& key, Connection& connection) const {
    auto on_written = [later = connection.defer()](Expected<Written> written) {
        later([written = std::move(written)](Response response) {
            written ? response.status(Status::no_content).end()
                    : response.unavailable().explain(written.error().message);
        });
    };
    engine_.write({.rule = &rule, .key = key}, {.call = std::move(on_written)});
}

}  // namespace snowshed::http
