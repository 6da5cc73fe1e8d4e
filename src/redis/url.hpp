#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "core/rules/key.hpp"
#include "net/endpoint.hpp"
#include "net/tls.hpp"

namespace snowshed::redis {

/// Where Redis is and how to get in.
struct Url {
    enum class Mode { standalone, sentinel, cluster };

    Mode mode = Mode::standalone;
    /// The server, the sentinels, or some nodes of the cluster.
    std::vector<net::Endpoint> seeds;
    std::string primary_name;  ///< Sentinel only.
    std::string username;      ///< Empty for the default user.
    std::string password;
    std::string sentinel_username;
    std::string sentinel_password;
    Database db = 0;
    bool tls = false;
    net::TlsFiles tls_files;

    /// An error never repeats the password.
    [[nodiscard]] static Expected<Url> parse(std::string_view text);
    /// Without its secrets.
    [[nodiscard]] std::string to_string() const;
};

}  // namespace snowshed::redis
