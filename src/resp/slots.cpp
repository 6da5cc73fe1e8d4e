#include "resp/slots.hpp"

#include <array>
#include <boost/crc.hpp>

namespace snowshed::resp {
namespace {

using Tag = std::array<char, 3>;

std::array<Tag, slot_count> find_tags() {
    constexpr std::string_view letters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    std::array<Tag, slot_count> tags{};
    for (const char first : letters) {
        for (const char second : letters) {
            for (const char third : letters) {
                const Tag tag{first, second, third};
                if (auto& kept = tags[slot_of({tag.data(), tag.size()})]; kept[0] == '\0') kept = tag;
            }
        }
    }
    return tags;
}

}  // namespace

std::uint16_t slot_of(std::string_view key) {
    if (const auto open = key.find('{'); open != std::string_view::npos) {
        const auto close = key.find('}', open);
        if (close != std::string_view::npos && close > open + 1) key = key.substr(open + 1, close - open - 1);
    }
    boost::crc_xmodem_t crc;
    crc.process_bytes(key.data(), key.size());
    return crc.checksum() % slot_count;
}

std::string_view tag_of_slot(std::uint16_t slot) {
    static const auto tags = find_tags();
    return {tags[slot].data(), tags[slot].size()};
}

}  // namespace snowshed::resp
