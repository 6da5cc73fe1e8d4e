#include "base/thread_index.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <vector>

namespace snowshed {
namespace detail {
namespace {

struct Indexes {
    std::mutex mutex;
    std::vector<bool> taken;
    pthread_key_t at_thread_end{};
};

Indexes& indexes() {
    // Never destroyed, and told by a pthread key: both outlast the thread_local objects that may still read.
    static auto* const all = [] {
        auto* const made = new Indexes;
        pthread_key_create(&made->at_thread_end, [](void* owner) {
            auto& self = *static_cast<Indexes*>(owner);
            const std::lock_guard lock(self.mutex);
            self.taken[current_thread_index] = false;
            current_thread_index = no_thread_index;
        });
        return made;
    }();
    return *all;
}

}  // namespace

unsigned take_thread_index() {
    auto& all = indexes();
    const std::lock_guard lock(all.mutex);
    const auto index = static_cast<unsigned>(std::find(all.taken.begin(), all.taken.end(), false) - all.taken.begin());
    if (index == most_threads) throw std::length_error("Snowshed is used by too many threads at once");
    if (index == all.taken.size()) all.taken.push_back(false);
    all.taken[index] = true;
    pthread_setspecific(all.at_thread_end, &all);
    return current_thread_index = index;
}

}  // namespace detail

unsigned thread_index_bound() {
    auto& all = detail::indexes();
    const std::lock_guard lock(all.mutex);
    return static_cast<unsigned>(all.taken.size());
}

}  // namespace snowshed
