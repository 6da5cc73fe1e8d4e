// One suite for the store on real Redis and for the simulated one, so that the simulation's results carry over.
#include <gmock/gmock.h>

#include <future>
#include <thread>

#include "lab/redis_server.hpp"
#include "redis/scripts.hpp"
#include "redis/store.hpp"
#include "support/store.hpp"

namespace snowshed {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::UnorderedElementsAre;
using State = Store::Found::State;
using Kind = Store::Conclusion::Kind;

constexpr KeyView key{0, "item:1"};

/// A store, its Redis and what its listener has heard.
class Bench : protected ContactListener {
public:
    virtual ~Bench() = default;

    /// Runs the task on the store's thread, and waits until the task's argument has been called.
    virtual void await(const std::function<void(Store&, Task)>& task) = 0;
    virtual void pass(Duration duration) = 0;
    // Another client's commands.
    virtual void set(const std::string& name, const std::string& value, std::optional<Millis> ttl) = 0;
    virtual void make_list(const std::string& name) = 0;
    virtual void erase(const std::string& name, bool companion) = 0;
    virtual void flush() = 0;
    virtual void run_out_of_memory() = 0;
    virtual void restart() = 0;

    template <class T, class Method, class... Args>
    Expected<T> call(Method method, const Args&... args) {
        Expected<T> result;
        await([&](Store& store, const Task& done) {
            (store.*method)(args..., [&result, done](Expected<T> given) {
                result = std::move(given);
                done();
            });
        });
        return result;
    }

    /// For the calls that have no answer.
    template <class Method, class... Args>
    void tell(Method method, const Args&... args) {
        await([&](Store& store, const Task& done) {
            (store.*method)(args...);
            store.fetch(key, false, [done](const auto&) { done(); });
        });
    }

    Store::Found fetch() { return call<Store::Found>(&Store::fetch, key, true).value(); }
    Store::Found claim(Store::Token token, Millis lease = 1min) {
        return call<Store::Found>(&Store::claim, key, Store::Claim{token, lease, 10min, 1h}).value();
    }
    bool conclude(const Store::Conclusion& conclusion) { return call<bool>(&Store::conclude, key, conclusion).value(); }
    Store::Found grant(const Store::Nils& nils = {}) { return call<Store::Found>(&Store::grant, key, nils).value(); }
    Store::Changed change(const Store::Change& change) {
        return call<Store::Changed>(&Store::change, key, change).value();
    }

    /// Since the last call.
    std::vector<std::string> heard() {
        std::vector<std::string> events;
        await([&](Store& store, const Task& done) {
            store.sync([&, done] {
                events = std::exchange(events_, {});
                done();
            });
        });
        return events;
    }

    /// The events up to the next contact.
    std::vector<std::string> await_contact() {
        std::vector<std::string> events;
        for (auto tries = 0; tries < 3000 && (events.empty() || events.back() != "contact"); ++tries, pass(10ms)) {
            std::ranges::copy(heard(), std::back_inserter(events));
        }
        return events;
    }

    std::vector<std::string> histories;

private:
    void on_contact(const NewContact& contact) override {
        histories.push_back(contact.history);
        events_.emplace_back("contact");
    }
    void on_confirmed(ContactId, Time) override {}
    void on_lost(ContactId) override {}
    void on_ended(ContactId) override { events_.emplace_back("ended"); }
    void on_changed(std::string_view name) override {
        events_.emplace_back(subject_of_companion(name) ? "companion" : name);
    }
    void on_flushed() override { events_.emplace_back("flushed"); }
    void on_nodes_seen(unsigned) override {}

    std::vector<std::string> events_;
};

class Real final : public Bench {
public:
    Real() {
        thread_.call([this] {
            deployment_ =
                redis::Deployment::open(thread_.loop(), redis::Url::parse(server_.url()).value(), "node", *this)
                    .value();
            deployment_->track({"item:"});
            store_.emplace(thread_.loop(), *deployment_);
        });
        await_contact();
    }
    ~Real() override {
        thread_.call([this] {
            store_.reset();
            deployment_.reset();
        });
    }

