#pragma once

#include <cstdint>
#include <vector>

namespace snowshed {

/// Remembers recent hashes in fixed room: a new one pushes out whichever has its place.
class RecentHashes {
public:
    /// `size` is a power of two.
    explicit RecentHashes(std::size_t size) : places_(size) {}

    void add(std::uint32_t hash) { place(hash) = hash; }
    [[nodiscard]] bool contains(std::uint32_t hash) const { return places_[hash & (places_.size() - 1)] == hash; }
    /// Says whether it was there.
    bool remove(std::uint32_t hash) {
        const bool found = contains(hash);
        if (found) place(hash) = ~hash;
        return found;
    }
    [[nodiscard]] std::size_t size() const { return places_.size(); }

private:
    std::uint32_t& place(std::uint32_t hash) { return places_[hash & (places_.size() - 1)]; }

    std::vector<std::uint32_t> places_;
};

}  // namespace snowshed
