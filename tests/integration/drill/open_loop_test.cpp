#include <gtest/gtest.h>

#include <thread>

#include "drill/scenario.hpp"

namespace snowshed::drill {
namespace {

TEST(OpenLoop, KeepsSendingAndCountsAStallFromEachRequestsOwnTime) {
    lab::RedisServer redis;
    std::string value = "0";
    while (value.size() < value_bytes) value += "1 ";
    value.resize(value_bytes);
    redis.command({"MSET", "product:1", value, "product:2", value});
    const Schedule schedule{.ids = {1, 1, 1, 2}, .rate = 20};

    redis.freeze();
    const auto start = Clock::now();
    OpenLoop load(schedule, {redis.port()}, start);
    std::this_thread::sleep_until(start + 300ms);
    EXPECT_FALSE(load.done());
    redis.thaw();
    ASSERT_TRUE(lab::eventually([&] { return load.done(); }));

    const auto answers = load.answers();
    for (std::size_t request = 0; request < answers.size(); ++request) {
        EXPECT_GE(answers[request].latency, 300ms - schedule.time_of(request));
        EXPECT_EQ(answers[request].ending, request < 3 ? Ending::early_value : Ending::wrong);
    }
}

}  // namespace
}  // namespace snowshed::drill
