#include "redis/handshake.hpp"

#include <gmock/gmock.h>

namespace snowshed::redis {
namespace {

using testing::HasSubstr;
using testing::Not;

const net::Endpoint server{.host = "cache", .port = 7000};

std::string hello(std::string_view version) {
    return resp::command({"server", "redis", "version", version, "id", "9", "mode", "standalone"});
}

std::string refusal_of(std::string_view reply) {
    const Greeting greeting{.password = "hunter2", .name = "test"};
    Handshake handshake(greeting, server);
    EXPECT_THAT(handshake.start(), HasSubstr("hunter2"));
    const auto next = handshake.on_reply(resp::Reply(reply));
    return next ? "" : next.error().message;
}

TEST(Handshake, RefusesAnOldRedisWithoutQuotingThePassword) {
    const auto before_hello = refusal_of("-ERR unknown command `HELLO`, with args beginning with: `hunter2`\r\n");
    EXPECT_THAT(before_hello, AllOf(HasSubstr("6.2 or later"), Not(HasSubstr("hunter2"))));
    EXPECT_THAT(refusal_of(hello("6.0.16")), HasSubstr("6.2 or later"));
    EXPECT_EQ(refusal_of(hello("6.2.0")), "");
    EXPECT_EQ(refusal_of(hello("10.0.1")), "");
}

TEST(Handshake, SparesAClientThatGotAStraysIdAfterARestart) {
    Strays strays("node");
    const auto name = strays.next_data_name();
    strays.add({server, 5, strays.next_data_name()});
    strays.add({server, 6, name});
    const Greeting greeting{.strays = &strays};
    Handshake handshake(greeting, server);
    EXPECT_THAT(handshake.start(), HasSubstr(resp::command({"CLIENT", "LIST", "ID", "5", "6"})));
    ASSERT_TRUE(handshake.on_reply(resp::Reply(hello("7.0.0"))));

    const auto clients = resp::bulk("id=5 name=billing db=0\nid=6 name=" + name + " db=0\n");
    EXPECT_EQ(handshake.on_reply(resp::Reply(clients)), resp::command({"CLIENT", "KILL", "ID", "6"}));
    EXPECT_FALSE(handshake.done());
    EXPECT_EQ(strays.at(server).size(), 2);

    ASSERT_TRUE(handshake.on_reply(resp::Reply(":1\r\n")));
    EXPECT_TRUE(handshake.done());
    EXPECT_TRUE(strays.at(server).empty());
}

}  // namespace
}  // namespace snowshed::redis
