#include "unit/core/fleet.hpp"

namespace snowshed {
namespace {

/// Node 0 holds item:1 and item:2, and is cut off while Redis restarts empty and node 1 goes on.
class Orphans : public Fleet {
protected:
    void SetUp() override {
        budget.max_concurrency = 1;
        get("item:1");
        get("item:2");
        items = {.ttl = 100ms, .missing_ttl = 100ms};
        start(1);
        cut_off(0, 5s);
        redis.restart_after(10ms);
        pass(1s);
        origin.rows["item:1"] = "new";
    }

    /// Brings node 0 back, with no room in its budget: it has nothing but its copies.
    void rejoin() {
        pass(5s);
        origin.is_failing = false;
        origin.answer = nullptr;
        origin.latency = 1s;
        begin_get("item:3");
        pass(10ms);
    }

    void expect_no_copy_of_the_first() { EXPECT_THAT(get("item:1"), testing::Not(testing::EndsWith(" a"))); }

    void expect_only_the_deleted_copy_gone() {
        rejoin();
        EXPECT_EQ(get("item:2"), "unconfirmed b");
        expect_no_copy_of_the_first();
    }
};

TEST_F(Orphans, ADeletesMarkOutlastsALoadThatFails) {
    del("item:1", 1);
    origin.is_failing = true;
    EXPECT_EQ(get("item:1", 1), "failed");
    expect_only_the_deleted_copy_gone();
}

TEST_F(Orphans, ADeletesMarkOutlastsALoadThatIsDiscarded) {
    del("item:1", 1);
    origin.answer = [](const auto&, const auto&) { return Loaded{Loaded::State::unshared, "private"}; };
    EXPECT_EQ(get("item:1", 1), "fresh private");
    expect_only_the_deleted_copy_gone();
}

TEST_F(Orphans, ADeletesMarkOutlastsAShortLivedValue) {
    del("item:1", 1);
    EXPECT_EQ(get("item:1", 1), "fresh new");
    expect_only_the_deleted_copy_gone();
}

TEST_F(Orphans, ADeletesMarkOutlastsAMissingRow) {
    origin.rows.erase("item:1");
    del("item:1", 1);
    EXPECT_EQ(get("item:1", 1), "missing");
    expect_only_the_deleted_copy_gone();
}

TEST_F(Orphans, ADeletesMarkOutlastsTheLeaseOfANodeThatDies) {
    del("item:1", 1);
    origin.latency = 1s;
    begin_get("item:1", 1);
    pass(500ms);
    nodes[1].reset();
    expect_only_the_deleted_copy_gone();
}

TEST_F(Orphans, NoneOutlastsAPrefixInvalidationThatFoundNoKey) {
    EXPECT_EQ(invalidate_prefix("item:", 1), "applied");
    rejoin();
    expect_no_copy_of_the_first();
}

TEST_F(Orphans, NoneOutlastsAFlushThatFoundNoKey) {
    redis.flush();
    rejoin();
    expect_no_copy_of_the_first();
}

}  // namespace
}  // namespace snowshed
