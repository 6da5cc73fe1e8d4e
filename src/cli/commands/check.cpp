#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/text.hpp"
#include "cli/commands/command.hpp"
#include "cli/reports/behaviour.hpp"
#include "cli/settings/reference.hpp"
#include "cli/settings/warm_plans.hpp"
#include "feeds/feeds.hpp"
#include "redis/probe.hpp"
#include "shield/filter_build.hpp"

namespace snowshed::cli {
namespace {

/// Whether `serve` could write there, without making anything.
Expected<std::string> try_folder(const std::filesystem::path& folder) {
    auto nearest = folder;
    while (access(nearest.c_str(), F_OK) != 0 && errno == ENOENT && nearest.has_relative_path()) {
        nearest = nearest.parent_path();
    }
    if (access((nearest / ".").c_str(), W_OK | X_OK) != 0) {
        return fail(Fault::system, "cannot write in {}: {}", nearest.string(), system_message(errno));
    }
    return nearest == folder ? "can be written" : "can be made";
}

class Checker {
public:
    explicit Checker(const Config& config) : config_(config) {}

    Exit run() {
        fmt::print("{}\n{}", printable(config_.file.string()), settings_in_force(config_));
        if (config_.redis) {
            report(config_, "redis", redis::probe(*config_.redis));
            report(config_, "state_dir", try_folder(config_.state_dir));
        }
        if (config_.has("tls_cert")) {
            report(config_, "tls_cert",
                   net::make_tls_server(config_.tls).map([](auto&&) { return std::string("fits its key"); }));
        }
        for (const auto& origin : config_.origins) check_origin(origin);
        for (const auto& rule : config_.rules) check_rule(rule);
        for (const auto& feed : config_.feeds) {
            fmt::print("\n[feed.{}]\n{}", printable(feed.name), settings_in_force(feed));
            check_feed("feed." + feed.name);
        }
        return sum_up();
    }

private:
    void check_origin(const OriginConfig& origin) {
        fmt::print("\n[origin.{}]\n{}", printable(origin.name), settings_in_force(origin));
        reachable_.push_back(origin.connections && report(origin, "url", origin.connections->check()));
        check_feed("origin." + origin.name);
    }

    void check_feed(const std::string& name) {
        for (const auto& [settings, place] : config_.planned_feeds) {
            if (settings.name != name) continue;
            for (const auto& [kind, text] : feeds::check(settings)) {
                const auto verdicts = std::to_array({"ok", "warning", "FAULT"});
                say(verdicts.at(static_cast<std::size_t>(kind)), place.setting, text);
                if (kind == feeds::Finding::Kind::fault) faults_.push_back({place.line, place.setting, text});
            }
        }
    }

    static void say(std::string_view verdict, std::string_view setting, std::string_view text) {
        fmt::print("  {}: {}: {}\n", verdict, setting, printable(text));
        std::fflush(stdout);
    }

    void check_rule(const RuleConfig& rule) {
        fmt::print("\n[[rule]] on line {}: {}\n{}", rule.line, rule.is_read_through() ? "read-through" : "drop-in",
                   settings_in_force(config_, rule));
        if (rule.is_read_through() && reachable_.at(*rule.settings.origin)) {
            const auto tried =
                config_.origins[*rule.settings.origin].connections->check(rule.settings.pattern, rule.source);
            report(rule, rule.has("path") ? "path" : "query",
                   tried.map([] { return std::string("the origin takes it"); }));
            check_lists(rule);
        }
        fmt::print("  When\n");
        for (const auto& [failure, effect] : behaviours_of(config_, rule))
            fmt::print("    {:<22}{}\n", failure, effect);
    }

    void check_lists(const RuleConfig& rule) {
        if (rule.has("warm")) {
            std::size_t ids = 0;
            // A file is read to its end, for a bad line; a query only begun.
            const auto tried =
                warm_keys(config_, rule)({}, [&](std::string_view) { return ++ids, rule.warm.query.empty(); });
            report(rule, "warm", tried.map([&] {
                return rule.warm.query.empty() ? fmt::format("{} ids", ids) : "the origin takes it";
            }));
        }
        if (rule.has("exists")) {
            const auto tried =
                check_filter(rule.settings, existing_keys(config_, rule), config_.origin_options(rule).timeout);
            report(rule, "exists",
                   tried.map([] { return std::string("the origin takes it, and matches ids exactly"); }));
        }
    }

    bool report(const Section& section, std::string_view setting, const Expected<std::string>& tried) {
        say(tried ? "ok" : "FAULT", setting, tried ? *tried : tried.error().message);
        if (!tried) faults_.push_back(section.remark(setting, tried.error().message));
        return tried.has_value();
    }

    [[nodiscard]] Exit sum_up() const {
        fmt::print("\n");
        for (const auto& warning : config_.warnings) fmt::print("warning: {}\n", to_string(warning, config_.file));
        if (faults_.empty()) fmt::print("No faults.\n");
        std::fflush(stdout);
        for (const auto& fault : faults_) fmt::print(stderr, "{}\n", to_string(fault, config_.file));
        return faults_.empty() ? Exit::success : Exit::fault;
    }

    const Config& config_;
    std::vector<bool> reachable_;
    Faults faults_;
};

Expected<Exit> check(const Arguments& arguments) {
    const auto config = load_config(arguments.text("config"));
    return config ? Checker(*config).run() : Exit::fault;
}

}  // namespace

Command check_command() {
    return {"check",
            "Validate the settings, try Redis and every query, and say what each rule does",
            {config_option},
            check};
}

}  // namespace snowshed::cli
