#include "shield/key_spool.hpp"

#include <cerrno>
#include <cstdint>

namespace snowshed {

Expected<KeySpool> KeySpool::open() {
    auto* const file = std::tmpfile();
    if (file == nullptr) return fail(Fault::system, "cannot make a temporary file: {}", system_message(errno));
    return KeySpool(file);
}

void KeySpool::add(std::string_view key) {
    const auto size = static_cast<std::uint32_t>(key.size());
    std::fwrite(&size, sizeof size, 1, file_.get());
    std::fwrite(key.data(), 1, key.size(), file_.get());
    ++size_;
}

Expected<void> KeySpool::rewind() {
    if (std::fflush(file_.get()) != 0 || std::ferror(file_.get()) != 0 || std::fseek(file_.get(), 0, SEEK_SET) != 0) {
        return fail(Fault::system, "cannot write a temporary file: {}", system_message(errno));
    }
    return {};
}

std::vector<std::string> KeySpool::take(std::size_t most) {
    std::vector<std::string> keys;
    for (std::uint32_t size = 0; keys.size() < most && std::fread(&size, sizeof size, 1, file_.get()) == 1;) {
        auto& key = keys.emplace_back(size, '\0');
        key.resize(std::fread(key.data(), 1, size, file_.get()));
    }
    return keys;
}

}  // namespace snowshed
