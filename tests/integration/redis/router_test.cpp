#include "running_node.hpp"

namespace snowshed::redis {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

TEST(Router, KeepsDatabasesAndProtocolsApart) {
    const lab::RedisServer server({"--requirepass", "secret"});
    RunningNode node(server.url());
    EXPECT_EQ(node.send({"SET", "key", "one"}, {.db = 1}).get(), "+OK\r\n");
    EXPECT_EQ(node.send({"GET", "key"}).get(), "$-1\r\n");
    EXPECT_EQ(node.send({"GET", "key"}, {.protocol = resp::Protocol::resp3}).get(), "_\r\n");
    EXPECT_EQ(node.send({"GET", "key"}, {.db = 1, .protocol = resp::Protocol::resp3}).get(), "$3\r\none\r\n");
    EXPECT_THAT(node.send({"INCR", "key"}, {.db = 1}).get(), StartsWith("-ERR value is not an integer"));
}

TEST(Router, RunsNothingAfterAFailedHandshake) {
    const lab::RedisServer server;
    RunningNode node(server.url());
    EXPECT_THAT(node.send({"SET", "key", "x"}, {.db = 99}).get(), HasSubstr("refused database 99"));
    RunningNode stranger(fmt::format("redis://nobody:wrong@127.0.0.1:{}", server.port()));
    EXPECT_THAT(stranger.send({"SET", "key", "x"}).get(), HasSubstr("wrong password"));
    EXPECT_EQ(server.command({"DBSIZE"}).integer(), 0);
}

TEST(Router, SitsOutAStallThatBreaksTheContact) {
    lab::RedisServer server;
    RunningNode node(server.url());
    ASSERT_EQ(node.send({"INCR", "count"}).get(), ":1\r\n");
    server.freeze();
    auto before = node.send({"INCR", "count"});
    ASSERT_TRUE(node.hears("lost 1"));
    auto during = node.send({"INCR", "count"});
    server.thaw();
    EXPECT_EQ(before.get(), ":2\r\n");
    EXPECT_EQ(during.get(), ":3\r\n");
}

TEST(Router, TimesOutUnderSteadyTrafficThenFailsAtOnceThenRecovers) {
    lab::RedisServer server;
    RunningNode node(server.url(), "node", 500ms);
    ASSERT_EQ(node.send({"PING"}).get(), "+PONG\r\n");
    server.freeze();
    auto first = node.send({"INCR", "count"});
    ASSERT_TRUE(lab::eventually([&] {
        (void)node.send({"PING"});
        return first.wait_for(0s) == std::future_status::ready;
    }));
    EXPECT_THAT(first.get(), StartsWith("timeout"));
    // This is the tracker's timeout and not the router's, so the command has not waited.
    EXPECT_TRUE(lab::eventually([&] { return node.send({"PING"}).get().ends_with("no answer in 250 ms"); }));

    server.thaw();
    ASSERT_TRUE(node.hears("contact 2"));
    EXPECT_THAT(node.send({"INCR", "count"}).get(), testing::AnyOf(":1\r\n", ":2\r\n")) << "never sent twice";
}

TEST(Router, WaitsForALongPipelineThatIsMoving) {
    const lab::RedisServer server;
    RunningNode node(server.url(), "node", 600ms);
    std::vector<std::future<std::string>> replies;
    replies.reserve(8);
    for (int count = 0; count < 8; ++count) replies.push_back(node.send({"BLPOP", "empty", "0.1"}));
    for (auto& reply : replies) EXPECT_EQ(reply.get(), "*-1\r\n");

    const std::string big(std::size_t{32} << 20U, 'x');
    EXPECT_TRUE(node.send({"ECHO", big}).get() == resp::bulk(big));
}

}  // namespace
}  // namespace snowshed::redis
