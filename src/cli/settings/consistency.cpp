#include "cli/settings/consistency.hpp"

#include <algorithm>
#include <array>

#include "cli/settings/feed_plan.hpp"
#include "cli/settings/setting_table.hpp"
#include "core/rules/rule_set.hpp"
#include "wording/spelling.hpp"

namespace snowshed::cli {
namespace {

constexpr std::size_t least_memory = std::size_t{1} << 20U;
constexpr auto most_rules = RuleSet::most_rules;

/// Whether every key of `later` matches `earlier`. The keys that are tried fill the gaps with what is hardest to
/// match: nothing at all, a byte that no literal holds, and integers of both signs.
bool covers(const KeyPattern& earlier, const KeyPattern& later) {
    const auto& literals = later.literals();
    const auto key_with = [&](const std::vector<std::string_view>& fillings) {
        auto key = literals.front();
        for (std::size_t i = 0; i < fillings.size(); ++i) key.append(fillings[i]).append(literals[i + 1]);
        return key;
    };
    constexpr auto hardest = std::to_array<std::string_view>({"", "\xff", "0", "-9182736450918273645"});
    return std::ranges::all_of(hardest, [&](std::string_view filling) {
        std::vector<std::string_view> fillings(literals.size() - 1, "7");
        for (auto& gap : fillings) {
            const auto before = std::exchange(gap, filling);
            if (!later.matches(key_with(fillings))) gap = before;
        }
        return earlier.matches(key_with(fillings));
    });
}

bool same_socket(const net::Endpoint& listening, const net::Endpoint& other) {
    if (!listening.path.empty() || !other.path.empty()) return listening.path == other.path;
    const auto host = [](const net::Endpoint& each) { return each.host == "localhost" ? "127.0.0.1" : each.host; };
    const bool everywhere = listening.host == "0.0.0.0" || listening.host == "::";
    return listening.port != 0 && listening.port == other.port &&
           (host(listening) == host(other) || (everywhere && other.is_local()));
}

std::string folder_name(const net::Endpoint& endpoint) {
    std::string name;
    for (const char letter : endpoint.to_string()) {
        name += letter == '/' || letter == '%' ? fmt::format("%{:02X}", letter)
                                               : std::string(1, letter == ':' ? '-' : letter);
    }
    return name;
}

class Settler {
public:
    Settler(Config& config, Faults& faults) : config_(config), faults_(faults), misread_(!faults.empty()) {}

    void run(const Environment& environment) {
        settle_node(environment);
        check_addresses();
        check_access();
        for (auto& origin : config_.origins) settle_origin(origin);
        if (config_.rules.size() > most_rules) {
            return refuse(config_.rules[most_rules], "rule", fmt::format("a file may have at most {}", most_rules));
        }
        for (auto& rule : config_.rules) {
            settle_keys(rule);
            check_kind(rule);
            join_origin(rule);
        }
        plan_feeds(config_, faults_);
        for (auto& rule : config_.rules) {
            check_options(rule);
            settle_lists(rule);
        }
    }

private:
    void refuse(const Section& section, std::string_view setting, std::string message) {
        if (section.is_sound(setting)) faults_.push_back(section.remark(setting, std::move(message)));
    }

    /// A setting that seems to be left out may be the one that was misspelt.
    void require(const Section& section, std::string_view setting, std::string message) {
        const auto guess = fmt::format("did you mean {}?", setting);
        const auto misspelt = [&](const Remark& fault) { return fault.message.ends_with(guess); };
        if (!section.has(setting) && std::ranges::none_of(faults_, misspelt))
            refuse(section, setting, std::move(message));
    }

    void warn(const Section& section, std::string_view setting, std::string message) {
        config_.warnings.push_back(section.remark(setting, std::move(message)));
    }

    void settle_node(const Environment& environment) {
        if (!config_.has("threads")) config_.threads = std::min(environment.cores, 256U);
        if (config_.memory < least_memory) refuse(config_, "memory", "must be at least 1MiB");
        if (config_.client_memory < least_memory) refuse(config_, "client_memory", "must be at least 1MiB");
        const auto is_workable = [](Millis timeout) { return timeout >= 100ms && timeout <= std::chrono::days(365); };
        const auto [stall, idle] = config_.patience;
        if (!is_workable(stall)) refuse(config_, "stall_timeout", "must be from 100ms to 365d");
        if (idle > 0s && !is_workable(idle)) refuse(config_, "idle_timeout", "must be 0, or from 100ms to 365d");
        if (!misread_ && !config_.has("redis") && config_.rules.empty()) {
            refuse(config_, "", "there is nothing to serve: set redis, or add a [[rule]]");
        }
        if (!config_.has("state_dir")) {
            const auto folder = environment.state_folder();
            if (folder.empty() && config_.redis) refuse(config_, "state_dir", "must be set, since HOME is not");
            if (!folder.empty()) config_.state_dir = folder / folder_name(config_.listen);
        }
        if (config_.http && std::ranges::none_of(config_.rules, &RuleConfig::is_read_through)) {
            warn(config_, "http", "serves only read-through rules, and there is none");
        }
    }

