#include "feeds/mysql/compression.hpp"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>

#include "feeds/source/byte_reader.hpp"

namespace snowshed::feeds::mysql {
namespace {

constexpr std::size_t largest = std::size_t{64} << 20U;
/// How far each format can compress at best. No room is made for a size that the bytes could not fill.
constexpr std::size_t best_zlib_ratio = 1032;
constexpr std::size_t best_zstd_ratio = 32768;

}  // namespace

std::optional<std::string> unpack_part(std::string_view packed) {
    ByteReader bytes(packed);
    const auto header = bytes.byte();
    const auto size = bytes.big_endian(header & 7U);
    if ((header & 0xf0U) != 0x80 || size > std::min(largest, packed.size() * best_zlib_ratio)) return std::nullopt;
    std::string plain(size, '\0');
    uLongf written = size;
    const auto status = uncompress(reinterpret_cast<Bytef*>(plain.data()), &written,
                                   reinterpret_cast<const Bytef*>(bytes.rest().data()), bytes.rest().size());
    return status == Z_OK && written == size ? std::optional(std::move(plain)) : std::nullopt;
}

std::optional<std::string> unpack_transaction(std::string_view body) {
    enum : std::uint8_t { end_of_header = 0, method_field = 2, plain_size_field = 3, no_method = 255 };
    ByteReader bytes(body);
    std::uint64_t method = 0;
    std::uint64_t size = 0;
    for (auto field = bytes.packed(); field != end_of_header; field = bytes.packed()) {
        const auto value = ByteReader(bytes.take(bytes.packed())).packed();
        if (field == method_field) method = value;
        if (field == plain_size_field) size = value;
    }
    if (!bytes.ok() || size > std::min(largest, bytes.rest().size() * best_zstd_ratio)) return std::nullopt;
    if (method == no_method) return std::string(bytes.rest());
    std::string plain(size, '\0');
    const auto written = ZSTD_decompress(plain.data(), size, bytes.rest().data(), bytes.rest().size());
    return written == size && size > 0 ? std::optional(std::move(plain)) : std::nullopt;
}

}  // namespace snowshed::feeds::mysql
