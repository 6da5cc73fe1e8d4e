#include "cli/settings/config.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "cli/daemon/lineage.hpp"
#include "cli/settings/reference.hpp"

namespace snowshed::cli {
namespace {

using testing::HasSubstr;
using testing::Not;

const Environment environment{
    .variables = {{"HOME", "/home/app"}, {"SECRET", "hunter2@/:#?&% x"}, {"HOST", "cache:7000"}, {"EMPTY", ""}},
    .cores = 6};

const std::string redis = "redis = 'redis://127.0.0.1:6379'\n";
const std::string drop_in = redis + "[[rule]]\nkey = 'page:*'\n";
const std::string origin = "[origin.shop]\nurl = 'sqlite:shop.db'\n";
const std::string rule = "[[rule]]\nkey = 'p:{id:int}'\norigin = 'shop'\nquery = 'SELECT 1 FROM p WHERE id = :id'\n";
const std::string read_through = origin + rule + "ttl = '30m'\n";

std::string faults_of(const std::string& text) {
    const auto config = parse_config(text, "/etc/app/s.toml", environment);
    std::string lines;
    for (const auto& fault : config ? Faults{} : config.error()) lines += to_string(fault, "s.toml") + "\n";
    return lines;
}

Config config_of(const std::string& text, const Environment& surroundings = environment) {
    auto config = parse_config(text, "/etc/app/s.toml", surroundings);
    if (!config) throw std::runtime_error(faults_of(text));
    return std::move(*config);
}

TEST(Config, ThreeLinesAreADropIn) {
    const auto config = config_of(drop_in);
    EXPECT_EQ(config.listen.to_string(), "127.0.0.1:6380");
    EXPECT_EQ(config.admin->to_string(), "127.0.0.1:9380");
    EXPECT_FALSE(config.http);
    EXPECT_EQ(config.memory, 256U << 20U);
    EXPECT_EQ(config.threads, 6U);
    ASSERT_EQ(config.rules.size(), 1U);
    EXPECT_EQ(config.rules[0].settings.loader, nullptr);
    EXPECT_TRUE(config.warnings.empty());
}

TEST(Config, EverySettingReachesItsPlace) {
    const auto config = config_of(R"toml(
        redis = "redis://127.0.0.1:7000/3"
        listen = "unix:run/s.sock"
        admin = "off"
        http = "[::1]:8380"
        state_dir = "../state"
        memory = "1.5GiB"
        threads = "${THREADS:-3}"
        nodes = 4
        password = "p"
        token = "t"
        tls_cert = "c.pem"
        tls_key = "/k.pem"
        tls_ca = "ca.pem"
        [origin.budget]
        [origin.shop]
        url = "sqlite:shop.db"
        max_concurrency = 32
        max_rate = 5_000
        timeout = "3s"
        [[rule]]
        key = "p:{id:int}"
        origin = "shop"
        query = "SELECT id FROM p WHERE id IN (:id)"
        rows = "all"
        ttl = "30m..40m"
        stale_while_refresh = "1m"
        stale_if_error = "2h"
        missing_ttl = 0
        max_wait = "1s"
        fallback = ""
        priority = "high"
        http_max_age = "1m"
        [[rule]]
        key = "page:*"
        db = 1
        origin = "budget"
        mode = "observe"
        jitter = "25%"
        strict = true
    )toml");
    EXPECT_EQ(config.listen.path, "/etc/app/run/s.sock");
    EXPECT_FALSE(config.admin);
    EXPECT_EQ(config.http->host, "::1");
    EXPECT_EQ(config.state_dir, "/etc/state");
    EXPECT_EQ(config.memory, 1536U << 20U);
    EXPECT_EQ(std::pair(config.threads, config.nodes), std::pair(3U, 4U));
    EXPECT_EQ(config.password + config.token, "pt");
    EXPECT_EQ(config.tls.certificate + config.tls.key + config.tls.authority, "/etc/app/c.pem/k.pem/etc/app/ca.pem");

    const auto& first = config.rules.at(0);
    const auto budget = config.origin_options(first);
    EXPECT_EQ(std::tuple(budget.max_concurrency, budget.max_rate, budget.timeout), std::tuple(32U, 5000U, 3000ms));
    EXPECT_TRUE(first.source.all_rows);
    EXPECT_NE(first.settings.loader, nullptr);
    EXPECT_EQ(first.settings.db, 3U);
    EXPECT_EQ(first.settings.http_max_age, 1min);
    const auto& options = first.settings.options;
    EXPECT_EQ(std::pair(*options.ttl.shortest, options.ttl.longest), (std::pair<Millis, Millis>(30min, 40min)));
    EXPECT_EQ(options.stale_while_refresh, 1min);
    EXPECT_EQ(options.stale_if_error, 2h);
    EXPECT_EQ(options.missing_ttl, 0s);
    EXPECT_EQ(options.max_wait, 1s);
    EXPECT_EQ(options.fallback, "");
    EXPECT_EQ(options.priority, Priority::high);

    const auto& second = config.rules.at(1).settings;
    EXPECT_EQ(config.origins.at(*second.origin).name, "budget");
    EXPECT_EQ(std::tuple(second.db, second.observe, second.options.jitter, second.options.strict),
              std::tuple(1U, true, 0.25, true));
}

TEST(Config, EachMistakeIsOneFaultThatNamesItsLineAndSetting) {
    for (const auto& [text, expected] : std::initializer_list<std::pair<std::string, std::string>>{
             {"", "s.toml: there is nothing to serve"},
             {redis + "lisen = 'x:1'", ":2: lisen: unknown setting; did you mean listen?"},
             {redis + "Max-Memory = '1G'", "did you mean memory?"},
             {redis + "[[rules]]\nkey = 'a'", ":2: rules: unknown setting; did you mean rule?"},
             {redis + "[rule]\nkey = 'a'", ":2: rule: begin each rule with [[rule]]"},
             {redis + "[origin]\nurl = 'a'", ":2: origin: each origin needs a name"},
             {drop_in + "memory = '1G'", ":4: memory: belongs at the top"},
             {drop_in + "max_rate = 5", ":4: max_rate: belongs under [origin.NAME]"},
             {read_through + "exists = 'SELECT 1'", ":8: exists: needs watch or a [feed]"},
             {read_through + "warm = { limit = 5 }", ":8: warm: needs a query or a file"},
             {read_through + "warm = { fiel = 'ids' }", ":8: warm: fiel is unknown; did you mean file?"},
             {read_through + "refresh = '1m'", ":8: refresh: needs ttl = \"never\""},
             {origin + rule + "tll = '1m'", ":7: tll: unknown setting; did you mean ttl?"},
             {origin + rule, ":3: ttl: a rule with a query or a path needs one"},
             {origin + rule + "ttl = 300", ":7: ttl: \"300\" has no unit"},
             {origin + rule + "ttl = 30m", ":7: ttl: not valid TOML"},
             {origin + rule + "ttl = 'never'", ":7: ttl: \"never\" needs refresh, watch or a feed"},
             {origin + rule + "ttl = '2m..1m'", ":7: ttl: a range goes from the shorter"},
             {origin + rule + "ttl = ['1m', '2m']", ":7: ttl: takes one value"},
             {origin + rule + "ttl = '1m..2m'\njitter = '5%'", ":8: jitter: ttl is a range"},
             {read_through + "jitter = '100%'", ":8: jitter: must be from 0%"},
             {read_through + "priority = 'hihg'", "did you mean high?"},
             {read_through + "mode = 'observe'", ":8: mode: is only for a drop-in rule"},
             {read_through + "strict = true\nhttp_max_age = '1m'", ":9: http_max_age: lets other caches"},
             {read_through + "fallback = 0", ":8: fallback: must be in quotes"},
             {"[origin.shop]\n" + rule + "ttl = '1m'", ":4: origin: [origin.shop] has no url"},
             {"[origin.shops]\n" + rule + "ttl = '1m'", ":4: origin: there is no [origin.shop]; did you mean shops?"},
             {"[origin.shop]\nurl = 'oracle://x'\n" + rule + "ttl = '1m'", ":2: url: "},
             {origin + "max_rate = 0", ":3: max_rate: \"0\" is not a whole number from 1"},
             {redis + origin + "timeout = 0", ":4: timeout: must be at least 1ms"},
             {drop_in + "ttl = '5m'", ":4: ttl: is only for a read-through rule"},
             {drop_in + "[[rule]]\nkey = 'page:{id}'", ":5: key: can never match"},
             {redis + "[[rule]]\ndb = 1", ":2: key: every rule needs one"},
             {redis + "[[rule]]\nkey = 'snowshed:*'", ":3: key: keys that begin with snowshed:"},
             {"[[rule]]\nkey = 'a*'\nmode = 'observe'", ":3: mode: observing needs redis"},
             {"redis = 'redis+cluster://a:1'\n[[rule]]\nkey = 'a*'\ndb = 2", ":4: db: a Cluster has only database 0"},
             {"redis = 'redis://localhost:6380'", ":1: redis: localhost:6380 is both"},
             {"redis = '${NOWHERE}'", ":1: redis: the environment variable NOWHERE is not set"},
             {"redis = 'redis://:a@cache'\npassword = 'b'", ":2: password: differs"},
             {redis + "password = '${EMPTY}'", ":2: password: is empty"},
             {redis + "listen = '0.0.0.0:6380'", ":2: listen: is beyond loopback"},
             {redis + "listen = '[::]:6380'", ":2: listen: is beyond loopback"},
             {redis + "listen = 6380", ":2: listen: \"6380\" is neither HOST:PORT"},
             {redis + "admin = '0.0.0.0:9380'\npassword = 'p'", ":2: admin: is beyond loopback"},
             {redis + "http = 'cache.example:80'", ":2: http: is beyond loopback"},
             {redis + "http = 'localhost:9380'", ":2: http: localhost:9380 is taken by admin"},
             {redis + "token = \"abc\\n\"", ":2: token: travels in an HTTP header"},
             {redis + "tls_cert = 'c.pem'", "tls_key: must be set with tls_cert"},
             {redis + "tls_ca = 'c.pem'", ":2: tls_ca: needs tls_cert"},
             {redis + "memory = '1kb'", ":2: memory: must be at least 1MiB"},
             {redis + "threads = 1.5", ":2: threads: \"1.5\" is not a whole number"},
             {redis + "\"\\u001b[2J\" = 1", ":2: \\x1b[2J: unknown setting"},
         }) {
        const auto faults = faults_of(text);
        EXPECT_THAT(faults, HasSubstr(expected)) << text;
        EXPECT_EQ(std::ranges::count(faults, '\n'), 1) << faults;
    }
}

TEST(Config, ReportsEveryFaultAtOnceInOrder) {
    EXPECT_THAT(faults_of("listen = '0.0.0.0:1'\nthread = 2\n" + drop_in + "ttl = '1m'\nmax_wait = 'soon'"),
                testing::MatchesRegex("s.toml:1: listen.*s.toml:2: thread.*s.toml:6: ttl.*s.toml:7: max_wait.*"));
}

TEST(Config, APasswordOfEitherKindOpensTheWayBeyondLoopback) {
    EXPECT_EQ(faults_of("listen = '0.0.0.0:1'\npassword = 'p'\n" + redis), "");
    EXPECT_EQ(faults_of("listen = '0.0.0.0:1'\nredis = 'redis://:p@cache'"), "");
    EXPECT_EQ(faults_of("admin = '0.0.0.0:1'\ntoken = 't'\n" + redis), "");
}

TEST(Config, ARuleIsShadowedOnlyIfNoKeyCanReachIt) {
    const auto shadowed = [](const std::string& first, const std::string& second, const std::string& more = "") {
        return !faults_of(redis + "[[rule]]\nkey = '" + first + "'\n[[rule]]\nkey = '" + second + "'\n" + more).empty();
    };
    EXPECT_TRUE(shadowed("a:*", "a:*"));
    EXPECT_TRUE(shadowed("*", "a"));
    EXPECT_TRUE(shadowed("a:{x}", "a:{id:int}"));
    EXPECT_TRUE(shadowed("a:{x}", "a:{y}:b"));
    EXPECT_TRUE(shadowed("a:{x:int}", "a:7"));
    EXPECT_FALSE(shadowed("a:*", "a:*", "db = 1"));
    EXPECT_FALSE(shadowed("a:{id:int}", "a:{x}"));
    EXPECT_FALSE(shadowed("a:{x}", "a:*"));
    EXPECT_FALSE(shadowed("a:7", "a:{x:int}"));
    EXPECT_FALSE(shadowed("a:{x}:b", "a:{y}"));
}

TEST(Config, WarnsOfARuleWithNoPrefix) {
    EXPECT_THAT(config_of(redis + "[[rule]]\nkey = '*'").warnings.at(0).message, HasSubstr("sessions"));
    EXPECT_TRUE(config_of(redis + "[[rule]]\nkey = '*'\nmode = 'observe'").warnings.empty());
}

TEST(Config, VariablesHoldPasswordsAsTheyAre) {
    const auto url = *config_of("redis = 'redis://app:${SECRET}@${HOST}/2'").redis;
    EXPECT_EQ(url.password, environment.variables.at("SECRET"));
    EXPECT_EQ(url.seeds.at(0).to_string(), "cache:7000");
    EXPECT_EQ(*environment.expand_url("${URL:-x://a:b@c/d?e=f}"), "x://a:b@c/d?e=f");
    EXPECT_EQ(*environment.expand_url("x://${HOST}/${A:-a/b}?k=${B:-a&b}&${C:-c=d}"), "x://cache:7000/a/b?k=a%26b&c=d");
    EXPECT_EQ(*environment.expand("$1 $$ $${HOST} ${EMPTY:-none}"), "$1 $$ ${HOST} none");
    for (const auto* text : {"${", "${}", "${HOST", "${A B}"}) EXPECT_FALSE(environment.expand(text)) << text;
}

TEST(Config, SecretsAreNeverPrinted) {
    for (const auto* text :
         {"password = hunter2", "password = thunter2", "password = 2hunter2", "password = 'hunter2",
          "pasword = 'hunter2'", "password = 'a' hunter2", "password = 99999999999999999999992", "token = 'hunter2 x'",
          "hunter2", "redis = 'redis://:hunter2@'", "redis = 'redis://:hunter2/x@cache'", "redis = 'redis://:hunter2'",
          "redis = 'redos://:hunter2@cache'", "listen = 'redis://:hunter2@cache'",
          "origin.a.url = 'mysql://a:hunter2@b:c'", "origin.a.url = 'a:hunter2@tcp(b)/c'",
          "redis = 'redis://:hunter2@cache'\npassword = 'hunter22'"}) {
        EXPECT_THAT(faults_of(text),
                    testing::AllOf(HasSubstr("s.toml:"), Not(HasSubstr("hunt")), Not(HasSubstr("999"))));
    }
    const auto config = config_of(R"toml(
        redis = "redis://:${SECRET}@cache"
        password = "${SECRET}"
        token = "hunter2"
        origin.api.url = "https://app:${SECRET}@api.example"
        rule = [{key = "p:{id}", origin = "api", path = "/p/{id}?key=${KEY:-hu}${KEY:-nter2}", ttl = "1m"}]
    )toml");
    EXPECT_THAT(
        settings_in_force(config) + settings_in_force(config.origins[0]) + settings_in_force(config, config.rules[0]),
        testing::AllOf(HasSubstr("api.example"), HasSubstr("/p/{id}"), Not(HasSubstr("hunter"))));
}

TEST(Config, EachListenAddressHasItsOwnStateFolder) {
    EXPECT_EQ(config_of(redis).state_dir, "/home/app/.local/state/snowshed/127.0.0.1-6380");
    EXPECT_EQ(config_of(redis, {.is_root = true}).state_dir, "/var/lib/snowshed/127.0.0.1-6380");
    EXPECT_EQ(config_of(redis, {.variables = {{"XDG_STATE_HOME", "/x"}}}).state_dir, "/x/snowshed/127.0.0.1-6380");
    EXPECT_EQ(config_of(redis + "listen = 'unix:/a/b'", {.variables = {{"STATE_DIRECTORY", "/s:/t"}}, .is_root = true})
                  .state_dir,
              "/s/unix-%2Fa%2Fb");
    EXPECT_FALSE(parse_config(redis, "s.toml", {}));
}

TEST(Config, ReadsFilesSavedOnWindows) {
    EXPECT_EQ(faults_of("\xef\xbb\xbfredis = 'redis://cache'\r\n[[rule]]\r\nkey = 'a:*'\r\n"), "");
    EXPECT_THAT(faults_of(std::string("\xff\xfer\0e\0d\0", 8)), HasSubstr("save the file as UTF-8"));
}

TEST(Lineage, ReadsBackWithoutSecretsAndTrustsNothingThatItCannotRead) {
    const auto config =
        config_of(drop_in + "[origin.api]\nurl = 'https://app:${SECRET}@api.test/?key=hunter3'\n" +
                  "[[rule]]\nkey = \"a 1\\n:{id}\"\norigin = 'api'\npath = '/hunter4/{id}'\nttl = '1m'\n");
    auto lineage = Lineage::parse("");
    EXPECT_TRUE(lineage.move_on(config).empty());
    const auto text = lineage.to_string();
    EXPECT_THAT(text, Not(HasSubstr("hunter")));
    EXPECT_TRUE(Lineage::parse(text).move_on(config).empty());
    const std::vector<Key> whole_rule{{0, "a 1\n:"}};
    EXPECT_EQ(Lineage::parse("2" + text.substr(1)).move_on(config), whole_rule);
    for (std::size_t size = 1; size < text.size(); ++size)
        EXPECT_EQ(Lineage::parse(text.substr(0, size)).move_on(config), whole_rule) << size;
}

TEST(Reference, ThePageIsUpToDate) {
    std::ostringstream page;
    page << std::ifstream(SNOWSHED_SOURCE_DIR "/docs/settings.md").rdbuf();
    EXPECT_EQ(page.str(), reference_page()) << "run: build/release/snowshed settings > docs/settings.md";
}

}  // namespace
}  // namespace snowshed::cli
