#include "cli/settings/feed_plan.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "wording/spelling.hpp"

namespace snowshed::cli {
namespace {

using UrlKind = origins::Url::Kind;

constexpr std::size_t longest_slot = 63;
constexpr Millis longest_repeat = 1min;

bool fits_slot(char letter) {
    return (letter >= 'a' && letter <= 'z') || is_digit(letter) || letter == '_';
}

/// A slot's name has to be unique among all of a server's databases.
std::string usual_slot(const std::string& origin, const std::string& database) {
    auto slot = fmt::format("snowshed_{}{}", origin, database == origin || database.empty() ? "" : "_" + database);
    for (auto& letter : slot) letter = fits_slot(to_lower(letter)) ? to_lower(letter) : '_';
    return slot.substr(0, longest_slot);
}

bool is_topic(const std::string& name) {
    return std::ranges::all_of(
        name, [](char letter) { return fits_slot(to_lower(letter)) || letter == '.' || letter == '-'; });
}

class Planner {
public:
    Planner(Config& config, Faults& faults) : config_(config), faults_(faults) {}

    void run() {
        for (const auto& feed : config_.feeds) plan_queue(feed);
        for (auto& rule : config_.rules) check_watch(rule);
        for (auto& origin : config_.origins) plan_log(origin);
    }

private:
    void refuse(const Section& section, std::string_view setting, std::string message) {
        if (section.is_sound(setting)) faults_.push_back(section.remark(setting, std::move(message)));
    }

    feeds::FedRule feed_rule(RuleConfig& rule, bool by_watch) {
        rule.settings.is_fed = true;
        return {static_cast<std::size_t>(&rule - config_.rules.data()), rule.settings.pattern,
                by_watch ? rule.watches : std::vector<feeds::Watch>{}};
    }

    void check_repeat(const Section& section, Millis repeat_after) {
        if (repeat_after > longest_repeat) refuse(section, "repeat_after", "must be at most 1m");
    }

    void plan_queue(const FeedConfig& feed) {
        check_queue(feed);
        feeds::FeedSettings settings{
            "feed." + feed.name, feeds::RedisStream{feed.stream, feed.format}, {}, feed.repeat_after};
        if (feed.has("kafka"))
            settings.source = feeds::KafkaTopics{feed.kafka, feed.topics, feed.properties, feed.format};
        const bool has_rows = feed.format != feeds::Format::keys;
        std::vector<std::string_view> keys;
        for (auto& rule : config_.rules) {
            const auto& key = rule.settings.pattern.text();
            keys.emplace_back(key);
            if (std::ranges::count(feed.rules, key) == 0) continue;
            settings.rules.push_back(feed_rule(rule, has_rows));
            if (rule.settings.observe) refuse(feed, "rules", fmt::format("\"{}\" only observes", key));
            if (has_rows || !feed.is_sound("format")) by_queue_.insert(&rule);
            if (has_rows && !rule.has("watch")) {
                refuse(rule, "watch", fmt::format("must say which table of [feed.{}] the keys come from", feed.name));
            }
        }
        for (const auto& key : feed.rules) {
            if (std::ranges::count(keys, key) > 0) continue;
            refuse(feed, "rules", fmt::format("no rule has the key \"{}\"{}", key, suggestion(key, keys)));
        }
        config_.planned_feeds.push_back({std::move(settings), feed.remark(feed.has("kafka") ? "kafka" : "stream", "")});
    }

    void check_queue(const FeedConfig& feed) {
        if (feed.has("stream") == feed.has("kafka")) refuse(feed, "stream", "a feed needs either stream or kafka");
        if (feed.has("stream") && !config_.has("redis")) refuse(feed, "stream", "needs redis, where the stream is");
        if (feed.has("kafka") && !feed.has("topic")) refuse(feed, "topic", "must be set with kafka");
        if (feed.kafka.find_first_of("/@") != std::string::npos) refuse(feed, "kafka", "is HOST:PORT,..., not a URL");
        if (!std::ranges::all_of(feed.topics, is_topic))
            refuse(feed, "topic", "may hold only letters, digits and . _ -");
        for (const auto* name : {"topic", "properties"}) {
            if (feed.has(name) && !feed.has("kafka")) refuse(feed, name, "needs kafka");
        }
        if (!feed.has("rules")) refuse(feed, "rules", "must name the rules to keep fresh, each by its key");
        check_repeat(feed, feed.repeat_after);
    }

    void check_watch(RuleConfig& rule) {
        if (!rule.has("watch")) return;
        rule.settings.is_fed = true;
        if (rule.settings.observe) refuse(rule, "watch", "invalidates keys, and this rule only observes");
        if (!rule.has("origin") && !by_queue_.contains(&rule)) {
            refuse(rule, "watch",
                   "needs an origin whose log to read, or a Canal or Debezium [feed] that names this rule");
        }
        std::vector<std::string_view> names;
        for (const auto& placeholder : rule.settings.pattern.placeholders()) names.emplace_back(placeholder.name);
        if (std::ranges::count(names, "") > 0) return refuse(rule, "watch", "needs every placeholder to have a name");
        for (const auto& watch : rule.watches) {
            for (const auto& [name, column] : watch.columns) {
                if (std::ranges::count(names, name) > 0 || !rule.is_sound("key")) continue;
                refuse(rule, "watch",
                       fmt::format("the key has no placeholder {{{}}}{}", name, suggestion(name, names)));
            }
        }
    }

    void plan_log(OriginConfig& origin) {
        check_repeat(origin, origin.repeat_after);
        if (origin.slot.size() > longest_slot || !std::ranges::all_of(origin.slot, fits_slot)) {
            refuse(origin, "slot", "may hold at most 63 small letters, digits and _");
        }
        const auto url = origins::Url::parse(origin.has("watch_url") ? origin.watch_url : origin.url, config_.folder());
        if (!url && origin.has("watch_url")) return refuse(origin, "watch_url", url.error().message);
        if (!url && origin.has("url")) return;

        std::vector<feeds::FedRule> rules;
        Remark place;
        for (auto& rule : config_.rules) {
            if (rule.origin != origin.name || rule.watches.empty() || by_queue_.contains(&rule)) continue;
            const auto lacks_schema = [](const feeds::Watch& watch) {
                return watch.table.find('.') == std::string::npos;
            };
            if (!url || (url->kind != UrlKind::mysql && url->kind != UrlKind::postgres)) {
                refuse(rule, "watch",
                       fmt::format("reads the log of MySQL, MariaDB or PostgreSQL: give [origin.{}] such a url or "
                                   "watch_url",
                                   origin.name));
                continue;
            }
            if (url->kind == UrlKind::mysql && url->path.empty() && std::ranges::any_of(rule.watches, lacks_schema)) {
                refuse(rule, "watch", "needs DATABASE.TABLE, since the origin's URL names no database");
            }
            if (rules.empty()) place = rule.remark("watch", "");
            rules.push_back(feed_rule(rule, true));
        }
        if (rules.empty()) return;
        origin.is_watched = true;
        if (origin.slot.empty() && url->kind == UrlKind::postgres) origin.slot = usual_slot(origin.name, url->path);
        config_.planned_feeds.push_back(
            {{"origin." + origin.name, feeds::DatabaseLog{*url, origin.slot}, std::move(rules), origin.repeat_after},
             place});
    }

    Config& config_;
    Faults& faults_;
    /// Rules whose `watch` is served by a queue, and not by their origin's log.
    std::set<const RuleConfig*> by_queue_;
};

}  // namespace

void plan_feeds(Config& config, Faults& faults) {
    Planner(config, faults).run();
}

}  // namespace snowshed::cli
