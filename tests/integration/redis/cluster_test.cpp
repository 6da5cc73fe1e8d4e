#include <deque>

#include "redis/probe.hpp"
#include "resp/slots.hpp"
#include "running_node.hpp"

namespace snowshed::redis {
namespace {

using testing::Contains;
using testing::Not;

constexpr std::uint16_t slots_of_first = 12;

std::string key_in(std::uint16_t slot) {
    return fmt::format("page:{{{}}}", resp::tag_of_slot(slot));
}

/// Three primaries. The first has a few slots, the second all the rest, the third none.
/// Slots only ever leave the first: moved back and forth faster than nodes gossip, they lose their keys.
class ClusterTest : public testing::Test {
protected:
    static void SetUpTestSuite() {
        for (int count = 1; count <= 3; ++count) {
            nodes.emplace_back(lab::Arguments{"--cluster-enabled", "yes"})
                .command({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(count)});
        }
        for (int slot = 0; slot < slots_of_first; ++slot)
            nodes[0].command({"CLUSTER", "ADDSLOTS", std::to_string(slot)});
        std::vector<std::string> words{"CLUSTER", "ADDSLOTS"};
        for (int slot = slots_of_first; slot < resp::slot_count; ++slot) words.push_back(std::to_string(slot));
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

    static void move_key(const std::string& key, const lab::RedisServer& to) {
        const auto& from = nodes[0];
        const auto slot = std::to_string(resp::slot_of(key));
        ASSERT_EQ(to.command({"CLUSTER", "SETSLOT", slot, "IMPORTING", id(from)}).text(), "OK");
        ASSERT_EQ(from.command({"CLUSTER", "SETSLOT", slot, "MIGRATING", id(to)}).text(), "OK");
        ASSERT_EQ(from.command({"MIGRATE", "127.0.0.1", port(to), key, "0", "10000"}).text(), "OK");
    }

    static void hand_over_slot(const std::string& key, const lab::RedisServer& to) {
        const auto slot = std::to_string(resp::slot_of(key));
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
    for (std::uint16_t slot = 2; slot < slots_of_first; ++slot) {
        const auto key = key_in(slot);
        ASSERT_EQ(node.send({"SET", key, "0"}, {.key = key}).get(), "+OK\r\n");
        auto moving = std::async(std::launch::async, [&] {
            move_key(key, nodes[1]);
            hand_over_slot(key, nodes[1]);
        });
        std::deque<std::future<std::string>> replies;
        for (int expected = 1; moving.wait_for(0s) != std::future_status::ready; ++expected) {
            while (replies.size() < 50) replies.push_back(node.send({"INCR", key}, {.key = key}));
            ASSERT_EQ(replies.front().get(), resp::integer(expected));
            replies.pop_front();
        }
    }
    const auto errors =
        nodes[0].command({"INFO", "errorstats"}).text() + nodes[1].command({"INFO", "errorstats"}).text();
    EXPECT_THAT(errors, testing::AllOf(testing::HasSubstr("_MOVED"), testing::HasSubstr("_ASK")));
}

TEST_F(ClusterTest, AContactEndsWhenItsKeysGoElsewhere) {
    const auto key = key_in(1);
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
    move_key(key, nodes[2]);
    EXPECT_EQ(node.send({"GET", key}, {.key = key}).get(), "$1\r\nx\r\n");
    EXPECT_TRUE(node.hears(first_ends));

    const auto second_ends = ending(nodes[0]);
    hand_over_slot(key, nodes[2]);
    EXPECT_TRUE(node.hears(second_ends));
    ASSERT_TRUE(lab::eventually([&] { return contact_with(nodes[2]) != 0; }));
    nodes[2].command({"SET", key + "new", "y"});
    node.sync();
    EXPECT_THAT(node.heard().events, Contains("changed " + key + "new"));
    EXPECT_THAT(node.heard().events, Not(Contains(bystander_ends)));
}

}  // namespace
}  // namespace snowshed::redis
