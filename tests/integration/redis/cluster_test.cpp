#include <deque>

#include "redis/probe.hpp"
#include "resp/slots.hpp"
#include "running_node.hpp"

namespace snowshed::redis {
namespace {

using testing::Contains;
using testing::Not;

const std::string key = "page:{b}";
const std::string slot = std::to_string(resp::slot_of(key));

/// Three primaries. The first has the key's slot and its neighbour, the second all the rest, the third none.
class ClusterTest : public testing::Test {
protected:
    static void SetUpTestSuite() {
        for (int count = 1; count <= 3; ++count) {
            nodes.emplace_back(lab::Arguments{"--cluster-enabled", "yes"})
                .command({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(count)});
        }
        nodes[0].command({"CLUSTER", "ADDSLOTS", slot, std::to_string(resp::slot_of(key) + 1)});
        std::vector<std::string> words{"CLUSTER", "ADDSLOTS"};
        for (int each = 0; each < resp::slot_count; ++each) {
            if (each / 2 != resp::slot_of(key) / 2) words.push_back(std::to_string(each));
        }
        lab::RedisClient client(nodes[1].port());
        client.send(resp::command(std::vector<std::string_view>(words.begin(), words.end())));
        ASSERT_EQ(client.receive().text(), "OK");
        for (const auto& node : nodes) {
            for (const auto& other : nodes) node.command({"CLUSTER", "MEET", "127.0.0.1", port(other)});
        }
        ASSERT_TRUE(lab::eventually([] {
            return std::ranges::all_of(nodes, [](const lab::RedisServer& node) {
                return node.command({"CLUSTER", "INFO"}).text().starts_with("cluster_state:ok") &&
                       node.command({"CLUSTER", "NODES"}).text().find("handshake") == std::string::npos;
            });
        }));
    }

    static void TearDownTestSuite() { nodes.clear(); }

    static std::string port(const lab::RedisServer& node) { return std::to_string(node.port()); }
    static std::string id(const lab::RedisServer& node) { return node.command({"CLUSTER", "MYID"}).text(); }
    static std::string url() { return "redis+cluster://127.0.0.1:" + port(nodes[1]); }

    static void move_key(const lab::RedisServer& from, const lab::RedisServer& to) {
        ASSERT_EQ(to.command({"CLUSTER", "SETSLOT", slot, "IMPORTING", id(from)}).text(), "OK");
        ASSERT_EQ(from.command({"CLUSTER", "SETSLOT", slot, "MIGRATING", id(to)}).text(), "OK");
        ASSERT_EQ(from.command({"MIGRATE", "127.0.0.1", port(to), key, "0", "10000"}).text(), "OK");
    }

    static void hand_over_slot(const lab::RedisServer& to) {
        to.command({"CLUSTER", "SETSLOT", slot, "NODE", id(to)});
        for (const auto& node : nodes) node.command({"CLUSTER", "SETSLOT", slot, "NODE", id(to)});
    }

    static inline std::deque<lab::RedisServer> nodes;
};

TEST_F(ClusterTest, IsDescribedByTheProbe) {
    EXPECT_THAT(probe(Url::parse(url()).value()).value(), testing::EndsWith("a Cluster of 2 shards"));
}

TEST_F(ClusterTest, AKeysCommandsKeepTheirOrderWhileItsSlotMoves) {
    RunningNode node(url());
    ASSERT_EQ(node.send({"SET", key, "0"}, {.key = key}).get(), "+OK\r\n");
    auto moving = std::async(std::launch::async, [] {
        for (std::size_t move = 0; move < 10; ++move) {
            move_key(nodes[move % 2], nodes[1 - move % 2]);
            hand_over_slot(nodes[1 - move % 2]);
        }
    });
    std::deque<std::future<std::string>> replies;
    for (int expected = 1; moving.wait_for(0s) != std::future_status::ready; ++expected) {
        while (replies.size() < 50) replies.push_back(node.send({"INCR", key}, {.key = key}));
        ASSERT_EQ(replies.front().get(), resp::integer(expected));
        replies.pop_front();
    }
    const auto errors =
        nodes[0].command({"INFO", "errorstats"}).text() + nodes[1].command({"INFO", "errorstats"}).text();
    EXPECT_THAT(errors, testing::AllOf(testing::HasSubstr("_MOVED"), testing::HasSubstr("_ASK")));
}

TEST_F(ClusterTest, AContactEndsWhenItsKeysGoElsewhere) {
    RunningNode node(url());
    ASSERT_EQ(node.send({"SET", key, "x"}, {.key = key}).get(), "+OK\r\n");
    const auto contact_with = [&](const lab::RedisServer& primary) {
        ContactId latest = 0;
        for (const auto& contact : node.heard().contacts) {
            if (contact.shard == "127.0.0.1:" + port(primary)) latest = contact.id;
        }
        return latest;
    };
    const auto ending = [&](const lab::RedisServer& primary) { return fmt::format("ended {}", contact_with(primary)); };
    const auto bystander_ends = ending(nodes[1]);

    // A node with no slot is in no map, so it is not tracked.
    const auto first_ends = ending(nodes[0]);
    move_key(nodes[0], nodes[2]);
    EXPECT_EQ(node.send({"GET", key}, {.key = key}).get(), "$1\r\nx\r\n");
    EXPECT_TRUE(node.hears(first_ends));

    const auto second_ends = ending(nodes[0]);
    hand_over_slot(nodes[2]);
    EXPECT_TRUE(node.hears(second_ends));
    ASSERT_TRUE(lab::eventually([&] { return contact_with(nodes[2]) != 0; }));
    nodes[2].command({"SET", key + "new", "y"});
    node.sync();
    EXPECT_THAT(node.heard().events, Contains("changed " + key + "new"));
    EXPECT_THAT(node.heard().events, Not(Contains(bystander_ends)));
}

}  // namespace
}  // namespace snowshed::redis
