#include "base/thread_pool.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>

namespace snowshed {
namespace {

TEST(ThreadPool, NoTaskWaitsBehindAnotherAndIdleThreadsEnd) {
    std::latch all_running(21);
    ThreadPool pool("test", 1ms);
    for (int i = 0; i < 20; ++i) pool.submit([&] { all_running.arrive_and_wait(); });
    EXPECT_EQ(pool.threads(), 20U);
    all_running.arrive_and_wait();
    while (pool.threads() > 0) std::this_thread::yield();
}

TEST(ThreadPool, DestructorRunsWhatIsQueuedAndWhatThatSubmits) {
    std::atomic<int> ran = 0;
    {
        ThreadPool pool("test");
        for (int i = 0; i < 100; ++i) pool.submit([&] { pool.submit([&] { ++ran; }); });
    }
    EXPECT_EQ(ran, 100);
}

}  // namespace
}  // namespace snowshed
