// The command table, against what a real server says of its commands.
#include "resp/commands.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "base/random.hpp"
#include "lab/redis_server.hpp"
#include "resp/writer.hpp"

namespace snowshed::resp {
namespace {

using Words = std::vector<std::string_view>;

Words split(std::string_view line) {
    Words words;
    for (std::size_t at = 0; at <= line.size(); at += words.back().size() + 1) {
        words.push_back(line.substr(at, line.find(' ', at) - at));
    }
    return words;
}

std::multiset<std::string> our_keys(const Words& args) {
    Words keys;
    find_keys(find_command(args[0]), args, keys);
    return {keys.begin(), keys.end()};
}

bool lists(const lab::Response& list, std::string_view word) {
    return std::ranges::any_of(list.elements(), [&](const auto& each) { return each.text() == word; });
}

class Commands : public testing::Test {
protected:
    std::multiset<std::string> its_keys(Words args) {
        args.insert(args.begin(), {"COMMAND", "GETKEYS"});
        client.send(command(args));
        std::multiset<std::string> keys;
        for (const auto& key : client.receive().elements()) keys.insert(key.text());
        return keys;
    }

    lab::RedisServer server;
    lab::RedisClient client{server.port()};
    std::vector<lab::Response> described = client.command({"COMMAND"}).elements();
    bool before_7 = described.front().elements().size() < 10;
};

TEST_F(Commands, EveryCommandOfTheServerIsKnownWithItsFlagsAndKeys) {
    const std::set<std::string_view> also_write{"eval", "evalsha", "fcall", "pfcount", "debug", "xgroup"};
    const std::set<std::string_view> name_no_key{"spublish", "ssubscribe", "sunsubscribe", "clusterscan"};
    const std::set<std::string_view> only_in_6{"stralgo", "post", "host:"};
    ASSERT_GT(described.size(), 200);
    for (const auto& description : described) {
        const auto fields = description.elements();
        const auto name = fields[0].text();
        if (only_in_6.contains(name)) continue;
        SCOPED_TRACE(name);
        const auto& ours = find_command(name);
        ASSERT_FALSE(ours.has(Flag::unknown));
        EXPECT_EQ(ours.has(Flag::write), lists(fields[2], "write") || also_write.contains(ours.name));
        if (before_7) continue;  // it describes less, and some of that wrongly
        EXPECT_EQ(ours.has(Flag::blocking), lists(fields[2], "blocking") || name == "wait");
        const auto arity = fields[1].integer();
        EXPECT_TRUE(ours.arity == arity || (name.ends_with("rank") && ours.arity == -arity));
        if (lists(fields[2], "movablekeys") || fields[3].integer() == 0 || name_no_key.contains(name)) continue;
        auto args = split("name a b c d e f g h i j k");
        args[0] = name;
        args.resize(static_cast<std::size_t>(arity > 0 ? arity : 2 - arity));
        EXPECT_EQ(our_keys(args), its_keys(args));
        EXPECT_FALSE(our_keys(args).empty());
    }
}

TEST_F(Commands, MovableKeysAreFoundWhereTheServerFindsThem) {
    std::set<const Command*> tried;
    for (const auto* line : {
             "EVAL s 2 a b c",
             "EVAL s 0 a",
             "EVALSHA s 1 a b",
             "EVAL_RO s 1 a",
             "EVALSHA_RO s 1 a b",
             "FCALL f 2 a b c",
             "FCALL_RO f 1 a b",
             "SINTERCARD 2 a b LIMIT 1",
             "ZDIFF 2 a b WITHSCORES",
             "ZINTER 2 a b",
             "ZUNION 1 a",
             "ZINTERCARD 2 a b",
             "LMPOP 2 a b LEFT",
             "ZMPOP 1 a MIN",
             "BLMPOP 0 2 a b LEFT",
             "BZMPOP 0 1 a MIN COUNT 2",
             "ZDIFFSTORE d 2 a b",
             "ZINTERSTORE d 2 a b WEIGHTS 1 2",
             "ZUNIONSTORE d 1 a",
             "MSETEX 2 a 1 b 2 EX 9",
             "XREAD COUNT 1 BLOCK 0 streams a b 0 0",
             "XREADGROUP GROUP g c NOACK STREAMS a streams > >",
             "SORT a",
             "SORT a BY store GET store LIMIT 0 1 STORE d",
             "SORT a STORE d STORE e",
             "SORT_RO a BY b",
             "GEORADIUS a 1 2 3 km",
             "GEORADIUS a 1 2 3 km COUNT 1 STORE d",
             "GEORADIUSBYMEMBER a m 3 km STOREDIST d",
             "MIGRATE h 1 a 0 9 COPY",
             "MIGRATE h 1  0 9 AUTH p KEYS a b",
             "OBJECT ENCODING a",
             "OBJECT HELP",
             "MEMORY USAGE a SAMPLES 1",
             "MEMORY STATS",
             "XINFO STREAM a FULL",
             "XGROUP CREATE a g $",
         }) {
        const auto args = split(line);
        if (before_7 || client.command({"COMMAND", "INFO", args[0]}).elements()[0].is_nil()) continue;
        tried.insert(&find_command(args[0]));
        EXPECT_EQ(our_keys(args), its_keys(args)) << line;
    }
    for (const auto& description : described) {
        const auto fields = description.elements();
        if (before_7 || !lists(fields[2], "movablekeys")) continue;
        EXPECT_TRUE(tried.contains(&find_command(fields[0].text()))) << fields[0].text();
    }
}

TEST_F(Commands, MalformedCallsGiveOnlyTheirOwnArguments) {
    const auto words = split("0 1 2 -1 9223372036854775807 a  STORE STREAMS KEYS GROUP BY AUTH2 BLOCK USAGE");
    Random random(1);
    for (const auto& description : described) {
        const auto name = description.elements()[0].text();
        for (int round = 0; round < 200; ++round) {
            Words args{name};
            for (auto left = random() % 10; left > 0; --left) args.push_back(words[random() % words.size()]);
            Words keys;
            find_keys(find_command(name), args, keys);
            ASSERT_LT(keys.size(), args.size());
            for (const auto key : keys) ASSERT_NE(std::find(args.begin() + 1, args.end(), key), args.end());
        }
    }
}

TEST(Command, IsFoundInAnyCaseAndOnlyByItsWholeName) {
    EXPECT_EQ(find_command("gEt").name, "get");
    for (const auto* name : {"", "ge", "gett", "'et", "json.set"}) EXPECT_TRUE(find_command(name).has(Flag::unknown));
}

TEST(Command, AValueSpeltLikeAKeywordIsNotTakenForIt) {
    using testing::ElementsAre;
    EXPECT_THAT(our_keys(split("XREADGROUP GROUP streams streams STREAMS a >")), ElementsAre("a"));
    EXPECT_THAT(our_keys(split("MIGRATE h 1 a 0 9 AUTH2 keys keys COPY")), ElementsAre("a"));
    EXPECT_THAT(our_keys(split("GEORADIUSBYMEMBER a store 3 km")), ElementsAre("a"));
}

TEST(Command, AStreamReadBlocksOnlyWhenItSaysSo) {
    const auto waits = [](std::string_view line) { return blocks(find_command(split(line)[0]), split(line)); };
    for (const auto* line : {"BLPOP a 0", "WAIT 1 0", "XREAD COUNT 1 block 0 STREAMS a $"}) EXPECT_TRUE(waits(line));
    for (const auto* line : {"LPOP a", "XREAD STREAMS block 0", "XREADGROUP GROUP block block STREAMS a >"}) {
        EXPECT_FALSE(waits(line));
    }
}

}  // namespace
}  // namespace snowshed::resp