    void await(const std::function<void(Store&, Task)>& task) override {
        const auto promise = std::make_shared<std::promise<void>>();
        thread_.call([&] { task(*store_, [promise] { promise->set_value(); }); });
        promise->get_future().get();
    }
    void pass(Duration duration) override { std::this_thread::sleep_for(duration); }
    void set(const std::string& name, const std::string& value, std::optional<Millis> ttl) override {
        ttl ? server_.command({"SET", name, value, "PX", std::to_string(ttl->count())})
            : server_.command({"SET", name, value});
    }
    void make_list(const std::string& name) override {
        erase(name, false);
        server_.command({"RPUSH", name, "x"});
    }
    void erase(const std::string& name, bool companion) override {
        server_.command({"DEL", companion ? redis::companion_of(name) : name});
    }
    void flush() override { server_.command({"FLUSHDB"}); }
    void run_out_of_memory() override { server_.command({"CONFIG", "SET", "maxmemory", "1"}); }
    void restart() override {
        server_.kill();
        server_.restart();
    }

private:
    lab::RedisServer server_;
    net::LoopThread thread_{"store"};
    std::unique_ptr<redis::Deployment> deployment_;
    std::optional<redis::RedisStore> store_;
};

class Simulated final : public Bench {
public:
    Simulated() { await_contact(); }

