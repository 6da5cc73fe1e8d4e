#include <gmock/gmock.h>

#include <cmath>

#include "base/text.hpp"
#include "core/rules/rule_set.hpp"
#include "support/origin.hpp"

namespace snowshed {
namespace {

using testing::HasSubstr;

/// The placeholders' values, each followed by "|"; or "no".
std::string split(std::string_view text, std::string_view key) {
    const auto pattern = KeyPattern::parse(text).value();
    std::vector<std::string_view> values(pattern.placeholders().size());
    if (!pattern.match(key, values)) return "no";
    std::string joined;
    for (const auto value : values) joined += fmt::format("{}|", value);
    return joined;
}

TEST(KeyPattern, SplitsKeys) {
    EXPECT_EQ(split("a:{x}:{y}", "a:1:2:3"), "1|2:3|");
    EXPECT_EQ(split("a:{x}:{y:int}", "a:1:2:3"), "1:2|3|");
    EXPECT_EQ(split("{{u}}:{x}", "{u}:7"), "7|");
    EXPECT_EQ(split("a:{x}", std::string("a:\0\r\n", 5)), std::string("\0\r\n|", 4));
    EXPECT_EQ(split("a:*", "a:"), "");
    EXPECT_EQ(split("a:{x}", "a:"), "no");
    EXPECT_EQ(split("a", "ab"), "no");
    EXPECT_EQ(split("*", std::string(KeyPattern::longest_key + 1, 'k')), "no");
}

TEST(KeyPattern, AnIntegerHasOneSpelling) {
    for (const std::string good : {"0", "-7", "9223372036854775807", "-9223372036854775808"}) {
        EXPECT_EQ(split("{id:int}", good), good + "|");
    }
    for (const auto* const bad : {"007", "+7", "-0", "7 ", " 7", "7abc", "7.0", "", "9223372036854775808"}) {
        EXPECT_EQ(split("{id:int}", bad), "no") << bad;
    }
}

TEST(KeyPattern, NamesWhatIsWrongWithABadPattern) {
    const std::map<std::string, std::string> causes{{"", "empty"},
                                                    {"a:{x", "no partner"},
                                                    {"a}", "no partner"},
                                                    {"{x}{y}", "touch"},
                                                    {"{x}*", "touch"},
                                                    {"{x:float}", "unknown type"},
                                                    {"{x}:{x}", "twice"},
                                                    {"{a b}", "not a placeholder"},
                                                    {"{}:{}:{}:{}:{}:{}:{}:{}:{}", "at most 8"}};
    for (const auto& [text, cause] : causes) {
        const auto pattern = KeyPattern::parse(text);
        ASSERT_FALSE(pattern) << text;
        EXPECT_THAT(pattern.error().message, HasSubstr(cause));
    }
}

/// Tries every split, shortest first. `t` is text, `i` an integer and `*` anything.
std::optional<std::string> split_slowly(std::string_view shape, std::string_view key) {
    if (shape.empty()) return key.empty() ? std::optional<std::string>("") : std::nullopt;
    const char kind = shape.front();
    if (kind != 't' && kind != 'i' && kind != '*') {
        return key.starts_with(kind) ? split_slowly(shape.substr(1), key.substr(1)) : std::nullopt;
    }
    for (std::size_t size = kind == '*' ? 0 : 1; size <= key.size(); ++size) {
        if (kind == 'i' && !parse_integer(key.substr(0, size))) continue;
        const auto rest = split_slowly(shape.substr(1), key.substr(size));
        if (rest) return kind == '*' ? *rest : fmt::format("{}|{}", key.substr(0, size), *rest);
    }
    return std::nullopt;
}

TEST(KeyPattern, AgreesWithTryingEverySplit) {
    sim::Timeline dice;
    const auto letters = [&](std::size_t count) {
        std::string text;
        while (text.size() < count) text += dice.one_of({':', ':', '1', '0', '-'});
        return text;
    };
    auto matches = 0;
    for (auto round = 0; round < 20'000; ++round) {
        auto shape = letters(dice.below(2));
        auto text = shape;
        for (auto gaps = dice.below(4); gaps > 0; --gaps) {
            const auto kind = dice.one_of({'t', 'i', '*'});
            const auto literal = letters(dice.below(2) + (gaps > 1 ? 1 : 0));
            shape += kind + literal;
            text += (kind == '*' ? "*" : kind == 't' ? "{}" : "{:int}") + literal;
        }
        if (text.empty()) continue;
        const auto key = letters(dice.below(10));
        const auto expected = split_slowly(shape, key);
        ASSERT_EQ(split(text, key), expected.value_or("no")) << text << " on " << key;
        matches += expected ? 1 : 0;
    }
    EXPECT_GT(matches, 1000);
}

TEST(KeyPattern, AKeyMadeToBacktrackIsRefusedInLinearTime) {
    EXPECT_EQ(split("*:*:*:*:*:*:*:*:{id:int}", std::string(60'000, ':')), "no");
    EXPECT_EQ(split("*1{:int}1{:int}1{:int}1{:int}1{:int}1{:int}1{:int}1{:int}x", std::string(2000, '1')), "no");
}

TEST(RuleSet, TheFirstMatchInTheDatabaseWinsAndSnowshedsOwnKeysMatchNone) {
    RuleSet rules;
    const auto& first = rules.make({.pattern = *KeyPattern::parse("a:{id:int}")}, {});
    const auto& wide = rules.make({.pattern = *KeyPattern::parse("*")}, {});
    rules.append(first);
    rules.append(wide);
    EXPECT_EQ(rules.find({0, "a:1"}), &first);
    EXPECT_EQ(rules.find({0, "a:01"}), &wide);
    EXPECT_EQ(rules.find({0, ""}), &wide);
    EXPECT_EQ(rules.find({1, "a:1"}), nullptr);
    EXPECT_EQ(rules.find({0, "snowshed:{x}:a:1"}), nullptr);
}

TEST(RuleSet, RulesThatShareAPrefixAreToldApartByEndingsOfAnyLength) {
    RuleSet rules;
    const std::vector<std::string> endings{":profile", "/profile", ":\xff\x80", "s", ""};
    for (const auto& ending : endings) rules.append(rules.make({.pattern = *KeyPattern::parse("user:*" + ending)}, {}));
    rules.append(rules.make({.pattern = *KeyPattern::parse("up")}, {}));
    for (std::size_t i = 0; i < endings.size(); ++i) EXPECT_EQ(rules.find({0, "user:7" + endings[i]}), rules.all()[i]);
    EXPECT_EQ(rules.find({0, "up"}), rules.all().back());
    EXPECT_EQ(rules.find({0, "p"}), nullptr);
}

class Ttls : public testing::Test {
protected:
    static constexpr double almost_one = 1 - 0x1p-53;

    Rule read_through(const CacheOptions& options) { return {{.options = options, .loader = origin.loader(1)}, 0, {}}; }

    sim::Timeline time;
    sim::SimulatedOrigin origin{time};
};

TEST_F(Ttls, JitterOnlyShortensAndARangeIsDrawnFromEndToEnd) {
    const auto jittered = read_through({.ttl = 30min});
    EXPECT_EQ(jittered.draw_ttl(0), 30min);
    EXPECT_LE(jittered.draw_ttl(almost_one) - 27min, 1ms);
    EXPECT_GE(jittered.draw_ttl(almost_one), 27min);
    const auto ranged = read_through({.ttl = {30min, 40min}});
    EXPECT_EQ(ranged.draw_ttl(0), 40min);
    EXPECT_EQ(ranged.draw_ttl(0.5), 35min);
    EXPECT_GT(read_through({.ttl = 1ms}).draw_ttl(almost_one), 0ms);
}

TEST_F(Ttls, AWrittenTtlIsCappedByTheRuleAndGetsTheWindow) {
    const auto rule = read_through({.ttl = 1min, .stale_while_refresh = 5s, .stale_if_error = 1h});
    EXPECT_EQ(rule.shape_ttl(24h, 0), 1min + 1h);
    EXPECT_EQ(rule.shape_ttl(20s, 0.5), 19s + 1h);
    const Rule drop_in({}, 0, {});
    EXPECT_EQ(drop_in.shape_ttl(24h, 0), 24h);
    EXPECT_EQ(drop_in.shape_ttl(9s, almost_one), 9s);
}

TEST(Settings, ABadOneIsNamed) {
    const auto named = [](const CacheOptions& options) {
        return find_fault(options, true).value_or(SettingFault{}).setting;
    };
    EXPECT_EQ(named({.ttl = 1s}), "");
    EXPECT_EQ(named({}), "ttl");
    EXPECT_EQ(named({.ttl = {2s, 1s}}), "ttl");
    EXPECT_EQ(named({.ttl = std::chrono::years(51)}), "ttl");
    EXPECT_EQ(named({.ttl = 1s, .jitter = 1}), "jitter");
    EXPECT_EQ(named({.ttl = 1s, .jitter = std::nan("")}), "jitter");
    EXPECT_EQ(named({.ttl = 1s, .stale_if_error = -1s}), "stale_if_error");
    EXPECT_EQ(named({.ttl = 1s, .max_wait = 0s}), "max_wait");
    EXPECT_EQ(find_fault(OriginOptions{.max_concurrency = 0})->setting, "max_concurrency");
}

}  // namespace
}  // namespace snowshed
