// Both compressed forms are written with stored blocks: setting up a compressor costs more than all the rest of a run.
#include "fuzz/binlog_events.hpp"

#include <zlib.h>

#include "fuzz/input.hpp"

namespace snowshed::fuzz::events {
namespace {

std::string packed(std::size_t number) {
    return number < 251 ? little_endian(number, 1) : "\xfd" + little_endian(number, 3);
}

std::string counted(std::string_view bytes) {
    return packed(bytes.size()).append(bytes);
}

}  // namespace

std::string event(int type, std::string_view body, std::uint64_t end, std::uint64_t flags) {
    auto bytes = "time"s + static_cast<char>(type) + "\1\0\0\0"s;
    bytes.append(little_endian(19 + body.size(), 4)).append(little_endian(end, 4)).append(little_endian(flags, 2));
    return bytes.append(body);
}

std::string format_body(bool has_checksums) {
    return "\4\0"s + static_cast<char>(has_checksums) + "csum";
}

std::string query_body(std::string_view text) {
    return (little_endian(0, 8) + "\4\0\0\2\0??shop\0"s).append(text);
}

std::string table_map_body(std::string_view table, std::string_view types, std::string_view metadata) {
    return little_endian(5, 8) + "\4shop\0"s + counted(table) + '\0' + counted(types) + counted(metadata);
}

std::string rows_body(bool is_v2, std::size_t width, std::string_view rest) {
    return (little_endian(5, 8) + (is_v2 ? "\3\0?"s : "") + packed(width)).append(rest);
}

std::string payload_body(std::string_view events, bool is_framed) {
    auto body = "\2" + counted(packed(is_framed ? 0 : 255)) + "\3" + counted(packed(events.size())) + '\0';
    if (is_framed)
        body += "\x28\xb5\x2f\xfd\xa0" + little_endian(events.size(), 4) + little_endian(events.size() * 8 + 1, 3);
    return body.append(events);
}

std::string compressed_part(std::string_view plain) {
    const auto sum = adler32_z(1, reinterpret_cast<const Bytef*>(plain.data()), plain.size());
    auto part = "\x82" + big_endian(plain.size(), 2) + "\x78\1\1";
    part += little_endian(plain.size(), 2) + little_endian(~plain.size(), 2);
    return part.append(plain) + big_endian(sum, 4);
}

}  // namespace snowshed::fuzz::events
