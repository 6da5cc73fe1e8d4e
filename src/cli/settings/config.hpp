// The daemon's settings file, read and found to make sense. Reading it touches no network and makes no file.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/settings/document.hpp"
#include "cli/settings/environment.hpp"
#include "core/rules/rule.hpp"
#include "feeds/source/settings.hpp"
#include "net/endpoint.hpp"
#include "net/tls.hpp"
#include "origins/origin.hpp"
#include "proxy/conversation/patience.hpp"
#include "redis/url.hpp"

namespace snowshed::cli {

/// What one part of the file says, as written.
struct Section {
    struct Given {
        unsigned line = 0;
        /// Before variables were replaced.
        std::string text;
        bool readable = false;
        /// The whole value with its variables replaced, to tell whether it has changed. It may hold a secret.
        std::string meaning{};
    };

    unsigned line = 0;
    std::map<std::string, Given, std::less<>> given;

    [[nodiscard]] bool has(std::string_view setting) const { return given.contains(setting); }
    /// Whether the setting is left out or was read.
    [[nodiscard]] bool is_sound(std::string_view setting) const {
        return !has(setting) || given.find(setting)->second.readable;
    }
    /// Placed on the setting's line, or on the section's when the setting is left out.
    [[nodiscard]] Remark remark(std::string_view setting, std::string message) const;
};

struct OriginConfig : Section {
    std::string name;
    std::string url;
    OriginOptions options;
    std::string watch_url;
    std::string slot;
    Millis repeat_after = feeds::usual_repeat_after;
    bool is_watched = false;
    /// None without a `url`.
    std::shared_ptr<origins::Origin> connections;
};

/// One of `query` and `file` is set.
struct WarmConfig {
    std::string query{};
    std::string file{};
    std::optional<std::size_t> limit{};
};

struct RuleConfig : Section {
    /// Its `origin` is a position in `Config::origins`.
    RuleSettings settings;
    std::string origin;
    origins::Source source;
    std::vector<feeds::Watch> watches;
    WarmConfig warm;
    std::string exists;

    [[nodiscard]] bool is_read_through() const { return has("query") || has("path"); }
};

struct FeedConfig : Section {
    std::string name;
    std::string stream;
    std::string kafka;
    std::vector<std::string> topics;
    std::map<std::string, std::string> properties;
    feeds::Format format = feeds::Format::keys;
    std::vector<std::string> rules;
    Millis repeat_after = feeds::usual_repeat_after;
};

/// A [feed], or the log of an origin that rules watch.
struct PlannedFeed {
    feeds::FeedSettings settings;
    /// The setting to blame for what is wrong with it.
    Remark place;
};

struct Config : Section {
    std::filesystem::path file;
    std::optional<redis::Url> redis;
    net::Endpoint listen{.host = "127.0.0.1", .port = 6380};
    std::optional<net::Endpoint> admin = net::Endpoint{.host = "127.0.0.1", .port = 9380};
    std::optional<net::Endpoint> http;
    std::string password;
    std::string token;
    net::TlsFiles tls;
    std::string state_dir;
    std::size_t memory = ShieldOptions{}.memory;
    unsigned threads = 1;
    unsigned max_connections = 65'000;
    std::size_t client_memory = std::size_t{1} << 30U;
    proxy::Patience patience;
    unsigned nodes = ShieldOptions{}.nodes;
    std::vector<OriginConfig> origins;
    std::vector<RuleConfig> rules;
    std::vector<FeedConfig> feeds;
    std::vector<PlannedFeed> planned_feeds;
    /// What is allowed but probably not meant.
    std::vector<Remark> warnings;

    /// Relative paths start here.
    [[nodiscard]] std::filesystem::path folder() const { return std::filesystem::absolute(file).parent_path(); }
    /// A rule's origin's options, or the defaults if it names none.
    [[nodiscard]] OriginOptions origin_options(const RuleConfig& rule) const;
};

/// Every fault of a file, in the order of its lines.
using Faults = std::vector<Remark>;

[[nodiscard]] tl::expected<Config, Faults> parse_config(std::string_view text, const std::filesystem::path& file,
                                                        const Environment& environment);
/// Reads the file in this process's environment. Prints its faults on standard error.
[[nodiscard]] std::optional<Config> load_config(const std::filesystem::path& file);

/// The same, but returns its faults.
[[nodiscard]] tl::expected<Config, Faults> read_config(const std::filesystem::path& file);

struct AdminAccess {
    net::Endpoint endpoint;
    std::string token;
    std::string why_no_token;
};

/// Reads only `admin` and `token`, since an operator's shell may lack the variables of the other settings.
[[nodiscard]] Expected<AdminAccess> load_admin_access(const std::filesystem::path& file);

/// "FILE:LINE: SETTING: MESSAGE", safe for a terminal.
[[nodiscard]] std::string to_string(const Remark& remark, const std::filesystem::path& file);

}  // namespace snowshed::cli
