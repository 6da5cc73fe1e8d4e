// The daemon's settings file, read and found to make sense. Reading it touches no network and makes no file.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/document.hpp"
#include "cli/environment.hpp"
#include "core/rule.hpp"
#include "net/endpoint.hpp"
#include "net/tls.hpp"
#include "origins/origin.hpp"
#include "redis/url.hpp"

namespace snowshed::cli {

/// What one part of the file says, as written.
struct Section {
    struct Given {
        unsigned line = 0;
        /// Before variables were replaced.
        std::string text;
        bool readable = false;
    };

    unsigned line = 0;
    std::map<std::string, Given, std::less<>> given;

    [[nodiscard]] bool has(std::string_view setting) const { return given.contains(setting); }
    /// Placed on the setting's line, or on the section's when the setting is left out.
    [[nodiscard]] Remark remark(std::string_view setting, std::string message) const;
};

struct OriginConfig : Section {
    std::string name;
    std::string url;
    OriginOptions options;
    /// None without a `url`.
    std::shared_ptr<origins::Origin> connections;
};

struct RuleConfig : Section {
    /// Its `origin` is a position in `Config::origins`.
    RuleSettings settings;
    std::string origin;
    origins::Source source;

    [[nodiscard]] bool is_read_through() const { return has("query") || has("path"); }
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
    unsigned nodes = ShieldOptions{}.nodes;
    std::vector<OriginConfig> origins;
    std::vector<RuleConfig> rules;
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

/// "FILE:LINE: SETTING: MESSAGE", safe for a terminal.
[[nodiscard]] std::string to_string(const Remark& remark, const std::filesystem::path& file);

}  // namespace snowshed::cli
