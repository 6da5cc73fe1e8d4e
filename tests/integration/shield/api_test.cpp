// The library as an application sees it, through its public headers.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <atomic>
#include <cstdlib>
#include <future>
#include <latch>
#include <map>
#include <numeric>
#include <snowshed/shield.hpp>
#include <thread>

#include "lab/redis_server.hpp"

namespace {

thread_local std::size_t allocations = 0;

/// Counts its decodings. "!" cannot be encoded, and "?" cannot be decoded.
struct Word {
    static inline std::atomic<int> decodings = 0;
    std::string text;
};

}  // namespace

#ifdef SNOWSHED_SANITIZED
extern "C" void __sanitizer_malloc_hook(const volatile void* /*block*/, std::size_t /*size*/) {
    ++allocations;
}
#else
void* operator new(std::size_t size) {
    ++allocations;
    if (auto* const block = std::malloc(size)) return block;
    throw std::bad_alloc();
}
void operator delete(void* block) noexcept {
    std::free(block);
}
void operator delete(void* block, std::size_t /*size*/) noexcept {
    std::free(block);
}
#endif

template <>
struct snowshed::Codec<Word> {
    static std::string encode(const Word& word) {
        if (word.text == "!") throw std::runtime_error("unspeakable");
        return word.text;
    }
    static Word decode(std::string_view bytes) {
        ++Word::decodings;
        if (bytes == "?") throw std::runtime_error("unreadable");
        return {std::string(bytes)};
    }
};

namespace snowshed {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Numbers = Cache<int, int>;
using Done = Completion<int, int>;

std::optional<int> twice(int key) {
    return key == 0 ? std::nullopt : std::optional(2 * key);
}

std::map<int, int> all_twice(const std::vector<int>& keys) {
    std::map<int, int> rows;
    for (const auto key : keys) {
        if (key != 0) rows[key] = 2 * key;
    }
    return rows;
}

template <class Value>
std::string cause_of(const Result<Value>& result) {
    return result.error() != nullptr ? result.error()->message : "no error";
}

class Library : public testing::Test {
protected:
    template <class Key = int, class Value = int, class Load>
    Cache<Key, Value> cache(Load load, std::string_view pattern = "{}") {
        return shield->cache<Key, Value>(fmt::format("c{}:{}", ++caches, pattern), db, {.ttl = 10min}, std::move(load));
    }

