#include <set>

#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

/// A drop-in read that ends as "missing" is a nil: leave to query the database.
class Grants : public Fleet {
protected:
    std::string fill(const std::string& value, const std::shared_ptr<Client>& client, std::size_t index = 0,
                     Millis ttl = 60s) {
        auto ending = write({.key = "page:1", .value = value, .ttl = ttl, .client = client}, index);
        pass(1ms);
        return ending;
    }

    void lose_tally() {
        redis.direct([](sim::Keyspace& data) { data.erase_companion({0, "page:1"}); });
    }

    std::shared_ptr<Client> alice = std::make_shared<Client>();
    std::shared_ptr<Client> bob = std::make_shared<Client>();
};

TEST_F(Grants, OneOfAHerdGetsTheNilAndItsFillAnswersTheRest) {
    start(1);
    EXPECT_EQ(get("page:1", 0, alice), "missing");
    std::vector<Reading> herd(50);
    for (std::size_t reader = 0; reader < herd.size(); ++reader) herd[reader] = begin_get("page:1", reader % 2);
    pass(100ms);
    EXPECT_EQ(std::ranges::count(herd, "waiting", &Reading::text), 50);
    fill("x", alice);
    pass(1ms);
    EXPECT_EQ(std::ranges::count(herd, "fresh x", &Reading::text), 50);
}

TEST_F(Grants, AWaiterTakesOverFromAHolderThatLeaves) {
    start(1);
    get("page:1", 0, alice);
    const auto waiter = begin_get("page:1", 1);
    pass(10ms);
    node().engine.on_client_left(alice);
    pass(5ms);
    EXPECT_EQ(waiter.text(), "missing");
}

TEST_F(Grants, BehindASilentHolderOneMoreNilGoesOutAndTheRestTimeOut) {
    get("page:1", 0, alice);
    std::vector<Reading> herd(10);
    for (auto& reading : herd) reading = begin_get("page:1");
    pass(501ms);
    EXPECT_EQ(std::ranges::count(herd, "missing", &Reading::text), 1);
    EXPECT_EQ(std::ranges::count(herd, "timeout", &Reading::text), 9);
}

TEST_F(Grants, WithNoOriginTheHerdEndsInNilsAndLaterReadsDoNotPark) {
    pages_name_origin = false;
    get("page:1");
    std::vector<Reading> herd(10);
    for (auto& reading : herd) reading = begin_get("page:1");
    pass(502ms);
    EXPECT_EQ(std::ranges::count(herd, "missing", &Reading::text), 10);
    const auto later = begin_get("page:1");
    pass(2ms);
    EXPECT_EQ(later.text(), "missing");
}

TEST_F(Grants, AFrozenRedisHoldsNoReaderPastMaxWait) {
    pages.max_wait = 50ms;
    pages_name_origin = false;
    get("page:1");
    const auto parked = begin_get("page:1");
    pass(10ms);
    redis.freeze_for(10s);
    const auto looking = begin_get("page:2");
    pass(76ms);
    EXPECT_EQ(parked.text(), "missing");
    EXPECT_EQ(looking.text(), "missing");
}

TEST_F(Grants, TheRateBoundsTheNils) {
    budget = {.max_concurrency = 1000, .max_rate = 20};
    std::vector<Reading> readings;
    readings.reserve(100);
    for (auto id = 0; id < 100; ++id) readings.push_back(begin_get(fmt::format("page:{}", id)));
    pass(501ms);
    const auto nils = std::ranges::count(readings, "missing", &Reading::text);
    EXPECT_TRUE(nils >= 10 && nils <= 20) << nils;
    EXPECT_EQ(std::ranges::count(readings, "shed", &Reading::text), 100 - nils);
}

TEST_F(Grants, AFillFreesItsTurnForTheNextKey) {
    budget.max_concurrency = 1;
    get("page:1", 0, alice);
    const auto next = begin_get("page:2");
    pass(50ms);
    EXPECT_EQ(next.text(), "waiting");
    fill("x", alice);
    EXPECT_EQ(next.text(), "missing");
}

TEST_F(Grants, AbsentIdsWaitOnlyBeyondMaxConcurrencyInEachT) {
    pages_name_origin = false;
    const auto longest_wait = [&](unsigned per_second) {
        redis.flush();
        start();
        get("page:1", 0, alice);
        pass(18ms);
        fill("x", alice);  // T is now under 60 ms, which makes 16 places about 270 nils a second
        Duration longest{};
        for (unsigned id = 0; id < 2 * per_second; ++id, pass(Duration(1s) / per_second)) {
            node().get(fmt::format("page:absent:{}", id), std::make_shared<Client>(),
                       [&, began = time.now()](const Answer&) { longest = std::max(longest, time.now() - began); });
        }
        pass(1s);
        return longest;
    };
    EXPECT_LT(longest_wait(250), 5ms);
    EXPECT_GE(longest_wait(800), drop_in_max_wait);
}

TEST_F(Grants, OneReaderGetsAnEarlyNilWhileTheOthersHit) {
    get("page:1", 0, alice);
    fill("x", alice, 0, 5s);
    get("page:1");
    EXPECT_EQ(get("page:1"), "fresh x");
    pass(4700ms);
    EXPECT_EQ(get("page:1", 0, bob), "missing");
    EXPECT_EQ(get("page:1"), "fresh x");
    EXPECT_EQ(get("page:1", 1), "fresh x");
    write({.key = "page:1", .value = "y", .ttl = 5s, .only_if_absent = true, .client = bob});
    EXPECT_EQ(in_redis("page:1"), "y");
}

