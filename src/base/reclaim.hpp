// Frees what readers on other threads may still be looking at, without their taking a lock or bumping a count.
//
// A reader pins the present epoch in a cache line of its own while it looks. Whatever is unlinked is freed once
// every pin is newer. A reader that wants to keep an entry past its pin puts it in one of its marks, and a marked
// entry waits. Marks may be cleared from any thread, and may outlive the memory tier.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "base/thread_index.hpp"

namespace snowshed {

/// While one lives, entries that this thread finds stay valid. Pins nest. Keep them brief.
class Pin {
public:
    using Mark = std::atomic<const void*>;

    [[gnu::always_inline]] Pin()
        : reader_(readers[thread_index()]), outermost_(reader_.epoch.load(std::memory_order_relaxed) == 0) {
        if (!outermost_) return;
        // The pin must be visible before the table is read. Where it can, the writer pays for that, and seldom.
        if (writer_fences.load(std::memory_order_relaxed)) [[likely]] {
            reader_.epoch.store(epoch.load(std::memory_order_acquire), std::memory_order_release);
            std::atomic_signal_fence(std::memory_order_seq_cst);
        } else {
            reader_.epoch.exchange(epoch.load(std::memory_order_acquire));
        }
    }
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() {
        if (outermost_) reader_.epoch.store(0, std::memory_order_release);
    }

    /// Keeps the object until null is stored in the mark. Null if this thread's marks are all in use.
    [[nodiscard]] Mark* mark(const void* object) const {
        for (auto& mark : reader_.marks) {
            if (mark.load(std::memory_order_acquire) != nullptr) continue;
            mark.store(object, std::memory_order_release);
            return &mark;
        }
        return nullptr;
    }

private:
    friend class Reclaimer;

    struct alignas(64) Reader {
        std::atomic<std::uint64_t> epoch;
        std::array<Mark, 7> marks;
    };

    // Pages that no thread touches cost nothing.
    static inline std::array<Reader, most_threads> readers{};
    alignas(64) static inline std::atomic<std::uint64_t> epoch{1};
    static inline std::atomic<bool> writer_fences = false;

    Reader& reader_;
    bool outermost_;
};

/// The writer's side. One thread.
class Reclaimer {
public:
    using Destroy = void (*)(void*);

    Reclaimer();
    Reclaimer(const Reclaimer&) = delete;
    Reclaimer& operator=(const Reclaimer&) = delete;
    /// What is still marked passes to the next reclaimer that collects.
    ~Reclaimer();

    /// The object is already unreachable for new readers.
    void retire(void* object, Destroy destroy, std::size_t bytes);
    /// Frees what can be freed. `retire` calls it by itself when much has gathered.
    void collect();

private:
    struct Retired {
        void* object;
        Destroy destroy;
        std::uint64_t epoch;
    };
    struct Leftovers;
    static Leftovers& leftovers();

    std::vector<Retired> retired_;
    std::size_t bytes_since_collect_ = 0;
};

}  // namespace snowshed