    std::optional<Shield> shield{std::in_place};
    Origin db = shield->origin("db", {.max_concurrency = 1, .timeout = 30s});
    int caches = 0;
};

TEST_F(Library, TakesEveryFormOfLoader) {
    const auto one_later = [](int key, const Done& done) { std::thread([=] { done(twice(key)); }).detach(); };
    const auto all_later = [](const std::vector<int>& keys, const Done& done) {
        std::thread([=] { done(all_twice(keys)); }).detach();
    };
    const auto move_only = [owned = std::make_unique<int>(2)](int key) { return twice(key * *owned / 2); };
    for (const auto& numbers :
         {cache(twice), cache(all_twice), cache(one_later), cache(all_later), cache(std::ref(move_only))}) {
        EXPECT_EQ(*numbers.get(-21), -42);
        const auto missing = numbers.get(0);
        EXPECT_EQ(missing.outcome(), Outcome::missing);
        EXPECT_FALSE(missing || missing.error() != nullptr);
    }
}

TEST_F(Library, GetManyKeepsTheOrderAndLoadsItsMissesInOneQuery) {
    std::vector<std::vector<int>> asked;
    const auto numbers = cache([&](const std::vector<int>& keys) { return all_twice(asked.emplace_back(keys)); });
    ASSERT_TRUE(numbers.get(2));
    std::vector<int> values;
    for (const auto& result : numbers.get_many({3, 2, 0, 1, 3})) values.push_back(result ? *result : -1);
    EXPECT_THAT(values, ElementsAre(6, 4, -1, 2, 6));
    EXPECT_THAT(asked, ElementsAre(ElementsAre(2), ElementsAre(3, 0, 1)));
    EXPECT_TRUE(numbers.get_many({}).empty());
}

TEST_F(Library, ACallbackNeverBlocksAndAHitCallsBackAtOnce) {
    std::latch may_load(1);
    const auto numbers = cache([&](int key) { return may_load.wait(), twice(key); });
    std::promise<int> promise;
    auto later = promise.get_future();
    numbers.get(1, [](const Result<int>&) { throw std::runtime_error("harms nobody else"); });
    numbers.get(1, [promise = std::move(promise)](const Result<int>& result) mutable { promise.set_value(*result); });
    may_load.count_down();
    EXPECT_EQ(later.get(), 2);
    int at_once = 0;
    numbers.get(1, [&](const Result<int>& result) { at_once = *result; });
    EXPECT_EQ(at_once, 2);
}

TEST_F(Library, ASetBeatsTheLoadThatIsRunningAndAnInvalidationBeatsTheSet) {
    std::latch loading(1);
    std::latch may_end(1);
    const auto numbers = cache([&](int key) {
        if (!loading.try_wait()) loading.count_down();
        may_end.wait();
        return twice(key);
    });
    auto early = std::async(std::launch::async, [&] { return numbers.get(1); });
    loading.wait();
    EXPECT_EQ(numbers.set(1, 7).status(), WriteResult::Status::applied);
    may_end.count_down();
    EXPECT_TRUE(early.get());
    ASSERT_TRUE(numbers.get(2));
    EXPECT_EQ(*numbers.get(1), 7);
    EXPECT_TRUE(numbers.invalidate(1));
    EXPECT_EQ(*numbers.get(1), 2);
}

TEST_F(Library, TupleKeysReachTheLoaderWholeAndAmbiguousOnesAreRefused) {
    using Key = std::tuple<std::string, std::string, std::uint64_t>;
    const auto names = cache<Key, std::string>(
        [](const Key& key) { return std::optional(fmt::format("{}|{}|{}", get<0>(key), get<1>(key), get<2>(key))); },
        "{}:{}/{}");
    EXPECT_EQ(*names.get({"a", "b:c", UINT64_MAX}), "a|b:c|18446744073709551615");
    EXPECT_THAT(cause_of(names.get({"a:b", "c", UINT64_MAX})), HasSubstr("separator"));
    EXPECT_THAT(cause_of(names.get({"", "c", 1})), HasSubstr("empty"));
    EXPECT_THAT(cause_of(names.get({std::string(70'000, 'k'), "c", 1})), HasSubstr("at most"));
    EXPECT_FALSE(names.invalidate({"a:b", "c", 1}).error().retryable());
}

TEST_F(Library, EveryShapeOfKeyHitsItsOwnEntryAndNoOther) {
    const auto expect_hits = [&]<class Key>(std::string_view pattern, const std::vector<Key>& keys) {
        auto positions = cache<Key, long>(
            [keys](const Key& key) { return std::optional(std::ranges::find(keys, key) - keys.begin()); }, pattern);
        std::ignore = positions.get_many(keys);
        const auto again = positions.get_many(keys);
        for (std::size_t at = 0; at < keys.size(); ++at) EXPECT_EQ(*again[at], at) << pattern;
        EXPECT_THAT(positions.counters(), testing::Contains(testing::Pair("memory_hits", keys.size()))) << pattern;
        return positions;
    };
    std::vector<int> numbers(100);
    std::iota(numbers.begin(), numbers.end(), -50);
    expect_hits("{}", numbers);
    expect_hits("{}:end", std::vector<std::string>{"a", "a:end", "7", std::string(300, 'k')});
    expect_hits("{}", std::vector<std::uint64_t>{7, UINT64_MAX});
    expect_hits("{}", std::vector<std::tuple<int>>{{7}, {-7}});
    expect_hits("{}-{}", std::vector<std::pair<int, std::string>>{{1, "-2"}, {-1, "2"}, {1, "2-"}});
    EXPECT_THAT(cause_of(expect_hits("{id:int}", std::vector<std::string>{"7"}).get("07")), HasSubstr("integer"));
    EXPECT_THAT(cause_of(expect_hits("{}0{}", std::vector<std::pair<int, int>>{{1, 101}}).get({101, 1})),
                HasSubstr("separator"));
}

TEST_F(Library, ANestedGetInheritsTheOnlyPermit) {
    std::optional<Numbers> fibonacci;
    fibonacci = cache(
        [&](int key) { return std::optional(key < 2 ? key : *fibonacci->get(key - 1) + *fibonacci->get(key - 2)); });
    EXPECT_EQ(*fibonacci->get(20), 6765);
}

TEST_F(Library, ACycleIsAnErrorAndNotAWait) {
    std::optional<Numbers> ring;
    ring = cache([&](int key) {
        const auto next = ring->get((key + 1) % 3);
        if (!next) throw std::runtime_error(cause_of(next));
        return std::optional(*next);
    });
    EXPECT_THAT(cause_of(ring->get(0)), HasSubstr("cycle"));
}

TEST_F(Library, AHitNeitherAllocatesNorDecodes) {
    const auto words = cache<std::string, Word>([](const std::string& key) { return std::optional(Word{key}); });
    const std::string key(100, 'k');
    // The load, then the first hit.
    for (auto read = 0; read < 2; ++read) ASSERT_TRUE(words.get(key));
    const std::pair before(allocations, Word::decodings.load());
    std::size_t bytes = 0;
    for (auto read = 0; read < 100'000; ++read) bytes += words.get(key)->text.size();
    const std::pair after(allocations, Word::decodings.load());
    EXPECT_EQ(after, before);
    EXPECT_EQ(bytes, 100U * 100'000);
}

TEST_F(Library, AHerdSharesOneDecoding) {
    std::latch may_load(1);
    const auto words = cache<int, Word>([&](int) { return may_load.wait(), std::optional(Word{"shared"}); });
    const int before = Word::decodings;
    std::latch answered(50);
    for (auto reader = 0; reader < 50; ++reader) words.get(1, [&](const Result<Word>&) { answered.count_down(); });
    may_load.count_down();
    answered.wait();
    EXPECT_EQ(words.get(1)->text, "shared");
    EXPECT_EQ(Word::decodings - before, 1);
}

TEST_F(Library, ResultsAndCachesOutliveTheShield) {
    std::optional words =
        cache<int, Word>([](int key) { return std::optional(Word{std::string(50, 'a') + std::to_string(key)}); });
    std::vector<Result<Word>> kept;
    kept.reserve(20);
    for (auto read = 0; read < 20; ++read) kept.push_back(words->get(1));
    words->invalidate(1);
    shield.reset();
    EXPECT_THAT(cause_of(words->get(2)), HasSubstr("gone"));
    words.reset();
    std::thread([&] {
        for (const auto& result : std::exchange(kept, {})) EXPECT_EQ(result->text, std::string(50, 'a') + "1");
    }).join();
}

TEST_F(Library, ClosingStopsTheLoaderAndEndsItsRead) {
    std::latch loading(1);
    const auto numbers = cache([&](int key) {
        std::latch stopped(1);
        const std::stop_callback on_stop(load_stop_token(), [&] { stopped.count_down(); });
        loading.count_down();
        stopped.wait();
        return twice(key);
    });
    auto reading = std::async(std::launch::async, [&] { return numbers.get(1); });
    loading.wait();
    shield.reset();
    EXPECT_EQ(reading.get().outcome(), Outcome::failed);
}

TEST_F(Library, WhatALoaderOrACodecThrowsBecomesTheReadsError) {
    EXPECT_EQ(cause_of(cache([](int) -> std::optional<int> { throw std::runtime_error("no database"); }).get(1)),
              "no database");
    EXPECT_THAT(cause_of(cache([](int) -> std::optional<int> { throw 7; }).get(1)), HasSubstr("threw"));
    EXPECT_THAT(cause_of(cache([](int, const Done&) {}).get(1)), HasSubstr("dropped"));
    const auto words = cache<int, Word>(
        [](const std::vector<int>&) { return std::map<int, Word>{{1, {"!"}}, {2, {"?"}}, {3, {"fine"}}}; });
    const auto results = words.get_many({1, 2, 3});
    EXPECT_THAT(cause_of(results[0]), HasSubstr("unspeakable"));
    EXPECT_THAT(cause_of(results[1]), HasSubstr("unreadable"));
    EXPECT_THAT(cause_of(words.get(2)), HasSubstr("unreadable"));
    EXPECT_EQ(results[2]->text, "fine");
    EXPECT_THAT(words.set(1, {"!"}).error().message, HasSubstr("unspeakable"));
}

TEST_F(Library, BadSettingsAreRefusedByName) {
    const auto says = [](const char* cause) { return ThrowsMessage<SetupError>(HasSubstr(cause)); };
    EXPECT_THAT([] { Shield({.redis = "http://127.0.0.1"}); }, says("redis"));
    EXPECT_THAT([] { Shield({.nodes = 0}); }, says("nodes"));
    EXPECT_THAT([&] { (void)shield->origin("db"); }, says("already"));
    EXPECT_THAT([&] { (void)shield->origin("other", {.max_concurrency = 0}); }, says("max_concurrency"));
    const auto add = [&](const char* pattern, const CacheOptions& options, Origin origin) {
        return [=, this] { (void)shield->cache<int, int>(pattern, origin, options, twice); };
    };
    add("a:{}", {.ttl = 1s}, db)();
    EXPECT_THAT(add("a:{}", {.ttl = 1s}, db), says("already"));
    EXPECT_THAT(add("b:{}", {}, db), says("ttl"));
    EXPECT_THAT(add("b:{}:{}", {.ttl = 1s}, db), says("1 placeholder"));
    EXPECT_THAT(add("b:{", {.ttl = 1s}, db), says("brace"));
    Shield other;
    EXPECT_THAT(add("b:{}", {.ttl = 1s}, other.origin("db")), says("another Shield"));
}

TEST(LibraryOnRedis, NoThreadReadsAValueFromBeforeAnInvalidationThatHasReturned) {
    const lab::RedisServer redis;
    const lab::TempFolder state;
    std::atomic<int> committed = 0;
    std::atomic<int> invalidated = 0;
    std::atomic<int> outdated = 0;
    Shield shield({.redis = redis.url(), .state_dir = state.path()});
    const auto numbers = shield.cache<int, int>("n:{}", shield.origin("db"), {.ttl = 10min},
                                                [&](int) { return std::optional(committed.load()); });
    const auto read_on = [&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::yield()) {
            const int least = invalidated;
            if (const auto result = numbers.get(1); result && *result < least) ++outdated;
        }
    };
    const std::array readers{std::jthread(read_on), std::jthread(read_on)};
    while (++committed <= 200) {
        ASSERT_TRUE(numbers.invalidate(1));
        invalidated = committed.load();
        ASSERT_EQ(*numbers.get(1), committed);
    }
    EXPECT_EQ(outdated, 0);
}

}  // namespace
}  // namespace snowshed
