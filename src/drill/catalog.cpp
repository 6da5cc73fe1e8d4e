#include "drill/catalog.hpp"

#include "resp/reply.hpp"
#include "resp/writer.hpp"

namespace snowshed::drill {

std::string key_of(std::uint32_t id) {
    return std::string(key_prefix) + std::to_string(id);
}

void write_get(std::string& out, std::uint32_t id) {
    const auto key = key_of(id);
    resp::write_command(out, std::array<std::string_view, 2>{"GET", key});
}

Ending judge(std::uint32_t id, std::string_view reply) {
    if (resp::Reply(reply).is_error()) return Ending::refused;
    if (id >= first_absent_id) return resp::Reply(reply).is_nil() ? Ending::absent : Ending::wrong;
    const auto value = resp::Reply(reply).text();
    if (value.size() != value_bytes) return Ending::wrong;
    const auto word = std::to_string(id) + ' ';
    const auto body = value.substr(1);
    if (!body.starts_with(word) || !body.starts_with(body.substr(word.size()))) return Ending::wrong;
    return value[0] == '0' ? Ending::early_value : value[0] == '1' ? Ending::late_value : Ending::wrong;
}

}  // namespace snowshed::drill