    void await(const std::function<void(Store&, Task)>& task) override {
        bool is_done = false;
        task(store_, [&] { is_done = true; });
        ASSERT_TRUE(time_.run_until([&] { return is_done; }));
    }
    void pass(Duration duration) override { time_.run_for(duration); }
    void set(const std::string& name, const std::string& value, std::optional<Millis> ttl) override {
        redis_.set(name, value, ttl);
    }
    void make_list(const std::string& name) override {
        redis_.direct([&](sim::Keyspace& data) { data.set({0, name}, nullptr); });
    }
    void erase(const std::string& name, bool companion) override {
        redis_.direct(
            [&](sim::Keyspace& data) { return companion ? data.erase_companion({0, name}) : data.erase({0, name}); });
    }
    void flush() override { redis_.flush(); }
    void run_out_of_memory() override { redis_.limit_writes_for(1h, sim::Keyspace::Writes::out_of_memory); }
    void restart() override { redis_.restart_after(50ms); }

private:
    sim::Timeline time_;
    sim::SimulatedRedis redis_{time_};
    sim::Path path_;
    sim::FakeScheduler thread_{time_};
    sim::SimulatedStore store_{redis_, path_, thread_, *this};
};

template <class T>
class StoreContract : public testing::Test {
protected:
    T bench;
};
using Benches = testing::Types<Real, Simulated>;
TYPED_TEST_SUITE(StoreContract, Benches, );

TYPED_TEST(StoreContract, OneClaimWinsAndItsValueAgesFromTheClaim) {
    auto& bench = this->bench;
    EXPECT_EQ(bench.claim(1).state, State::granted);
    EXPECT_EQ(bench.claim(2).state, State::leased);
    EXPECT_FALSE(bench.conclude({2, Kind::value, "other", 30min}));
    bench.pass(50ms);
    const std::string bytes("a\0\r\n\xff", 5);
    EXPECT_TRUE(bench.conclude({1, Kind::value, bytes, 30min}));
    const auto found = bench.claim(3);
    ASSERT_EQ(found.state, State::value);
    EXPECT_EQ(*found.bytes, bytes);
    EXPECT_LE(found.time, 30min - 49ms);
}

TYPED_TEST(StoreContract, ALeaseRunsOutUnlessItIsRenewed) {
    auto& bench = this->bench;
    bench.claim(1, 5ms);
    bench.pass(10ms);
    EXPECT_EQ(bench.claim(2).state, State::granted);
    bench.tell(&Store::renew, key, 1, 2h);
    EXPECT_LE(bench.fetch().time, 1min);
    bench.tell(&Store::renew, key, 2, 2h);
    EXPECT_GT(bench.fetch().time, 1h);
    EXPECT_FALSE(bench.conclude({1, Kind::value, "late", 30min}));
}

TYPED_TEST(StoreContract, ADeleteOrADirectWriteStopsTheStore) {
    auto& bench = this->bench;
    bench.claim(1);
    bench.change({});
    EXPECT_FALSE(bench.conclude({1, Kind::value, "old", 30min}));
    EXPECT_EQ(bench.fetch().state, State::deleted);
    EXPECT_LE(bench.fetch().time.value(), Store::mark_lasts);
    bench.claim(2);
    bench.set("item:1", "direct", 20min);
    EXPECT_FALSE(bench.conclude({2, Kind::value, "old", 30min}));
}

TYPED_TEST(StoreContract, ADeletesMarkOutlastsWhateverALoadLeaves) {
    auto& bench = this->bench;
    const auto expect_mark = [&](std::string_view after) {
        bench.pass(10ms);
        const auto found = bench.fetch();
        EXPECT_EQ(found.state, State::deleted) << after;
        EXPECT_TRUE(found.time > 1s && found.time <= Store::mark_lasts) << after;
    };
    bench.change({});
    for (const auto kind : {Kind::value, Kind::missing, Kind::failed, Kind::released}) {
        EXPECT_EQ(bench.claim(1, 10s).state, State::granted);
        EXPECT_LE(bench.fetch().time, 10s + 1ms);
        EXPECT_LE(bench.claim(2).time, 10s);
        EXPECT_TRUE(bench.conclude({1, kind, "x", 5ms}));
        expect_mark("its end");
    }
    bench.claim(1);
    bench.tell(&Store::renew, key, 1, 5ms);
    expect_mark("a lease that ran out");
    EXPECT_FALSE(bench.conclude({1, Kind::value, "late", 30min}));
    bench.claim(1);
    bench.change({.value = "x", .ttl = 5ms});
    expect_mark("a write that revoked the lease");
}

TYPED_TEST(StoreContract, ADroppedWriteOfAnAbsentKeyIsHeardOfAndLeavesAMark) {
    auto& bench = this->bench;
    std::ignore = bench.heard();
    EXPECT_TRUE(bench.change({.value = "x", .doubt = Store::Doubt::spoiled}).was_dropped);
    EXPECT_EQ(bench.heard().size(), 1);
    EXPECT_EQ(bench.fetch().state, State::deleted);
}

TYPED_TEST(StoreContract, OutOfMemoryItRefusesLeasesAndStillDeletes) {
    auto& bench = this->bench;
    bench.set("item:1", "x", {});
    bench.run_out_of_memory();
    EXPECT_FALSE(bench.template call<Store::Found>(&Store::claim, key, Store::Claim{1, 1s, 0s, 1h}));
    bench.await([](Store& store, const Task& done) {
        EXPECT_EQ(store.reach(key.name).link, Link::read_only);
        done();
    });
    EXPECT_TRUE(bench.change({}).took_effect);
    EXPECT_EQ(bench.fetch().state, State::deleted);
}

TYPED_TEST(StoreContract, ChangesArePushedButNotTheDeleteOfAnAbsentKey) {
    auto& bench = this->bench;
    bench.erase("item:1", false);
    EXPECT_THAT(bench.heard(), ElementsAre());
    bench.change({});
    EXPECT_THAT(bench.heard(), ElementsAre("companion"));
    bench.change({.value = "x", .ttl = 5ms});
    EXPECT_THAT(bench.heard(), Contains("item:1"));
    bench.pass(10ms);
    EXPECT_EQ(bench.fetch().state, State::deleted);
    bench.heard();
    bench.flush();
    EXPECT_THAT(bench.heard(), ElementsAre("flushed"));
    EXPECT_TRUE(bench.template call<void>(&Store::signal, std::string("snowshed:hello")));
    EXPECT_THAT(bench.heard(), ElementsAre("snowshed:hello"));
}

TYPED_TEST(StoreContract, ARestartEndsTheContactAndBringsANewHistory) {
    auto& bench = this->bench;
    bench.restart();
    EXPECT_THAT(bench.await_contact(), Contains("ended"));
    EXPECT_NE(bench.histories.front(), bench.histories.back());
}

TYPED_TEST(StoreContract, AScanFindsAPrefixsKeysOrThoseWithCompanions) {
    auto& bench = this->bench;
    const auto scan = [&](bool with_companion) {
        Store::Page all;
        do {
            const auto page =
                bench.template call<Store::Page>(&Store::scan, KeyView{0, "item:"}, with_companion, all.next).value();
            std::ranges::copy(page.keys, std::back_inserter(all.keys));
            all.next = page.next;
        } while (!all.next.empty());
        return all.keys;
    };
    for (const auto* const name : {"item:2", "item:3", "item:4", "item:5", "items"}) bench.set(name, "x", {});
    bench.claim(1);
    EXPECT_THAT(scan(false), UnorderedElementsAre("item:2", "item:3", "item:4", "item:5"));
    EXPECT_THAT(scan(true), ElementsAre("item:1"));
}

/// Times are minutes apart, so that no answer depends on how long a step takes.
std::string text_of(std::optional<Millis> time) {
    return !time ? "-" : *time == Millis::max() ? "for ever" : std::to_string((*time + 45s) / 2min);
}

std::string text_of(const Store::Found& found) {
    return fmt::format("state {} {} {}", static_cast<int>(found.state), found.bytes ? *found.bytes : "",
                       text_of(found.time));
}

/// Takes one random step, and says what came of it.
std::string step(Bench& bench, sim::Timeline& dice, std::vector<Millis>& nils, bool is_drop_in) {
    const auto token = dice.one_of<Store::Token>({1, 1, 1, 2});
    const auto* const value = dice.one_of({"a", "a", "b"});
    const auto ttl = dice.one_of<std::optional<Millis>>({{}, 4min, 4min, 30min, 2h});
    const auto choice = dice.below(20);
    if (choice == 0) bench.set("item:1", value, ttl);
    if (choice == 1) dice.chance(0.2) ? bench.make_list("item:1") : bench.erase("item:1", false);
    if (choice == 2) bench.erase("item:1", dice.chance(0.5));
    if (choice == 3)
        is_drop_in ? bench.tell(&Store::abandon, key, dice.one_of<Millis>({0s, 10min}))
                   : bench.tell(&Store::retract_missing, key);
    if (choice <= 3) return fmt::format("aside {}", choice);

    // The tally compares the times of nils and deletes, to the millisecond.
    if (is_drop_in) bench.pass(1ms);
    if (choice <= (is_drop_in ? 13 : 7)) {
        Store::Change change{.is_quiet = dice.chance(0.2)};
        if (choice > 5) {
            change = {
                .value = value, .ttl = ttl, .only_if_absent = dice.chance(0.2), .ends_early_nil = dice.chance(0.3)};
            if (dice.chance(0.2)) change.doubt = dice.one_of({Store::Doubt::unrecorded, Store::Doubt::spoiled});
            if (!nils.empty() && dice.chance(0.6))
                change.nil_at = nils[nils.size() - 1 - dice.below(std::min<std::size_t>(3, nils.size()))];
        }
        const auto changed = bench.change(change);
        return fmt::format("change {} {} {} {}", changed.took_effect, changed.was_fill, changed.was_dropped,
                           text_of(changed.old_ttl));
    }
    if (is_drop_in) {
        const auto found = bench.grant({dice.one_of({1U, 1U, 2U}), dice.one_of<Millis>({0s, 10min}),
                                        dice.one_of<std::optional<Millis>>({{}, 10min})});
        if (found.state == State::granted) nils.push_back(found.nil_at);
        return "grant " + text_of(found);
    }
    if (choice <= 13) return "claim " + text_of(bench.claim(token, 2min));
    const auto kind = dice.one_of({Kind::value, Kind::value, Kind::missing, Kind::failed, Kind::released});
    return fmt::format("conclude {}", bench.conclude({token, kind, value, ttl.value_or(4min), dice.chance(0.3)}));
}

TEST(StoreContract, BothGiveTheSameAnswersAndPushesToRandomCalls) {
    Real real;
    Simulated simulated;
    for (std::uint64_t seed = 1; seed <= 100; ++seed) {
        std::array<std::vector<std::string>, 2> stories;
        for (Bench* const bench : std::array<Bench*, 2>{&real, &simulated}) {
            auto& story = stories.at(bench == &real ? 0 : 1);
            sim::Timeline dice(seed);
            std::vector<Millis> nils;
            bench->flush();
            bench->heard();
            while (story.size() < 30) {
                auto line = step(*bench, dice, nils, seed % 2 == 0);
                const auto heard = bench->heard();
                for (const auto* const name : {"item:1", "companion"})
                    line += std::ranges::count(heard, name) > 0 ? ", pushed" : ", quiet";
                story.push_back(line + ", " + text_of(bench->fetch()));
            }
        }
        for (std::size_t line = 0; line < stories[0].size(); ++line) {
            ASSERT_EQ(stories[0][line], stories[1][line]) << "seed " << seed << ", step " << line;
        }
    }
}

}  // namespace
}  // namespace snowshed
