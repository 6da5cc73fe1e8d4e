// These only read text: nothing here resolves, opens or connects to what it names.
#include <algorithm>

#include "base/percent.hpp"
#include "cli/settings/environment.hpp"
#include "fuzz/text/parsers.hpp"
#include "origins/backend/url.hpp"
#include "origins/http/path.hpp"
#include "redis/url.hpp"

namespace snowshed::fuzz {
namespace {

constexpr std::string_view secret = "hunter2";

/// USER:PASSWORD, with `secret` in the password.
struct Credentials {
    explicit Credentials(Input& input) : user(input.field()), password(std::string(input.field()).append(secret)) {}

    [[nodiscard]] std::string encoded() const { return percent_encoded(user) + ":" + percent_encoded(password); }
    /// With the password pasted as it is, and the scheme before it.
    [[nodiscard]] std::string pasted_after(const std::string& scheme) const { return scheme + "://u:" + password; }

    std::string user;
    std::string password;
};

}  // namespace

void check_endpoint(Input& input) {
    const auto endpoint = net::Endpoint::parse(input.rest());
    if (!endpoint) return require_printable(endpoint.error().message);
    require(endpoint->host.empty() != endpoint->path.empty(), "it is a host or a socket");
    require(!contains(endpoint->host + endpoint->path, "\0"sv), "the system would see all of the name");
    require(net::Endpoint::parse(endpoint->to_string()) == *endpoint, "an address reads back");
}

/// A URL, a user and a password.
void check_redis_url(Input& input) {
    const auto url = redis::Url::parse(input.field());
    require_printable(url ? url->to_string() : url.error().message);
    if (url) {
        require(url->seeds.size() == 1 || (!url->seeds.empty() && url->mode != redis::Url::Mode::standalone),
                "it has a server");
        for (const auto& seed : url->seeds) {
            require(seed.path.empty() ? !seed.host.empty() && seed.port > 0 : !url->tls, "a server has an address");
            require(!contains(seed.path + url->tls_files.authority, "\0"sv), "the system would see all of the name");
        }
    }
    if (input.empty()) return;
    const Credentials given(input);
    const auto written = redis::Url::parse("redis://" + given.encoded() + "@h");
    require(written && written->username == given.user && written->password == given.password, "credentials read back");
    const auto pasted = redis::Url::parse(given.pasted_after("redis") + "@h");
    require(!contains(pasted ? pasted->to_string() : pasted.error().message, secret), "a password is never shown");
}

/// A URL, a user and a password.
void check_origin_url(Input& input) {
    const auto url = origins::Url::parse(input.field(), "/base");
    require_printable(url ? url->shown : url.error().message);
    if (url) {
        require(!url->tls || !url->tls->authority.empty(), "TLS always verifies");
        require(!contains(url->user + url->password + url->server.host + url->path, "\0"sv),
                "a driver would see all of it");
    }
    if (input.empty()) return;
    const Credentials given(input);
    const auto written = origins::Url::parse("mysql://" + given.encoded() + "@h", "/base");
    require(written ? written->user == given.user && written->password == given.password
                    : contains(given.user + given.password, "\0"sv),
            "credentials read back");
    const auto pasted = origins::Url::parse(given.pasted_after("http") + "@h", "/base");
    require(!contains(pasted ? pasted->shown : pasted.error().message, secret), "a password is never shown");
}

/// A path for the key {a}|{b}, and a key.
void check_origin_path(Input& input) {
    static const auto pattern = KeyPattern::parse("{a}|{b}").value();
    const auto written = input.field();
    const auto path = origins::http::Path::parse(written, pattern);
    if (!path) return require_printable(path.error().message);
    const auto target = path->for_key(input.rest());
    if (!target) return;
    for (const char letter : "/?&=#; \\\r\n"sv) {
        require(std::ranges::count(*target, letter) == std::ranges::count(written, letter), "a key adds no structure");
    }
    const auto folders = target->substr(0, target->find('?')) + "/";
    require(!contains(folders, "/../") && !contains(folders, "/./"), "a key leads nowhere else");
}

/// A setting, and the value of the variable A.
void check_variables(Input& input) {
    const auto setting = input.field();
    const auto value = std::string(input.rest()).append(secret);
    const cli::Environment environment{.variables = {{"A", value}}};
    const auto expanded = environment.expand(setting);
    require(expanded.has_value() == environment.expand_url(setting).has_value(), "a URL takes the same variables");
    if (!expanded) require_printable(expanded.error().message);
    if (!contains(setting, "${")) require(expanded == setting, "plain text stays as it is");
    require(environment.expand("<${A}>") == "<" + value + ">", "a value is not expanded again");
    const auto url = environment.expand_url("redis://u:${A}@h").and_then(redis::Url::parse);
    require(url && url->password == value, "any password can come from a variable");
}

}  // namespace snowshed::fuzz
