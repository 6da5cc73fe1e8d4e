#include "base/reclaim.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

namespace snowshed {
namespace {

bool register_for_fences() noexcept {
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

// The first time takes the kernel some 20 ms once a process has a second thread, and no time before that.
[[maybe_unused]] const bool registered_before_main = register_for_fences();

}  // namespace

struct Reclaimer::Leftovers {
    std::mutex mutex;
    std::vector<Retired> retired;
};

Reclaimer::Leftovers& Reclaimer::leftovers() {
    static auto* const all = new Leftovers;
    return *all;
}

Reclaimer::Reclaimer() {
    static const bool can_fence = register_for_fences();
    Pin::writer_fences = can_fence;
}

Reclaimer::~Reclaimer() {
    collect();
    auto& left = leftovers();
    const std::lock_guard lock(left.mutex);
    left.retired.insert(left.retired.end(), retired_.begin(), retired_.end());
}

void Reclaimer::retire(void* object, Destroy destroy, std::size_t bytes) {
    constexpr std::size_t worth_collecting = std::size_t{256} << 10U;
    retired_.push_back({object, destroy, 0});
    // The second bound keeps collecting linear while a stalled reader lets nothing go.
    bytes_since_collect_ += bytes;
    if (bytes_since_collect_ > std::max(worth_collecting, retired_.size() * 16)) collect();
}

void Reclaimer::collect() {
    bytes_since_collect_ = 0;
    {
        auto& left = leftovers();
        const std::lock_guard lock(left.mutex);
        retired_.insert(retired_.end(), left.retired.begin(), left.retired.end());
        left.retired.clear();
    }
    if (retired_.empty()) return;

    const auto ending = Pin::epoch.fetch_add(1);
    // Every other thread passes a full barrier.
    if (Pin::writer_fences && syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0) return;
    auto oldest_pin = ending + 1;
    std::vector<const void*> marked;
    for (unsigned index = 0, threads = thread_index_bound(); index < threads; ++index) {
        // The pin comes first: a mark is set under a pin, so once that pin is seen to be over, so is the mark.
        const auto& reader = Pin::readers[index];
        if (const auto pinned = reader.epoch.load(); pinned != 0) oldest_pin = std::min(oldest_pin, pinned);
        for (const auto& mark : reader.marks) {
            if (const auto* const object = mark.load(std::memory_order_acquire)) marked.push_back(object);
        }
    }
    std::ranges::sort(marked);
    for (auto& each : retired_) {
        if (each.epoch == 0) each.epoch = ending;
    }
    std::erase_if(retired_, [&](const Retired& each) {
        if (each.epoch >= oldest_pin || std::ranges::binary_search(marked, each.object)) return false;
        each.destroy(each.object);
        return true;
    });
}

}  // namespace snowshed
