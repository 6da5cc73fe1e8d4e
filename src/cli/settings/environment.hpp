#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace snowshed::cli {

/// What the meaning of a settings file depends on, besides its text.
struct Environment {
    std::map<std::string, std::string, std::less<>> variables;
    bool is_root = false;
    /// Those that this process may use.
    unsigned cores = 1;

    [[nodiscard]] static Environment of_this_process();

    /// Replaces `${NAME}` and `${NAME:-default}`; `$${` stands for `${` itself. An error holds no variable's value.
    [[nodiscard]] Expected<std::string> expand(std::string_view text) const;
    /// The same, but percent-encodes a variable that stands for a user, a password or a parameter's value.
    [[nodiscard]] Expected<std::string> expand_url(std::string_view text) const;
    /// Where programs keep their state. Empty if there is no such place.
    [[nodiscard]] std::filesystem::path state_folder() const;
};

}  // namespace snowshed::cli
