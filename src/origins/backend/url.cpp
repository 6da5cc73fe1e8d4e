#include "origins/backend/url.hpp"

#include <openssl/x509.h>

#include <algorithm>
#include <array>
#include <boost/url/parse.hpp>

#include "base/text.hpp"

namespace snowshed::origins {
namespace {

using Kind = Url::Kind;
using Path = std::filesystem::path;

struct Scheme {
    std::string_view name;
    Kind kind;
    std::uint16_t port;
};

constexpr auto schemes = std::to_array<Scheme>({
    {"mysql", Kind::mysql, 3306},
    {"mariadb", Kind::mysql, 3306},
    {"postgres", Kind::postgres, 5432},
    {"postgresql", Kind::postgres, 5432},
    {"http", Kind::http, 80},
    {"https", Kind::http, 443},
});

tl::unexpected<Error> refuse(std::string_view fault) {
    return fail(Fault::input, "the URL {}", fault);
}

std::string system_authority() {
    const char* const chosen = std::getenv(X509_get_default_cert_file_env());
    return chosen != nullptr ? chosen : X509_get_default_cert_file();
}

/// Reads the options, also under the names that the databases' own clients give them.
struct Options {
    Url& url;
    const Path& base_folder;
    net::TlsFiles files{};
    std::optional<bool> tls{};

    /// False if the option is not ours.
    Expected<bool> read(std::string name, const std::string& value) {
        const bool sql = url.kind != Kind::http;
        if (url.kind == Kind::postgres && is_one_of(name, {"application_name", "options", "target_session_attrs"})) {
            url.parameters[name] = value;
            return true;
        }
        std::erase_if(name, [](char letter) { return letter == '-' || letter == '_'; });
        if (url.kind == Kind::postgres && name == "sslrootcert" && value == "system") {  // as libpq 16 spells it
            return file(system_authority(), files.authority);
        }
        if (is_one_of(name, {"ca", "sslca", "sslrootcert"})) return file(value, files.authority);
        if (name == "sslcert" || (sql && name == "cert")) return file(value, files.certificate);
        if (name == "sslkey" || (sql && name == "key")) return file(value, files.key);
        if (!sql) return false;
        if (name == "socket") return file(value, url.server.path);
        if (!is_one_of(name, {"tls", "ssl", "sslmode"})) return false;
        tls = is_one_of(value,
                        {"true", "require", "required", "verify-ca", "verify_ca", "verify-full", "verify_identity"});
        if (*tls || is_one_of(value, {"false", "disable", "disabled"})) return true;
        return refuse("needs tls=true, which always verifies the server, or tls=false: TLS never falls back");
    }

    Expected<bool> file(const std::string& value, std::string& into) const {
        if (value.empty()) return refuse("has an option that lacks its file");
        into = base_folder / value;
        return true;
    }

