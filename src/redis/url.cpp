// A list of hosts is not a valid URL authority, and people paste passwords without escaping them, so this reads
// the text itself. No error quotes any of it: a mistyped URL can have its password anywhere.
#include "redis/url.hpp"

#include <algorithm>
#include <array>

#include "base/percent.hpp"
#include "base/split.hpp"
#include "base/text.hpp"

namespace snowshed::redis {
namespace {

constexpr std::uint16_t redis_port = 6379;
constexpr std::uint16_t sentinel_port = 26379;

struct Scheme {
    std::string_view name;
    Url::Mode mode = Url::Mode::standalone;
    bool tls = false;
    bool local = false;
};

constexpr auto schemes = std::to_array<Scheme>({
    {.name = "redis"},
    {.name = "rediss", .tls = true},
    {.name = "redis+sentinel", .mode = Url::Mode::sentinel},
    {.name = "rediss+sentinel", .mode = Url::Mode::sentinel, .tls = true},
    {.name = "redis+cluster", .mode = Url::Mode::cluster},
    {.name = "rediss+cluster", .mode = Url::Mode::cluster, .tls = true},
    {.name = "redis+unix", .local = true},
    {.name = "unix", .local = true},
});

tl::unexpected<Error> refuse(std::string_view fault) {
    return fail(Fault::input, "the Redis URL {}", fault);
}

Expected<void> decode(std::string_view text, std::string& into) {
    if (percent_decode(text, into)) return {};
    return refuse("has a % without two hexadecimal digits after it; write a % itself as %25");
}

Expected<void> decode_path(std::string_view text, std::string& into) {
    if (text.find("%00") != std::string_view::npos) return refuse("has a zero byte in a file's name");
    return decode(text, into);
}

Expected<void> read_database(std::string_view text, Url& url) {
    const auto number = parse_integer(text);
    if (!number || *number < 0 || *number > INT32_MAX) return refuse("has a database that is not a number from 0 up");
    url.db = static_cast<Database>(*number);
    return {};
}

Expected<void> read_credentials(std::string_view text, Url& url) {
    if (text.empty()) return {};
    if (text.find(':') == std::string_view::npos) {
        return refuse("needs USER:PASSWORD@ or :PASSWORD@ before its host, with the colon");
    }
    return decode(take_until(text, ':'), url.username).and_then([&] { return decode(text, url.password); });
}

Expected<void> read_hosts(std::string_view text, Url& url) {
    do {
        std::string host(take_until(text, ','));
        if (host.empty()) return refuse("lacks a host");
        if (host.ends_with(']') || host.find(':') == std::string::npos) {
            host += fmt::format(":{}", url.mode == Url::Mode::sentinel ? sentinel_port : redis_port);
        }
        if (!host.starts_with('[') && std::ranges::count(host, ':') > 1) {
            return refuse("has a host with several colons; write an IPv6 address in square brackets");
        }
        const auto endpoint = net::Endpoint::parse(host);
        if (!endpoint || endpoint->port == 0)
            return refuse("has an address that is not HOST or HOST:PORT, with a port from 1 to 65535");
        url.seeds.push_back(*endpoint);
    } while (!text.empty());
    if (url.mode == Url::Mode::standalone && url.seeds.size() > 1) {
        return refuse("has several hosts, which needs redis+sentinel:// or redis+cluster://");
    }
    return {};
}

Expected<void> read_path(std::string_view text, Url& url) {
    if (url.mode == Url::Mode::sentinel) {
        if (auto read = decode(take_until(text, '/'), url.primary_name); !read) return read;
        if (url.primary_name.empty()) return refuse("lacks the primary's name: redis+sentinel://HOST:PORT/NAME");
    }
    return text.empty() ? Expected<void>() : read_database(text, url);
}

Expected<void> read_option(std::string_view text, Url& url) {
    const auto name = take_until(text, '=');
    if (name == "db") return read_database(text, url);
    if (name == "ca" || name == "cert" || name == "key") {
        if (!url.tls) return refuse("names a TLS file, so it must begin with rediss");
        auto& files = url.tls_files;
        return decode_path(text, name == "ca" ? files.authority : name == "cert" ? files.certificate : files.key);
    }
    if (name == "sentinel_username" || name == "sentinel_password") {
        if (url.mode != Url::Mode::sentinel) return refuse("has a Sentinel option, so it must be redis+sentinel://");
        return decode(text, name == "sentinel_username" ? url.sentinel_username : url.sentinel_password);
    }
    return refuse("has an unknown option; there are db, ca, cert, key, sentinel_username and sentinel_password");
}

/// Reads what follows the scheme and its colon.
Expected<void> read_rest(std::string_view text, bool local, Url& url) {
    const bool has_authority = text.starts_with("//");
    if (!has_authority && !local) return refuse("lacks the // after its scheme");
    if (has_authority) text.remove_prefix(2);
    auto path = take_until(text, '?');
    auto authority = has_authority ? path.substr(0, path.find('/')) : std::string_view();
    path.remove_prefix(authority.size());
    if (!local && path.find('@') != std::string_view::npos) {
        return refuse("has an @ after a /; in a password, write / as %2F");
    }
    if (const auto at = authority.rfind('@'); at != std::string_view::npos) {
        if (auto read = read_credentials(authority.substr(0, at), url); !read) return read;
        authority.remove_prefix(at + 1);
    }
    Expected<void> read;
    if (!local) {
        read = read_hosts(authority, url).and_then([&] { return read_path(path.substr(path.empty() ? 0 : 1), url); });
    } else if (path.empty() || !authority.empty()) {
        read = refuse("needs a socket's path and no host: redis+unix:///run/redis.sock");
    } else {
        read = decode_path(path, url.seeds.emplace_back().path);
    }
    while (read && !text.empty()) read = read_option(take_until(text, '&'), url);
    return read;
}

}  // namespace

Expected<Url> Url::parse(std::string_view text) {
    if (std::ranges::any_of(text, [](unsigned char byte) { return byte <= ' '; })) {
        return refuse("holds a space or a control character; write a space as %20");
    }
    const auto name = take_until(text, ':');
    const auto* scheme = std::ranges::find_if(schemes, [&](const Scheme& each) { return same_word(each.name, name); });
    if (scheme == schemes.end()) {
        return refuse("must begin with redis://, rediss://, redis+sentinel://, redis+cluster:// or redis+unix://");
    }
    Url url{.mode = scheme->mode, .tls = scheme->tls};
    if (const auto read = read_rest(text, scheme->local, url); !read) return fail(read.error());
    if (url.mode == Mode::cluster && url.db != 0) return refuse("names a database, but a Cluster has only number 0");
    return url;
}

std::string Url::to_string() const {
    const bool local = !seeds.empty() && !seeds.front().path.empty();
    const auto* scheme = std::ranges::find_if(
        schemes, [&](const Scheme& each) { return each.mode == mode && each.tls == tls && each.local == local; });
    auto text = fmt::format("{}://", (scheme == schemes.end() ? schemes.front() : *scheme).name);
    if (!username.empty() || !password.empty()) text += username + (password.empty() ? ":@" : ":***@");
    for (const auto& seed : seeds) {
        if (&seed != &seeds.front()) text += ',';
        text += local ? seed.path : seed.to_string();
    }
    if (mode == Mode::sentinel) text += '/' + primary_name;
    if (db != 0) text += fmt::format("{}{}", local ? "?db=" : "/", db);
    return printable(text);
}

}  // namespace snowshed::redis
