#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "net/endpoint.hpp"
#include "net/tls.hpp"

namespace snowshed::origins {

struct Url {
    enum class Kind { mysql, postgres, sqlite, http };

    /// No error quotes the text: a mistyped URL can have its password anywhere.
    [[nodiscard]] static Expected<Url> parse(std::string_view text, const std::filesystem::path& base_folder);
    /// What to add to an error in setting up TLS.
    [[nodiscard]] std::string_view tls_advice() const;

    Kind kind = Kind::sqlite;
    net::Endpoint server;
    std::string user;
    std::string password;
    /// A database's name, SQLite's file, or an HTTP origin's path, still encoded and with no slash at its end.
    std::string path;
    /// When set, its authority is too, and the server is always verified.
    std::optional<net::TlsFiles> tls;
    /// For libpq.
    std::map<std::string, std::string> parameters;
    /// An HTTP origin's own query, still encoded.
    std::string query;
    /// Without secrets.
    std::string shown;
};

}  // namespace snowshed::origins
