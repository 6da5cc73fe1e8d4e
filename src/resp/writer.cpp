#include "resp/writer.hpp"

namespace snowshed::resp {

void write_map(std::string& out, std::size_t pairs, Protocol protocol) {
    if (protocol == Protocol::resp3) return write_header(out, '%', pairs);
    write_array(out, pairs * 2);
}

void write_command(std::string& out, std::span<const std::string_view> args) {
    write_array(out, args.size());
    for (const auto arg : args) write_bulk(out, arg);
}

std::string command(std::span<const std::string_view> args) {
    std::size_t size = 16;
    for (const auto arg : args) size += arg.size() + 16;
    std::string out;
    out.reserve(size);
    write_command(out, args);
    return out;
}

std::string command(std::initializer_list<std::string_view> args) {
    return command(std::span(args.begin(), args.size()));
}

std::string bulk(std::string_view bytes) {
    std::string out;
    out.reserve(bytes.size() + 16);
    write_bulk(out, bytes);
    return out;
}

std::string integer(std::int64_t number) {
    std::string out;
    write_integer(out, number);
    return out;
}

std::string error(std::string_view message) {
    std::string out = "-";
    for (const char letter : message) out += letter == '\r' || letter == '\n' ? ' ' : letter;
    return out += "\r\n";
}

}  // namespace snowshed::resp
