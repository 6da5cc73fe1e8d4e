#include "redis/probe.hpp"
#include "running_node.hpp"

namespace snowshed::redis {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

struct DeploymentTest : testing::Test {
    lab::RedisServer server;
    RunningNode node{server.url()};

    bool becomes(Link link) {
        return lab::eventually([&] { return node.link() == link; });
    }
};

TEST_F(DeploymentTest, SyncWaitsForEveryAcknowledgedChange) {
    lab::RedisClient client(server.port());
    client.command({"SET", "session:1", "untracked"});
    for (int round = 0; round < 300; ++round) {
        const auto key = fmt::format("{}{}", round % 2 == 0 ? "page:" : own_prefix, round);
        client.command({"SET", key, "x"});
        node.sync();
        ASSERT_EQ(node.heard().events.back(), "changed " + key);
    }
    client.command({"FLUSHDB"});
    node.sync();
    EXPECT_EQ(node.heard().events.back(), "flushed");
    EXPECT_THAT(node.heard().events, Not(testing::Contains("changed session:1")));
}

TEST_F(DeploymentTest, NewPrefixesMakeANewContact) {
    node.track({""});
    server.command({"SET", "session:1", "x"});
    node.sync();
    EXPECT_THAT(node.heard().events, ElementsAre("contact 1", "ended 1", "contact 2", "changed session:1"));
}

TEST_F(DeploymentTest, AClosedContactIsEndedAndNeverLost) {
    server.command({"CLIENT", "KILL", "TYPE", "normal"});
    ASSERT_TRUE(node.hears("contact 2"));
    const auto heard = node.heard();
    EXPECT_THAT(heard.events, ElementsAre("contact 1", "ended 1", "contact 2"));
    EXPECT_EQ(heard.contacts[0].history, heard.contacts[1].history);
}

TEST_F(DeploymentTest, AKilledRedisIsLostAndReturnsWithAnotherHistory) {
    server.kill();
    ASSERT_TRUE(becomes(Link::down));
    server.restart();
    ASSERT_TRUE(becomes(Link::up));
    const auto heard = node.heard();
    EXPECT_THAT(heard.events, ElementsAre("contact 1", "ended 1", "lost 1", "ended 1", "contact 2"));
    EXPECT_NE(heard.contacts[0].history, heard.contacts[1].history);
}

TEST_F(DeploymentTest, AContactSaysWhetherRedisHasBeenFlushedSinceItStarted) {
    const auto next_contact = [&] {
        const auto known = node.heard().contacts.size();
        server.command({"CLIENT", "KILL", "TYPE", "normal"});
        EXPECT_TRUE(lab::eventually([&] { return node.heard().contacts.size() > known; }));
        return node.heard().contacts.back();
    };
    for (const auto* const flush : {"FLUSHALL\r\n", "FLUSHDB\r\n", "SWAPDB 0 1\r\n"}) {
        EXPECT_FALSE(next_contact().was_flushed);
        lab::RedisClient client(server.port());
        client.send(flush);
        client.receive();
        EXPECT_TRUE(next_contact().was_flushed) << flush;
        server.command({"CONFIG", "RESETSTAT"});
    }
}

TEST_F(DeploymentTest, AFrozenRedisConfirmsNothingAndHoldsUpNoSync) {
    const auto began = Clock::now();
    ASSERT_TRUE(lab::eventually([&] { return node.heard().confirmed > began; }));
    server.freeze();
    const auto frozen = Clock::now();
    node.sync();
    EXPECT_EQ(node.link(), Link::down);
    EXPECT_LT(node.heard().confirmed, frozen);
    EXPECT_TRUE(node.deployment().target({})) << "a short stall is not an outage";
    server.thaw();
    ASSERT_TRUE(becomes(Link::up));
    EXPECT_THAT(node.heard().events, ElementsAre("contact 1", "lost 1", "ended 1", "contact 2"));
}

TEST_F(DeploymentTest, AReplicaIsDownAndAPromotionChangesHistory) {
    const lab::RedisServer other;
    server.command({"REPLICAOF", "127.0.0.1", std::to_string(other.port())});
    ASSERT_TRUE(becomes(Link::down));
    server.command({"REPLICAOF", "NO", "ONE"});
    ASSERT_TRUE(becomes(Link::up));

    // Too quick for any check of the role to see.
    const auto before = node.heard().contacts.back().history;
    EXPECT_NE(before, node.heard().contacts.front().history);
    lab::RedisClient client(server.port());
    client.send(fmt::format("REPLICAOF 127.0.0.1 {}\r\nREPLICAOF NO ONE\r\n", other.port()));
    EXPECT_TRUE(lab::eventually([&] { return node.heard().contacts.back().history != before; }));
}

TEST_F(DeploymentTest, StaysReadOnlyUntilATrialWriteSucceeds) {
    const std::pair<const char*, const char*> faults[] = {
        {"CONFIG SET maxmemory 1\r\n", "CONFIG SET maxmemory 0\r\n"},
        {"CONFIG SET min-replicas-to-write 1\r\n", "CONFIG SET min-replicas-to-write 0\r\n"},
        {"CLIENT PAUSE 60000 WRITE\r\n", "CLIENT UNPAUSE\r\n"},
    };
    lab::RedisClient client(server.port());
    for (const auto& [cause, cure] : faults) {
        client.send(cause);
        ASSERT_EQ(client.receive().text(), "OK");
        node.report_refused_write();
        const auto reported = Clock::now();
        ASSERT_TRUE(lab::eventually([&] { return node.heard().confirmed > reported + 300ms; })) << "pings go on";
        EXPECT_EQ(node.link(), Link::read_only) << cause;
        client.send(cure);
        ASSERT_EQ(client.receive().text(), "OK");
        ASSERT_TRUE(becomes(Link::up));
    }
    EXPECT_EQ(client.command({"DBSIZE"}).integer(), 0);
}

TEST_F(DeploymentTest, CountsEachOtherNodeOnce) {
    const RunningNode second(server.url(), "second node");
    const RunningNode second_restarted(server.url(), "second node");
    RunningNode third(server.url(), "third");
    const RunningNode stranger(server.url() + "/1", "in another database");
    EXPECT_TRUE(lab::eventually([&] { return third.heard().nodes == 3; }));
    EXPECT_EQ(node.heard().nodes, 3);
}

TEST_F(DeploymentTest, KillsTheConnectionsOfItsPreviousProcessAndNoOthers) {
    lab::RedisClient previous(server.port());
    lab::RedisClient neighbour(server.port());
    previous.command({"CLIENT", "SETNAME", "snowshed:restarted:data:1f:1"});
    neighbour.command({"CLIENT", "SETNAME", "snowshed:other:data:1f:1"});
    const RunningNode restarted(server.url(), "restarted");
    EXPECT_THROW(previous.command({"PING"}), std::runtime_error);
    EXPECT_EQ(neighbour.command({"PING"}).text(), "PONG");
}

TEST_F(DeploymentTest, WorksForAUserWithoutDangerousCommandsOrChannels) {
    server.command(
        {"ACL", "SETUSER", "app", "on", ">secret", "~*", "resetchannels", "+@all", "-@dangerous", "+client", "-info"});
    RunningNode limited(fmt::format("redis://app:secret@127.0.0.1:{}", server.port()), "limited");
    server.command({"CLIENT", "KILL", "USER", "app"});
    ASSERT_TRUE(limited.hears("contact 2"));
    const auto contacts = limited.heard().contacts;
    EXPECT_NE(contacts[0].history, contacts[1].history) << "a restart cannot be ruled out";
}

std::string verdict_on(const std::string& url) {
    const auto verdict = probe(Url::parse(url).value());
    return verdict ? *verdict : "fault: " + verdict.error().message;
}

TEST(Probe, DescribesRedisOrNamesTheFault) {
    lab::RedisServer server({"--requirepass", "secret"});
    const auto address = fmt::format("127.0.0.1:{}", server.port());
    server.command({"ACL", "SETUSER", "no-eval", "on", ">secret", "+@all", "-eval"});
    server.command({"ACL", "SETUSER", "no-client", "on", ">secret", "+@all", "-client"});
    EXPECT_THAT(verdict_on(server.url()), testing::EndsWith(", standalone, at " + address));
    EXPECT_THAT(verdict_on(server.url() + "/99"), HasSubstr("refused database 99"));
    EXPECT_THAT(verdict_on("redis://" + address), HasSubstr("needs a password"));
    EXPECT_THAT(verdict_on("redis://:wrong@" + address), HasSubstr("wrong password"));
    EXPECT_THAT(verdict_on("redis://no-eval:secret@" + address), HasSubstr("refused EVAL"));
    EXPECT_THAT(verdict_on("redis://no-client:secret@" + address), HasSubstr("refused CLIENT TRACKING"));
    EXPECT_THAT(verdict_on("redis+cluster://:secret@" + address), HasSubstr("not a node of a Cluster"));
    server.kill();
    EXPECT_THAT(verdict_on(server.url()), HasSubstr("Connection refused"));

    const lab::RedisServer cluster_node({"--cluster-enabled", "yes"});
    EXPECT_THAT(verdict_on(cluster_node.url()), HasSubstr("use redis+cluster://"));
}

}  // namespace
}  // namespace snowshed::redis
