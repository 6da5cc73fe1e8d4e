#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace snowshed {

/// A set of key hashes that never denies one that was added. Each lies within one cache line. It is made with room
/// for half as many again as it starts with; at that fill about one absent key in a thousand passes.
class BloomFilter {
public:
    explicit BloomFilter(std::span<const std::uint64_t> hashes)
        : room_(hashes.size() + hashes.size() / 2 + 10'000), blocks_(room_ * bits_per_key / 512) {
        for (const auto hash : hashes) add(hash);
    }

    void add(std::uint64_t hash) {
        if (may_contain(hash)) return;
        auto& block = blocks_[place_of(hash)];
        for (std::size_t word = 0; word < block.words.size(); ++word) block.words[word] |= bit_of(hash, word);
        ++size_;
    }

    [[nodiscard]] bool may_contain(std::uint64_t hash) const {
        const auto& block = blocks_[place_of(hash)];
        for (std::size_t word = 0; word < block.words.size(); ++word) {
            if ((block.words[word] & bit_of(hash, word)) == 0) return false;
        }
        return true;
    }

    [[nodiscard]] bool is_overfull() const { return size_ > room_; }

private:
    static constexpr std::size_t bits_per_key = 16;
    struct alignas(64) Block {
        std::array<std::uint64_t, 8> words{};
    };

    [[nodiscard]] std::size_t place_of(std::uint64_t hash) const { return (hash >> 32U) * blocks_.size() >> 32U; }
    static std::uint64_t bit_of(std::uint64_t hash, std::size_t word) {
        return std::uint64_t{1} << ((hash * 0x9e3779b97f4a7c15U) >> (16 + 6 * word) & 63U);
    }

    std::size_t room_;
    std::vector<Block> blocks_;
    std::size_t size_ = 0;
};

}  // namespace snowshed
