#include <algorithm>
#include <boost/json/parse.hpp>

#include "cli/commands/admin_client.hpp"
#include "wording/figures.hpp"
#include "wording/key_text.hpp"
#include "wording/quantity.hpp"

namespace snowshed::cli {
namespace {

using Json = boost::json::value;

constexpr std::size_t width = 80;
constexpr std::size_t label_width = 10;
constexpr std::size_t name_width = 26;
constexpr std::size_t hot_keys_shown = 5;

std::string text(const Json& object, std::string_view name) {
    const auto* const found = object.at(name).if_string();
    return found == nullptr ? "" : key_text(*found);
}

double number(const Json& object, std::string_view name) {
    return object.at(name).to_number<double>();
}

const boost::json::array& list(const Json& object, std::string_view name) {
    return object.at(name).as_array();
}

/// At most six characters.
std::string amount(double count) {
    if (count < 1e6) return fmt::format("{:.0f}", count);
    return count < 1e9 ? fmt::format("{:.1f}M", count / 1e6) : fmt::format("{:.1f}G", count / 1e9);
}

std::string period(double seconds) {
    return rough_time_text(scaled(1s, seconds));
}

/// Breaks long words between lines, at a space if there is one and never inside a character.
void say(std::string_view label, std::string_view words) {
    for (constexpr auto room = width - label_width; !words.empty(); label = "") {
        auto end = words.size() <= room ? words.size() : words.rfind(' ', room);
        if (end == std::string_view::npos || end == 0) end = cut_to(words, room).size();
        fmt::print("{:{}}{}\n", label, label_width, words.substr(0, end));
        words.remove_prefix(std::min(words.find_first_not_of(' ', end), words.size()));
    }
}

/// A name that is too long gets lines of its own.
void row(const std::string& name, const std::vector<std::string>& cells) {
    const bool fits = name.size() <= name_width;
    if (!fits && name.size() <= width) fmt::print("{}\n", name);
    if (name.size() > width) say("", name);
    fmt::print("{:{}}", fits ? name : "", name_width);
    for (const auto& cell : cells) fmt::print("{:>9}", cell);
    fmt::print("\n");
}

void print_node(const Json& status, const net::Endpoint& address) {
    say("daemon", fmt::format("{} at {}, up {}, nodes {}", text(status, "phase"), key_text(address.to_string()),
                              period(number(status, "uptime_seconds")), amount(number(status, "nodes"))));
    if (list(status, "shards").empty()) say("redis", "none");
    for (const auto& shard : list(status, "shards")) {
        const auto address_text = text(shard, "address");
        const auto cause = text(shard, "cause");
        say("redis", fmt::format("{}{}{}", address_text.empty() ? "" : address_text + " is ", text(shard, "link"),
                                 cause.empty() ? "" : ": " + cause));
    }
    const auto& memory = status.at("memory");
    say("memory",
        fmt::format("{:.1f}MiB of {}, entries {}", number(memory, "bytes") / (1U << 20U),
                    format_size(memory.at("capacity").to_number<std::size_t>()), amount(number(memory, "entries"))));
    say("pending", fmt::format("loads {}, invalidations that Redis has yet to confirm {}",
                               amount(number(status, "flights")), amount(number(status, "pending_invalidations"))));
}

void print_origins(const Json& status) {
    std::vector<const Json*> origins;
    for (const auto& origin : list(status, "origins")) {
        const auto names_it = [&](const Json& rule) { return rule.at("origin") == origin.at("name"); };
        if (std::ranges::any_of(list(status, "rules"), names_it)) origins.push_back(&origin);
    }
    if (origins.empty()) return;
    fmt::print("\n");
    row("origin", {"running", "limit", "queued", "queries", "failures", "breaker"});
    for (const auto* const origin : origins) {
        row(text(*origin, "name"),
            {amount(number(*origin, "running")), amount(number(*origin, "limit")),
             amount(number(*origin, "queued_keys")), amount(number(origin->at("queries"), "count")),
             amount(number(*origin, "failures")), text(*origin, "breaker")});
        say("  last:", text(*origin, "last_failure"));
    }
}

void print_rules(const Json& status) {
    if (list(status, "rules").empty()) return;
    fmt::print("\n");
    row("rule", {"memory", "redis", "origin", "stale", "fallback", "errors"});
    for (const auto& rule : list(status, "rules")) {
        const auto sum = [&](std::initializer_list<std::string_view> names) {
            double total = 0;
            for (const auto name : names) total += number(rule.at("counters"), name);
            return amount(total);
        };
        const auto db = number(rule, "db");
        row(text(rule, "key") + (db == 0 ? "" : fmt::format(" (db {})", amount(db))),
            {sum({"memory_hits"}), sum({"redis_hits"}), sum({"loaded_keys", "misses_handed_out", "observed_misses"}),
             sum({"stale"}), sum({"fallback"}), sum({"shed", "timeout", "failed"})});
    }
}

void print_background(const Json& status) {
    std::vector<std::pair<std::string, std::string>> lines;
    for (const auto& feed : list(status, "feeds")) {
        lines.emplace_back("feed", fmt::format("{}: {}, lag {:.1f}s, messages {}, failures {}", text(feed, "name"),
                                               number(feed, "reading") > 0 ? "read here" : "not read here",
                                               number(feed, "lag_seconds"), amount(number(feed, "messages")),
                                               amount(number(feed, "failures"))));
    }
    for (const auto& job : list(status, "jobs")) {
        lines.emplace_back(text(job, "setting"), fmt::format("{}: {}", text(job, "rule"), text(job, "state")));
    }
    const auto& hot = list(status, "hot_keys");
    for (std::size_t i = 0; i < std::min(hot.size(), hot_keys_shown); ++i) {
        lines.emplace_back("hot key",
                           fmt::format("{} reads a second: {}", amount(number(hot[i], "rate")), text(hot[i], "key")));
    }
    if (const auto& forecast = status.at("forecast"); !forecast.is_null()) {
        for (const auto& moment : list(forecast, "mass_expiries")) {
            lines.emplace_back("forecast", fmt::format("{} keys expire together in {}", amount(number(moment, "keys")),
                                                       period(std::max(number(moment, "in_seconds"), 0.0))));
        }
    }
    if (!lines.empty()) fmt::print("\n");
    for (const auto& [label, words] : lines) say(label, words);
}

Expected<Exit> run_status(const Arguments& arguments) {
    auto daemon = AdminClient::open(arguments);
    if (!daemon) return fail(daemon.error());
    const auto page = daemon->get("/status");
    if (!page) return fail(page.error());
    boost::json::error_code error;
    const auto status = boost::json::parse(*page, error);
    const auto* const version = status.is_object() ? status.get_object().if_contains("version") : nullptr;
    if (version == nullptr || *version != 1) {
        return fail(Fault::system, "{} is not the admin port of this version of Snowshed",
                    daemon->endpoint().to_string());
    }
    if (arguments.has("json")) {
        print_lines(*page);
        return Exit::success;
    }
    print_node(status, daemon->endpoint());
    print_origins(status);
    print_rules(status);
    print_background(status);
    return Exit::success;
}

}  // namespace

Command status_command() {
    return {"status",
            "Sum up the running daemon: Redis, origins, rules, feeds and hot keys",
            {config_option, {.names = "--json", .help = "Print the daemon's /status as it is"}},
            run_status};
}

}  // namespace snowshed::cli
