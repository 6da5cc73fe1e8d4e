#include "drill/contender.hpp"

#include "base/text.hpp"

namespace snowshed::drill {
namespace {

constexpr std::chrono::minutes ttl = 30min;
constexpr std::chrono::hours stale_window = 6h;

constexpr std::string_view read_through_settings = R"toml(redis = "{redis}"
listen = "127.0.0.1:{port}"
admin = "127.0.0.1:{admin}"
state_dir = "state"
memory = "{memory}KiB"
threads = 1
nodes = {nodes}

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
)toml";

void demand(const lab::Response& response) {
    if (response.is_error()) throw std::runtime_error("cannot expire the keys: " + response.text());
}

}  // namespace

Contender read_through(const std::filesystem::path& program) {
    const auto command = [program](Stage stage, const Limits& limits, const lab::Server& node) {
        using fmt::arg;
        const auto settings =
            fmt::format(read_through_settings, arg("redis", stage.redis.url()), arg("port", node.port()),
                        arg("admin", lab::free_port()), arg("memory", limits.memory >> 10U), arg("nodes", limits.nodes),
                        arg("database", stage.database.url()), arg("max_concurrency", limits.max_concurrency),
                        arg("max_rate", limits.max_rate > 0 ? fmt::format("max_rate = {}", limits.max_rate) : ""),
                        arg("prefix", key_prefix), arg("query", Database::query), arg("ttl", ttl.count()),
                        arg("stale", stale_window.count()));
        return lab::Arguments{program, "serve", "-c", node.folder().write("snowshed.toml", settings)};
    };
    // A key lies in Redis until its stale window has passed too, and the nodes hear of the change by themselves.
    const auto expire_all_at = [](Stage stage, const Fleet&, Millis when) {
        demand(stage.redis.command(
            {"EVAL", "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('PEXPIREAT', key, ARGV[2]) end",
             "0", std::string(key_prefix) + '*', std::to_string((when + stale_window).count())}));
    };
    return {.name = "Snowshed", .limits_rate = true, .command = command, .expire_all_at = expire_all_at};
}

Contender peer(const std::filesystem::path& program) {
    const auto command = [program](Stage stage, const Limits& limits, const lab::Server& node) {
        return lab::Arguments{program,
                              fmt::format("--port={}", node.port()),
                              fmt::format("--redis={}", stage.redis.url()),
                              fmt::format("--database={}", stage.database.url()),
                              fmt::format("--query={}", Database::query),
                              fmt::format("--connections={}", limits.max_concurrency / limits.nodes),
                              fmt::format("--memory={}", limits.memory),
                              fmt::format("--ttl={}", Millis(ttl).count()),
                              fmt::format("--stale={}", Millis(stale_window).count())};
    };
    const auto expire_all_at = [](Stage, const Fleet& fleet, Millis when) {
        for (const auto& node : fleet) {
            demand(lab::RedisClient(node.port()).command({"EXPIREALLAT", std::to_string(when.count())}));
        }
    };
    return {.name = printable(program.stem().string()), .command = command, .expire_all_at = expire_all_at};
}

// A node can answer DBSIZE only once it has reached Redis.
bool Node::answers() {
    return lab::RedisClient::answers(port()) && !lab::RedisClient(port()).command({"DBSIZE"}).is_error();
}

}  // namespace snowshed::drill
