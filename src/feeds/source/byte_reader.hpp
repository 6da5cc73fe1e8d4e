#pragma once

#include <cstdint>
#include <string_view>

namespace snowshed::feeds {

/// Takes fields from the front of a peer's bytes. Past their end it fails for good, and gives zeros and empty text.
class ByteReader {
public:
    explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

    [[nodiscard]] bool ok() const { return ok_; }
    [[nodiscard]] std::string_view rest() const { return rest_; }

    void refuse() {
        ok_ = false;
        rest_ = {};
    }

    std::string_view take(std::uint64_t size) {
        if (size > rest_.size()) refuse();
        const auto taken = rest_.substr(0, size);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    /// Text that ends in a zero byte.
    std::string_view terminated() {
        const auto text = take(rest_.find('\0'));
        take(1);
        return text;
    }

    std::uint8_t byte() { return static_cast<std::uint8_t>(big_endian(1)); }

    std::uint64_t big_endian(std::size_t size) {
        std::uint64_t number = 0;
        for (const char each : take(size)) number = number << 8U | static_cast<unsigned char>(each);
        return number;
    }

    std::uint64_t little_endian(std::size_t size) {
        const auto bytes = take(size);
        std::uint64_t number = 0;
        for (auto i = bytes.size(); i > 0; --i) number = number << 8U | static_cast<unsigned char>(bytes[i - 1]);
        return number;
    }

    /// MySQL's length-encoded integer.
    std::uint64_t packed() {
        const auto first = byte();
        return first < 252 ? first : little_endian(first == 252 ? 2 : first == 253 ? 3 : 8);
    }

private:
    std::string_view rest_;
    bool ok_ = true;
};

}  // namespace snowshed::feeds
