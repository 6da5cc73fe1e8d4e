#include "redis/fields.hpp"

#include "base/split.hpp"

namespace snowshed::redis {
namespace {

std::string_view find_field(std::string_view text, std::string_view name, char between_fields, char after_name) {
    while (!text.empty()) {
        auto field = take_until(text, between_fields);
        if (take_until(field, after_name) == name) return take_until(field, '\r');
    }
    return {};
}

}  // namespace

std::string_view info_field(std::string_view info, std::string_view name) {
    return find_field(info, name, '\n', ':');
}

std::string_view client_field(std::string_view line, std::string_view name) {
    return find_field(line, name, ' ', '=');
}

resp::Reply map_field(const resp::Reply& map, std::string_view name) {
    const auto parts = map.elements();
    for (std::size_t at = 0; at + 1 < parts.size(); at += 2) {
        if (parts[at].text() == name) return parts[at + 1];
    }
    return resp::Reply({});
}

}  // namespace snowshed::redis
