#include "cli/settings/setting_table.hpp"

#include "cli/settings/feed_values.hpp"
#include "cli/settings/value_types.hpp"
#include "cli/settings/warm_values.hpp"

namespace snowshed::cli {
namespace {

using namespace types;

constexpr auto flags = std::to_array<std::string_view>({"false", "true"});
constexpr auto modes = std::to_array<std::string_view>({"protect", "observe"});
constexpr auto row_counts = std::to_array<std::string_view>({"one", "all"});
constexpr auto formats = std::to_array<std::string_view>({"keys", "canal", "debezium"});
constexpr auto priorities = std::to_array<std::string_view>({"low", "normal", "high"});

/// Keeps a value of the type in the member that the chain of members leads to.
template <class Part, class Type>
typename Setting<Part>::Binding stored(auto... members) {
    return {
        .read = [=](Part& part, const Value& value) -> Expected<void> {
            auto result = Type::read(value);
            if (!result) return fail(result.error());
            (part.*....*members) = std::move(*result);
            return {};
        },
        .show = [=](const Part& part) { return Type::show((part.*....*members)); },
    };
}

template <class Type>
auto top(auto... members) {
    return stored<Config, Type>(members...);
}

template <class Type>
auto budget(auto member) {
    return stored<OriginConfig, Type>(&OriginConfig::options, member);
}

template <class Type>
auto rule(auto... members) {
    return stored<RuleConfig, Type>(&RuleConfig::settings, members...);
}

template <class Type>
auto cache(auto member) {
    return rule<Type>(&RuleSettings::options, member);
}

template <class Type>
auto source(auto member) {
    return stored<RuleConfig, Type>(&RuleConfig::source, member);
}

auto url(auto binding) {
    binding.is_url = true;
    return binding;
}

auto compound(auto binding) {
    binding.is_compound = true;
    return binding;
}

/// Free text is shown with its variables unreplaced: any of them could hold a secret.
auto as_written(std::string_view name, Setting<RuleConfig>::Binding binding) {
    binding.show = [name](const RuleConfig& part) { return part.has(name) ? part.given.find(name)->second.text : ""; };
    return binding;
}

auto origin_url() {
    auto binding = url(stored<OriginConfig, Text>(&OriginConfig::url));
    binding.show = [](const OriginConfig& part) { return part.connections ? part.connections->safe_url() : ""; };
    return binding;
}

auto watch_url() {
    auto binding = url(stored<OriginConfig, Text>(&OriginConfig::watch_url));
    binding.show = [](const OriginConfig& part) {
        return origins::Url::parse(part.watch_url, {}).value_or(origins::Url{}).shown;
    };
    return binding;
}

constexpr std::string_view repeat_help =
    "When a changed row's keys are invalidated a second time, since a change can be announced before it is visible. "
    "Set it above the lag of the replica that is queried; `0` turns it off.";

}  // namespace

template <>
const std::vector<Setting<Config>>& settings_of() {
    static const std::vector<Setting<Config>> table{
        {"redis", url(top<Optional<RedisUrl>>(&Config::redis)),
         "`redis://USER:PASSWORD@HOST:PORT/DB`, `rediss://` for TLS, `redis+sentinel://HOST:PORT,…/NAME` or "
         "`redis+cluster://HOST:PORT,…`.",
         "none: memory only"},
        {"listen", top<Address>(&Config::listen),
         "Where Redis clients connect: `HOST:PORT` or `unix:PATH`. Beyond loopback it needs a password, Redis's or "
         "`password`."},
        {"admin", top<AddressOrOff>(&Config::admin),
         "The address of the dashboard, `/metrics` and the probes, or `off`. Beyond loopback it needs `token`."},
        {"http", top<AddressOrOff>(&Config::http),
         "The address of `/keys/KEY`, for read-through rules. Beyond loopback it needs `token`."},
        {"password", top<Secret>(&Config::password),
         "What clients of `listen` must give when Redis has no password. When the `redis` URL has one, they give "
         "that."},
        {"token", top<Secret>(&Config::token),
         "The bearer token of `http` and `admin`. An HTTP `DELETE` always needs it."},
        {"tls_cert", top<Path>(&Config::tls, &net::TlsFiles::certificate),
         "A PEM certificate chain. With it, `listen` speaks only TLS."},
        {"tls_key", top<Path>(&Config::tls, &net::TlsFiles::key), "The PEM private key of `tls_cert`."},
        {"tls_ca", top<Path>(&Config::tls, &net::TlsFiles::authority),
         "PEM authorities. With it, clients of `listen` must present a certificate that one of them signed."},
        {"state_dir", top<Path>(&Config::state_dir),
         "The folder of the invalidation log and the list of hottest keys, one for each daemon. It has to outlast "
         "restarts.",
         "a folder named after `listen`, in the first of `$STATE_DIRECTORY`, `/var/lib/snowshed` for root, "
         "`$XDG_STATE_HOME/snowshed` and `~/.local/state/snowshed`"},
        {"memory", top<Size>(&Config::memory), "The size of the memory tier, at least `1MiB`."},
        {"threads", top<Count<1, 256>>(&Config::threads), "Threads that serve clients.",
         "the cores that the process may use"},
        {"max_connections", top<Count<1>>(&Config::max_connections),
         "The most clients of `listen` and `http` together. The limit on open files may allow fewer. See "
         "[limits](limits.md)."},
        {"client_memory", top<Size>(&Config::client_memory),
         "What those clients' waiting requests and replies may take in all, besides `memory`. At least `1MiB`."},
        {"stall_timeout", top<Period>(&Config::patience, &proxy::Patience::stall),
         "How long a client of `listen` may take to sign in, or [stand still](limits.md#client-memory) with memory "
         "that others need."},
        {"idle_timeout", top<Period>(&Config::patience, &proxy::Patience::idle),
         "Closes a client of `listen` that has been idle for this long, unless it is subscribed or blocked. `0` never "
         "does."},
        {"nodes", top<Count<1, 100'000>>(&Config::nodes),
         "How many daemons share each origin's budget. Raised by itself when more are seen through Redis."},
    };
    return table;
}

template <>
const std::vector<Setting<OriginConfig>>& settings_of() {
    static const std::vector<Setting<OriginConfig>> table{
        {"url", origin_url(),
         "`mysql://USER:PASSWORD@HOST:PORT/DATABASE`, `postgres://`, `sqlite:PATH`, `http://` or `https://`.",
         "none: only a budget, for drop-in rules"},
        {"max_concurrency", budget<Count<1>>(&OriginOptions::max_concurrency),
         "The most queries that run at once, over all nodes."},
        {"max_rate", budget<Count<1>>(&OriginOptions::max_rate),
         "The most queries that start in a second, over all nodes. For drop-in rules, the most misses handed out.",
         "no limit"},
        {"timeout", budget<Period>(&OriginOptions::timeout),
         "A query that runs longer is cancelled, and counts against the origin's health."},
        {"watch_url", watch_url(),
         "Where `watch` reads the log: the primary, when `url` is a replica or a pooler, or an account that may "
         "replicate.",
         "`url`"},
        {"slot", stored<OriginConfig, Text>(&OriginConfig::slot),
         "PostgreSQL's replication slot and publication for `watch`. Fleets that do not share a Redis need one each.",
         "`snowshed_ORIGIN_DATABASE`, or `snowshed_ORIGIN` if the names are the same"},
        {"repeat_after", stored<OriginConfig, Period>(&OriginConfig::repeat_after), repeat_help},
    };
    return table;
}

template <>
const std::vector<Setting<RuleConfig>>& settings_of() {
    using enum Applies;
    static const std::vector<Setting<RuleConfig>> table{
        {"key", rule<Pattern>(&RuleSettings::pattern),
         "The rule's keys: `{name}` is text, `{name:int}` a canonical integer, `*` anything, and `{{` and `}}` are "
         "braces.",
         "required"},
        {"db", rule<Count<0, 65'535>>(&RuleSettings::db), "The Redis database of the keys. A Cluster has only 0.",
         "that of the `redis` URL"},
        {"origin", stored<RuleConfig, Text>(&RuleConfig::origin),
         "The `[origin.NAME]` that is queried, and whose budget is spent. A drop-in rule that names one answers "
         "`-TRYAGAIN` at `max_wait`; one that names none answers nil.",
         "required for read-through"},
        {"query",
         as_written("query", source<Text>(&origins::Source::query)),
         "SQL with the key's placeholders, which are always bound or escaped. `IN (:id)` loads keys in batches and "
         "must return a column `id`; `= :id` loads one key at a time.",
         {},
         read_through},
        {"path",
         as_written("path", source<Text>(&origins::Source::path)),
         "For an HTTP origin, in place of `query`: `/products/{id}`. 200 is the value, 404 and 410 are missing, and "
         "the rest is a failure.",
         {},
         read_through},
        {"value", source<Text>(&origins::Source::value), "The column whose bytes are the value.",
         "the row as a JSON object", read_through},
        {"rows",
         source<Choice<bool, row_counts>>(&origins::Source::all_rows),
         "`one`, or `all` for a JSON array of every row of the key.",
         {},
         read_through},
        {"ttl", cache<PeriodOrRange>(&CacheOptions::ttl),
         "How long a value is fresh: `30m`, which `jitter` shortens, a range to draw from, `30m..40m`, or `never`, "
         "which needs `refresh`, `watch` or a feed.",
         "required", read_through},
        {"refresh",
         cache<Period>(&CacheOptions::refresh),
         "With `ttl = \"never\"`: how often values are reloaded, in the background.",
         {},
         read_through},
        {"jitter", cache<Share>(&CacheOptions::jitter),
         "The largest share that is cut from a TTL at random, so that keys do not expire together. Not with a range. "
         "A drop-in rule leaves TTLs under 10 s alone."},
        {"stale_while_refresh",
         cache<Period>(&CacheOptions::stale_while_refresh),
         "How long past its TTL a value is answered at once while it is reloaded.",
         {},
         read_through},
        {"stale_if_error",
         cache<Period>(&CacheOptions::stale_if_error),
         "How long past its TTL a value is answered when its load fails, times out or is shed.",
         {},
         read_through},
        {"missing_ttl",
         cache<Period>(&CacheOptions::missing_ttl),
         "How long the absence of a row is remembered.",
         {},
         read_through},
        {"max_wait", cache<Optional<Period>>(&CacheOptions::max_wait), "The longest that a read waits.",
         "the origin's `timeout`; `500ms` for drop-in"},
        {"fallback", as_written("fallback", cache<Optional<types::Bytes>>(&CacheOptions::fallback)),
         "The answer when nothing else can be had. It is never stored."},
        {"priority", cache<Choice<Priority, priorities>>(&CacheOptions::priority),
         "`low`, `normal` or `high`. When the origin's budget is short, `low` is shed first."},
        {"strict", cache<Choice<bool, flags>>(&CacheOptions::strict),
         "Never answer from a copy that Redis has not confirmed in the last second."},
        {"watch", compound(stored<RuleConfig, Watches>(&RuleConfig::watches)),
         "The tables whose changes invalidate the keys: `\"products\"`, `{ table = \"prices\", id = \"product_id\" }` "
         "with a column for each placeholder of another name, or a list of these. See [feeds](feeds.md)."},
        {"warm",
         compound(stored<RuleConfig, WarmFrom>(&RuleConfig::warm)),
         "The ids to load before traffic comes, most valuable first: `{ query = \"SELECT id …\" }` or `{ file = "
         "\"ids.csv\" }`, "
         "each with an optional `limit`. See [warming](warming.md).",
         {},
         read_through},
        {"exists",
         as_written("exists", stored<RuleConfig, Text>(&RuleConfig::exists)),
         "A query for every id. Other ids are then missing without a query. It needs `watch` or a feed.",
         {},
         read_through},
        {"http_max_age", rule<Optional<Period>>(&RuleSettings::http_max_age),
         "How long nginx, a CDN or a browser may keep a value without asking again; never past the value's own TTL. "
         "An invalidation does not reach them.",
         "none: they must revalidate", read_through},
        {"mode",
         rule<Choice<bool, modes>>(&RuleSettings::observe),
         "`protect`, or `observe` to pass everything through unchanged and count what would have been saved.",
         {},
         drop_in},
    };
    return table;
}

template <>
const std::vector<Setting<FeedConfig>>& settings_of() {
    static const std::vector<Setting<FeedConfig>> table{
        {"stream", stored<FeedConfig, Text>(&FeedConfig::stream), "The key of a Redis Stream, in `redis`."},
        {"kafka", stored<FeedConfig, Text>(&FeedConfig::kafka), "In place of `stream`, Kafka brokers: `HOST:PORT,…`."},
        {"topic", compound(stored<FeedConfig, Texts>(&FeedConfig::topics)), "A Kafka topic, or a list of them.",
         "required for Kafka"},
        {"properties", compound(stored<FeedConfig, Properties>(&FeedConfig::properties)),
         "A table of librdkafka's properties, for TLS and SASL."},
        {"format", stored<FeedConfig, Choice<feeds::Format, formats>>(&FeedConfig::format),
         "`keys` for one key a message, or `canal` or `debezium` for their JSON, which each rule's `watch` turns "
         "into keys."},
        {"rules", compound(stored<FeedConfig, Texts>(&FeedConfig::rules)),
         "The rules that the feed keeps fresh, each by its `key`.", "required"},
        {"repeat_after", stored<FeedConfig, Period>(&FeedConfig::repeat_after), repeat_help},
    };
    return table;
}

}  // namespace snowshed::cli