    Expected<void> choose_tls() {
        const bool has_files = !files.authority.empty() || !files.certificate.empty() || !files.key.empty();
        if (!tls.value_or(has_files || !url.server.is_local())) {
            return has_files ? refuse("names a TLS file but does not use TLS") : Expected<void>();
        }
        if (!url.server.path.empty()) return refuse("asks for TLS on a unix socket");
        if (files.certificate.empty() != files.key.empty()) return refuse("needs both a certificate and its key");
        if (files.authority.empty()) files.authority = system_authority();
        url.tls = std::move(files);
        return {};
    }
};

Expected<Url> parse_sqlite(std::string_view file, const Path& base_folder) {
    if (file.starts_with("//")) file.remove_prefix(2);
    if (file.empty() || file == ":memory:") return refuse("needs a file: sqlite:PATH");
    // Made absolute, so that SQLite cannot take it for a URI.
    std::error_code ignored;
    const std::string path = std::filesystem::absolute(base_folder / file, ignored);
    return Url{.path = path, .shown = "sqlite:" + printable(path)};
}

/// Boost 1.81 takes whatever it leaves of an authority for the start of the path.
bool has_plain_path(const boost::urls::url_view& parts) {
    return parts.encoded_path().empty() || parts.is_path_absolute();
}

/// It also ends the host 10.0.0.1.example.com after the address, unless the first digit is percent-encoded.
std::string with_whole_host(std::string_view text) {
    std::string spelled(text);
    const auto parts = boost::urls::parse_uri({text.data(), text.size()});
    if (!parts || parts->host_type() != boost::urls::host_type::ipv4 || has_plain_path(*parts)) return spelled;
    return spelled.insert(static_cast<std::size_t>(parts->encoded_host().data() - text.data()), "%3");
}

Expected<void> read_options(const boost::urls::url_view& parts, const Path& base_folder, Url& url) {
    Options options{.url = url, .base_folder = base_folder};
    if (url.kind == Kind::http) options.tls = same_word(std::string(parts.scheme()), "https");
    for (const auto option : parts.encoded_params()) {
        if (option.key.empty() && !option.has_value) continue;
        const auto ours = options.read(option.key.decode(), option.value.decode());
        if (!ours) return fail(ours.error());
        if (*ours) continue;
        if (url.kind != Kind::http) {
            return refuse(fmt::format("has an unknown option; there are tls, ca, cert, key{}",
                                      url.kind == Kind::mysql
                                          ? " and socket"
                                          : ", socket, application_name, options and target_session_attrs"));
        }
        url.query += (url.query.empty() ? "" : "&") + std::string(option.key);
        if (option.has_value) url.query += "=" + std::string(option.value);
    }
    if (url.server.host.empty() && url.server.path.empty()) return refuse("lacks a host");
    return options.choose_tls();
}

}  // namespace

Expected<Url> Url::parse(std::string_view text, const Path& base_folder) {
    if (text.find('\0') != std::string_view::npos || text.find("%00") != std::string_view::npos) {
        return refuse("holds a zero byte");
    }
    const auto name = text.substr(0, text.find(':'));
    if (same_word(name, "sqlite") && name != text) return parse_sqlite(text.substr(name.size() + 1), base_folder);
    const auto* scheme = std::ranges::find_if(schemes, [&](const Scheme& each) { return same_word(each.name, name); });
    if (scheme == schemes.end() || !text.substr(name.size()).starts_with("://")) {
        return refuse("must begin with mysql://, postgres://, sqlite:, http:// or https://");
    }
    const auto spelled = with_whole_host(text);
    const auto parts = boost::urls::parse_uri({spelled.data(), spelled.size()});
    if (!parts || !has_plain_path(*parts) || parts->has_fragment() ||
        std::string(parts->encoded_resource()).find('@') != std::string::npos) {
        return refuse("is malformed; in a password, write @ as %40, / as %2F, # as %23, ? as %3F and % as %25");
    }
    const auto port = parts->has_port() ? parse_integer(std::string(parts->port())).value_or(0) : scheme->port;
    if (port < 1 || port > UINT16_MAX) return refuse("has a port that is not from 1 to 65535");

    Url url{.kind = scheme->kind,
            .server = {.host = parts->host_address(), .port = static_cast<std::uint16_t>(port)},
            .user = parts->user(),
            .password = parts->password()};
    if (const auto read = read_options(*parts, base_folder, url); !read) return fail(read.error());
    url.path = url.kind == Kind::http ? std::string(parts->encoded_path()) : parts->path();
    while (url.path.ends_with('/')) url.path.pop_back();

    // A user with no password may be a token, and so may anything in an HTTP origin's query.
    std::string credentials = parts->has_password() ? url.user + ":***@" : url.user + "@";
    if (!parts->has_userinfo()) credentials.clear();
    if (url.kind == Kind::http && parts->has_userinfo()) credentials = "***@";
    url.shown = printable(fmt::format("{}://{}{}{}", scheme->name, credentials, url.server.to_string(), url.path));
    if (url.kind != Kind::http) url.path.erase(0, 1);
    return url;
}

std::string_view Url::tls_advice() const {
    if (!tls) return "";
    return server.is_local() ? " (ca=FILE in the URL names a private authority)"
                             : " (ca=FILE in the URL names a private authority; tls=false turns TLS off)";
}

}  // namespace snowshed::origins
