#include "shield/hot_list.hpp"

#include <cerrno>
#include <fstream>
#include <sstream>

#include "resp/reply.hpp"
#include "resp/writer.hpp"

namespace snowshed {
namespace {

constexpr auto file_name = "hot-keys";
constexpr std::string_view format_name = "snowshed-hot-keys";
constexpr std::string_view format_version = "1";

}  // namespace

std::string encode_hot_list(const std::vector<Key>& keys) {
    std::string bytes;
    resp::write_array(bytes, 2 + 2 * keys.size());
    resp::write_bulk(bytes, format_name);
    resp::write_bulk(bytes, format_version);
    for (const auto& key : keys) {
        resp::write_integer(bytes, key.db);
        resp::write_bulk(bytes, key.name);
    }
    return bytes;
}

std::optional<std::vector<Key>> decode_hot_list(std::string_view bytes) {
    if (resp::ReplyScanner().scan(bytes) != resp::ReplyScanner::Status::complete) return std::nullopt;
    const auto parts = resp::Reply(bytes).elements();
    std::vector<Key> keys;
    for (std::size_t at = 2; at + 1 < parts.size(); at += 2) {
        keys.push_back({static_cast<Database>(parts[at].integer()), std::string(parts[at + 1].text())});
    }
    // This checks the name, the version, and each part's type and range.
    return encode_hot_list(keys) == bytes ? std::optional(std::move(keys)) : std::nullopt;
}

Expected<void> save_hot_list(const std::filesystem::path& state_dir, const std::vector<Key>& keys) {
    const auto path = state_dir / file_name;
    // With no Redis there is no log, and so perhaps no folder yet.
    if (std::error_code ignored; create_directories(state_dir, ignored))
        permissions(state_dir, std::filesystem::perms::owner_all, ignored);
    const auto draft = path.string() + ".new";
    std::ofstream file(draft, std::ios::binary);
    file << encode_hot_list(keys);
    file.close();
    if (!file || std::rename(draft.c_str(), path.c_str()) != 0) {
        return fail(Fault::system, "cannot write {}: {}", path.string(), system_message(errno));
    }
    return {};
}

Expected<std::vector<Key>> read_hot_list(const std::filesystem::path& state_dir) {
    const auto path = state_dir / file_name;
    const std::ifstream file(path, std::ios::binary);
    if (!file && errno == ENOENT) return std::vector<Key>();
    std::ostringstream text;
    text << file.rdbuf();
    auto keys = decode_hot_list(text.view());
    if (!keys) return fail(Fault::system, "{} is damaged, or of a later version", path.string());
    return std::move(*keys);
}

}  // namespace snowshed
