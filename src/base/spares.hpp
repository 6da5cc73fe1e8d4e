#pragma once

#include <deque>
#include <vector>

namespace snowshed {

/// Owns the states of calls that are under way, and uses them again with their buffers. A callback then needs only
/// a reference, which std::function holds without allocating. One thread.
template <class T>
class Spares {
public:
    /// It is as its last user left it.
    [[nodiscard]] T& take() {
        if (idle_.empty()) return all_.emplace_back();
        auto& spare = *idle_.back();
        idle_.pop_back();
        return spare;
    }

    /// It may be destroyed at once.
    void give_back(T& used) {
        idle_.push_back(&used);
        if (idle_.size() == all_.size() && all_.size() > most_kept) *this = {};
    }

private:
    static constexpr std::size_t most_kept = 8192;

    std::deque<T> all_;
    std::vector<T*> idle_;
};

}  // namespace snowshed
