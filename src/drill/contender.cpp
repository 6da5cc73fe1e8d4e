#include "drill/contender.hpp"

#include "base/text.hpp"

namespace snowshed::drill {
namespace {

constexpr std::chrono::minutes ttl = 30min;
constexpr std::chrono::hours stale_window = 6h;
constexpr Duration redis_timeout = 200ms;
/// Longer than a drop-in rule's `max_wait`, or the application would give up on a parked read.
constexpr Duration daemon_timeout = 1s;

constexpr std::string_view daemon_settings = R"toml(redis = "{redis}"
listen = "127.0.0.1:{port}"
admin = "127.0.0.1:{admin}"
state_dir = "state"
memory = "{memory}KiB"
threads = 1
nodes = {nodes}
{tables}
)toml";

constexpr std::string_view read_through_tables = R"toml(
[origin.shop]
url = "{database}"
max_concurrency = {max_concurrency}
{max_rate}

[[rule]]
key = "{prefix}{{id:int}}"
origin = "shop"
query = "{query}"
value = "body"
ttl = "{ttl}m"
stale_while_refresh = "{stale}h"
stale_if_error = "{stale}h"
max_wait = "1s"
{filter}
)toml";

constexpr std::string_view filter_settings = "watch = 'products'\nexists = 'SELECT id FROM products'";

lab::Arguments serve(const std::filesystem::path& program, Stage stage, const Limits& limits,
                     const lab::Server& process, const std::string& tables) {
    using fmt::arg;
    const auto settings = fmt::format(daemon_settings, arg("redis", stage.redis.url()), arg("port", process.port()),
                                      arg("admin", lab::free_port()), arg("memory", limits.memory >> 10U),
                                      arg("nodes", limits.nodes), arg("tables", tables));
    return {program, "serve", "-c", process.folder().write("snowshed.toml", settings)};
}

void demand(const lab::Response& response) {
    if (response.is_error()) throw std::runtime_error("cannot expire the keys: " + response.text());
}

/// For keys that lie in Redis for so long after their TTL. Daemons hear of the change by themselves.
auto expiry_in_redis(Millis kept_for) {
    return [kept_for](Stage stage, const Fleet&, std::optional<std::uint32_t> id, Millis when) {
        demand(stage.redis.command(
            {"EVAL", "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('PEXPIREAT', key, ARGV[2]) end",
             "0", id ? key_of(*id) : std::string(key_prefix) + '*', std::to_string((when + kept_for).count())}));
    };
}

}  // namespace

std::vector<Contender> own_contenders(const std::filesystem::path& program) {
    const auto drop_in = [program](Stage stage, const Scenario& scenario, const lab::Server& process) {
        return serve(program, stage, scenario.limits, process, fmt::format("[[rule]]\nkey = '{}*'", key_prefix));
    };
    const auto read_through = [program](Stage stage, const Scenario& scenario, const lab::Server& process) {
        using fmt::arg;
        const auto& limits = scenario.limits;
        return serve(
            program, stage, limits, process,
            fmt::format(read_through_tables, arg("database", stage.database.url()),
                        arg("max_concurrency", limits.max_concurrency),
                        arg("max_rate", limits.max_rate > 0 ? fmt::format("max_rate = {}", limits.max_rate) : ""),
                        arg("prefix", key_prefix), arg("query", Database::query), arg("ttl", ttl.count()),
                        arg("stale", stale_window.count()),
                        arg("filter", scenario.traffic.absent_share > 0 ? filter_settings : "")));
    };
    return {{.name = "plain", .application = Habit::plain, .expire_at = expiry_in_redis(0ms)},
            {.name = "recipe", .application = Habit::recipe, .expire_at = expiry_in_redis(0ms)},
            {.name = "drop-in",
             .promises_freshness = true,
             .command = drop_in,
             .application = Habit::plain,
             .expire_at = expiry_in_redis(0ms)},
            {.name = "read-through",
             .limits_rate = true,
             .promises_freshness = true,
             .filters = true,
             .command = read_through,
             .expire_at = expiry_in_redis(stale_window)}};
}

Contender peer(const std::filesystem::path& program) {
    const auto command = [program](Stage stage, const Scenario& scenario, const lab::Server& process) {
        const auto& limits = scenario.limits;
        return lab::Arguments{program,
                              fmt::format("--port={}", process.port()),
                              fmt::format("--redis={}", stage.redis.url()),
                              fmt::format("--database={}", stage.database.url()),
                              fmt::format("--query={}", Database::query),
                              fmt::format("--connections={}", limits.max_concurrency / limits.nodes),
                              fmt::format("--memory={}", limits.memory),
                              fmt::format("--ttl={}", Millis(ttl).count()),
                              fmt::format("--stale={}", Millis(stale_window).count())};
    };
    const auto expire_at = [](Stage, const Fleet& fleet, std::optional<std::uint32_t> id, Millis when) {
        const auto time = std::to_string(when.count());
        for (const auto& node : fleet) {
            lab::RedisClient client(node.port());
            demand(id ? client.command({"PEXPIREAT", key_of(*id), time}) : client.command({"EXPIREALLAT", time}));
        }
    };
    return {.name = printable(program.stem().string()), .command = command, .expire_at = expire_at};
}

Node::Node(const Contender& contender, Stage stage, const Scenario& scenario) {
    if (contender.command) cache_.emplace(contender, stage, scenario);
    if (!contender.application) return;
    application_.emplace(ApplicationSettings{.habit = *contender.application,
                                             .redis_port = cache_ ? cache_->port() : stage.redis.port(),
                                             .redis_timeout = cache_ ? daemon_timeout : redis_timeout,
                                             .multiplexes = !cache_,
                                             .database_url = stage.database.url(),
                                             .connections = scenario.limits.max_concurrency / scenario.limits.nodes,
                                             .ttl = ttl,
                                             .stale_window = stale_window});
}

// A process can answer DBSIZE only once it has reached Redis.
bool Node::Cache::answers() {
    return lab::RedisClient::answers(port()) && !lab::RedisClient(port()).command({"DBSIZE"}).is_error();
}

}  // namespace snowshed::drill
