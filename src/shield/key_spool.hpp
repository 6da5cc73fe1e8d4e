#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace snowshed {

/// Keys in a nameless temporary file, written once and then read once, so that any number take no memory and a
/// query need not stay open while they are loaded.
class KeySpool {
public:
    [[nodiscard]] static Expected<KeySpool> open();

    void add(std::string_view key);
    /// Ends the writing. Fails if any of it did.
    [[nodiscard]] Expected<void> rewind();
    /// Empty at the end.
    [[nodiscard]] std::vector<std::string> take(std::size_t most);
    [[nodiscard]] std::size_t size() const { return size_; }

private:
    explicit KeySpool(std::FILE* file) : file_(file, std::fclose) {}

    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
    std::size_t size_ = 0;
};

}  // namespace snowshed
