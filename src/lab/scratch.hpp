// The lab starts real servers for the drill and for tests. Everything in it blocks, and throws std::runtime_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace snowshed::lab {

/// A new folder that only its owner can enter, removed with all that it holds by the destructor.
class TempFolder {
public:
    TempFolder();
    TempFolder(const TempFolder&) = delete;
    TempFolder& operator=(const TempFolder&) = delete;
    ~TempFolder();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    [[nodiscard]] std::string file(std::string_view name) const { return path_ / name; }
    /// Returns the file's path.
    std::string write(std::string_view name, std::string_view text) const;

private:
    std::filesystem::path path_;
};

/// An unused loopback port that this process has not been given before. It lies below the range of outgoing
/// connections, so it stays free while its server is down, and so does the Cluster bus port 10,000 above it.
[[nodiscard]] std::uint16_t free_port();

/// Polls until the condition holds. False if it did not in time.
[[nodiscard]] bool eventually(const std::function<bool()>& condition, Duration patience = 30s);

}  // namespace snowshed::lab