    void check_addresses() {
        const std::array<std::pair<const char*, std::optional<net::Endpoint>>, 3> ports{
            {{"listen", config_.listen}, {"admin", config_.admin}, {"http", config_.http}}};
        for (const auto* port = ports.begin(); port != ports.end(); ++port) {
            const auto& [name, address] = *port;
            if (!address) continue;
            for (const auto* other = ports.begin(); other != port; ++other) {
                if (other->second && (same_socket(*address, *other->second) || same_socket(*other->second, *address))) {
                    refuse(config_, name, fmt::format("{} is taken by {}", address->to_string(), other->first));
                }
            }
            for (const auto& seed : config_.redis ? config_.redis->seeds : std::vector<net::Endpoint>{}) {
                if (!same_socket(*address, seed)) continue;
                refuse(config_, config_.has(name) ? name : "redis",
                       fmt::format("{} is both Redis's address and Snowshed's own {}", seed.to_string(), name));
            }
        }
    }

    void check_access() {
        const bool redis_has_password = config_.redis && !config_.redis->password.empty();
        if (!config_.listen.is_local() && !redis_has_password && !config_.has("password") &&
            config_.is_sound("redis")) {
            refuse(config_, "listen", "is beyond loopback, so it needs a password: set password, or give Redis one");
        }
        if (redis_has_password && config_.has("password") && config_.password != config_.redis->password) {
            refuse(config_, "password",
                   "differs from the one in the redis URL, which is what clients give: leave it out");
        }
        for (const auto& [name, address] : {std::pair("admin", config_.admin), std::pair("http", config_.http)}) {
            if (address && !address->is_local() && !config_.has("token")) {
                refuse(config_, name, "is beyond loopback, so it needs a token: set token");
            }
        }
        if (!std::ranges::all_of(config_.token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
            refuse(config_, "token",
                   "travels in an HTTP header, so it may hold only ASCII, with no space or line break");
        }
        if (config_.has("tls_cert")) require(config_, "tls_key", "must be set with tls_cert");
        for (const auto* name : {"tls_key", "tls_ca"}) {
            if (config_.has(name) && !config_.has("tls_cert")) refuse(config_, name, "needs tls_cert");
        }
    }

    void settle_origin(OriginConfig& origin) {
        if (const auto fault = find_fault(origin.options)) refuse(origin, fault->setting, fault->message);
        if (std::ranges::count(config_.rules, origin.name, &RuleConfig::origin) == 0) {
            warn(origin, "origin", fmt::format("no rule names {}", origin.name));
        }
        for (const auto& [name, limit] : {std::pair("max_concurrency", origin.options.max_concurrency),
                                          std::pair("max_rate", origin.options.max_rate)}) {
            if (limit == 0 || limit >= config_.nodes) continue;
            warn(origin, name, fmt::format("each node gets at least 1, so {0} nodes can reach {0}", config_.nodes));
        }
        if (origin.url.empty()) return;
        auto opened = origins::open(origin.name, origin.url, origin.options, config_.folder());
        if (!opened) return refuse(origin, "url", opened.error().message);
        origin.connections = std::move(*opened);
    }

    void settle_keys(RuleConfig& rule) {
        auto& settings = rule.settings;
        if (!rule.has("db") && config_.redis) settings.db = config_.redis->db;
        if (settings.db != 0 && config_.redis && config_.redis->mode == redis::Url::Mode::cluster) {
            refuse(rule, "db", "a Cluster has only database 0");
        }
        require(rule, "key", "every rule needs one, such as key = \"page:*\"");
        const auto& pattern = settings.pattern;
        if (pattern.text().empty() || !rule.is_sound("db")) return;
        if (pattern.prefix().starts_with(own_prefix)) {
            refuse(rule, "key", fmt::format("keys that begin with {} are Snowshed's own", own_prefix));
        }
        if (pattern.prefix().empty() && pattern.literals().back().empty() && !settings.observe) {
            warn(rule, "key",
                 "is wide enough to match sessions, locks and counters, which would be treated as cache entries: begin "
                 "it with a prefix");
        }
        for (const auto* earlier = config_.rules.data(); earlier != &rule; ++earlier) {
            const auto& wider = earlier->settings.pattern;
            if (wider.text().empty() || earlier->settings.db != settings.db || !covers(wider, pattern)) continue;
            return refuse(rule, "key",
                          fmt::format("can never match: the first rule that matches wins, and \"{}\" on line {} "
                                      "takes all of its keys",
                                      wider.text(), earlier->remark("key", "").line));
        }
    }

    void check_kind(const RuleConfig& rule) {
        for (const auto& setting : settings_of<RuleConfig>()) {
            if (!rule.has(setting.name) || applies_to(setting.applies, rule)) continue;
            refuse(rule, setting.name,
                   rule.is_read_through() ? "is only for a drop-in rule, and this one has a query or a path"
                                          : "is only for a read-through rule: this one has no query or path, so it is "
                                            "drop-in, and the application gives the values and their TTLs");
        }
        if (rule.settings.observe && !rule.is_read_through() && !config_.has("redis"))
            refuse(rule, "mode", "observing needs redis to pass commands to");
        if (!rule.is_read_through()) {
            if (rule.has("priority") && !rule.has("origin"))
                refuse(rule, "priority", "needs an origin, whose budget it is about");
            return;
        }
        require(rule, "origin", "a rule with a query or a path must name an [origin.NAME]");
        require(rule, "ttl", "a rule with a query or a path needs one, such as ttl = \"30m\"");
    }

    void join_origin(RuleConfig& rule) {
        if (rule.origin.empty()) return;
        const auto origin = std::ranges::find(config_.origins, rule.origin, &OriginConfig::name);
        if (origin == config_.origins.end()) {
            std::vector<std::string_view> names;
            names.reserve(config_.origins.size());
            for (const auto& each : config_.origins) names.push_back(each.name);
            return refuse(rule, "origin",
                          fmt::format("there is no [origin.{}]{}", rule.origin, suggestion(rule.origin, names)));
        }
        rule.settings.origin = static_cast<OriginId>(origin - config_.origins.begin());
        if (!rule.is_read_through()) return;
        if (!origin->has("url"))
            return refuse(rule, "origin", fmt::format("[origin.{}] has no url to load from", rule.origin));
        if (!origin->connections || rule.settings.pattern.text().empty()) return;
        if (!rule.is_sound("query") || !rule.is_sound("path")) return;
        auto loader = origin->connections->loader(rule.settings.pattern, rule.source);
        if (!loader) return refuse(rule, loader.error().setting, loader.error().message);
        rule.settings.loader = std::move(*loader);
        rule.settings.is_json = rule.has("query") && (rule.source.all_rows || !rule.has("value"));
    }

    void settle_lists(RuleConfig& rule) {
        if (!rule.is_read_through()) return;
        for (const auto* const setting : {"warm", "exists"}) {
            if (!rule.has(setting)) continue;
            if (rule.settings.pattern.placeholders().empty()) {
                refuse(rule, setting,
                       R"(needs a key with a placeholder; a single key is kept loaded by ttl = "never" or watch)");
            } else if (rule.has("path") && (setting == std::string_view("exists") || !rule.warm.query.empty())) {
                refuse(rule, setting, "an HTTP origin takes no query");
            }
        }
        rule.settings.has_filter = rule.has("exists");
        if (rule.has("exists") && !rule.settings.is_fed && !misread_) {
            refuse(rule, "exists", "needs watch or a [feed] to hear of new rows, or it would refuse them");
        }
    }

    void check_options(const RuleConfig& rule) {
        const auto& options = rule.settings.options;
        const bool has_ttl = rule.is_read_through() && rule.has("ttl");
        if (const auto fault = find_fault(options, has_ttl, rule.settings.is_fed))
            refuse(rule, fault->setting, fault->message);
        if (has_ttl && options.ttl.shortest && rule.has("jitter")) {
            refuse(rule, "jitter", "ttl is a range, which is its own jitter: keep one of the two");
        }
        const auto max_age = rule.settings.http_max_age.value_or(0ms);
        if (max_age > 0ms && max_age < 1s)
            refuse(rule, "http_max_age", "must be 0 or at least 1s: HTTP counts in seconds");
        if (max_age > 0ms && options.strict) {
            refuse(rule, "http_max_age",
                   "lets other caches keep copies that Redis cannot confirm, which strict forbids");
        }
    }

    Config& config_;
    Faults& faults_;
    bool misread_;
};

}  // namespace

void settle(Config& config, const Environment& environment, Faults& faults) {
    Settler(config, faults).run(environment);
}

}  // namespace snowshed::cli