TEST_F(Grants, JitterShortensLongTtlsAndLeavesLocksAlone) {
    std::set<Millis> ttls;
    for (auto round = 0; round < 20; ++round) {
        write({.key = "page:1", .value = "x", .ttl = 1000s});
        ttls.insert(*redis.get("page:1").time);
    }
    EXPECT_TRUE(ttls.size() > 15 && *ttls.begin() > 899s && *ttls.rbegin() <= 1000s);
    write({.key = "page:lock", .value = "x", .ttl = 1000s, .only_if_absent = true});
    EXPECT_GT(redis.get("page:lock").time, 999'990ms);
}

TEST_F(Grants, AFillThatRacedADeleteOnAnyNodeIsDropped) {
    for (const std::size_t deleter : {0, 1}) {
        get("page:1", 0, alice);
        del("page:1", deleter);
        fill("old", alice);
        EXPECT_EQ(in_redis("page:1"), "nothing");
    }
    get("page:1", 0, alice);
    fill("new", alice);
    EXPECT_EQ(in_redis("page:1"), "new");
}

TEST_F(Grants, ItIsDroppedEvenIfRedisEvictsTheDeletesMark) {
    get("page:1", 0, alice);
    del("page:1", 1);
    lose_tally();
    pass(5ms);
    EXPECT_EQ(get("page:1", 1, bob), "missing");
    fill("old", alice);
    EXPECT_EQ(in_redis("page:1"), "nothing");
    fill("new", bob, 1);
    EXPECT_EQ(in_redis("page:1"), "new");
}

TEST_F(Grants, ItIsDroppedIfItsNilWentOutWhileRedisRefusedWrites) {
    start(1);
    redis.limit_writes_for(50ms, sim::Keyspace::Writes::refused);
    EXPECT_EQ(get("page:1", 0, alice), "missing");
    pass(300ms);
    del("page:1", 0);
    fill("old", alice);
    EXPECT_EQ(in_redis("page:1"), "nothing");
}

TEST_F(Grants, ItIsNotKeptInMemoryWhileRedisIsOutOfMemory) {
    start(1);
    redis.limit_writes_for(1min, sim::Keyspace::Writes::out_of_memory);
    EXPECT_EQ(get("page:1", 0, alice), "missing");
    EXPECT_EQ(del("page:1", 1), "applied");
    fill("old", alice);
    EXPECT_EQ(get("page:1"), "missing");
}

TEST_F(Grants, AFillThatRacedAFlushIsDropped) {
    get("page:1", 0, alice);
    redis.flush();
    fill("old", alice);
    EXPECT_EQ(in_redis("page:1"), "nothing");
}

TEST_F(Grants, ARestartOfRedisAloneDropsNoFill) {
    get("page:1", 0, alice);
    redis.restart_after(10ms);
    pass(500ms);
    fill("x", alice);
    EXPECT_EQ(in_redis("page:1"), "x");
}

TEST_F(Grants, AFillIsDroppedThoughRedisWentBackToBeforeTheDelete) {
    get("page:1", 0, alice);
    const auto before = redis.snapshot();
    del("page:1");
    redis.restart_after(500ms, before);
    pass(100ms);
    get("page:1", 0, bob);
    fill("new", bob);
    pass(1s);
    fill("old", alice);
    EXPECT_EQ(in_redis("page:1"), "nothing");
}

TEST_F(Grants, AFillInAnOutageDoesNotHideAnEarlierDeleteFromOtherNodes) {
    start(0);
    start(1);
    cut_off(1, 3s);
    pass(600ms);
    EXPECT_EQ(get("page:1", 1, alice), "missing");
    const auto before = redis.snapshot();
    EXPECT_EQ(del("page:1", 0), "applied");
    redis.restart_after(500ms, before);
    pass(400ms);
    get("page:1", 0, bob);
    EXPECT_EQ(fill("new", bob), "queued");
    pass(3s);
    fill("old", alice, 1);
    EXPECT_EQ(in_redis("page:1"), "nothing");
}

TEST_F(Grants, ANilThatAnotherNodesWriteAnsweredDropsNoLaterWrite) {
    get("page:1", 0, alice);
    fill("first", bob, 1);
    fill("second", alice);
    EXPECT_EQ(in_redis("page:1"), "second");
}

TEST_F(Grants, ANilThatIsNeverFilledDoesNotKeepAHotKeyOut) {
    get("page:1", 0, bob);
    node().engine.on_client_left(bob);
    del("page:1");
    for (auto round = 0; round < 2; ++round) {
        EXPECT_EQ(get("page:1", 0, alice), "missing");
        fill("new", alice);
    }
    EXPECT_EQ(in_redis("page:1"), "new");
}

TEST_F(Grants, WithRedisDownFillsGoToMemory) {
    start();
    cut_off(0, 1min);
    pass(1s);
    EXPECT_EQ(get("page:1", 0, alice), "missing");
    const auto waiter = begin_get("page:1");
    EXPECT_EQ(fill("x", alice), "queued");
    EXPECT_EQ(end_of(waiter), "unconfirmed x");
    EXPECT_THAT(write({.key = "page:2", .value = "x", .only_if_absent = true}), testing::HasSubstr("unreachable"));
}

}  // namespace
}  // namespace snowshed
