#include "cli/reports/expiry_report.hpp"

#include <fmt/chrono.h>

#include <algorithm>

#include "cli/reports/expiry_chart.hpp"
#include "wording/figures.hpp"
#include "wording/key_text.hpp"
#include "wording/quantity.hpp"

namespace snowshed::cli {
namespace {

constexpr std::size_t most_listed = 5;

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
    return fmt::format("{} {}", count_text(count), count == 1 ? one : many);
}

std::string describe(const audit::Moment& moment, Millis scan_start) {
    const auto when = fmt::gmtime(std::chrono::floor<audit::Seconds>(scan_start + moment.start).count());
    auto text = fmt::format("  In {}, at {:%Y-%m-%d %H:%M:%S} UTC\n    {} within {}s", rough_time_text(moment.start),
                            when, counted(moment.keys, "key", "keys"), moment.length.count());
    text += moment.length > 1s ? fmt::format(", up to {} a second\n", count_text(moment.peak_per_second)) : "\n";
    for (const auto& share : moment.shares) {
        text += fmt::format("    {:>3.0f}%  {}\n",
                            100.0 * static_cast<double>(share.keys) / static_cast<double>(moment.keys),
                            prefix_label(share.prefix, 70));
    }
    return text;
}

/// Bytes that are not text need the $'...' of bash and zsh.
std::string shell_word(std::string_view bytes) {
    const bool is_text = key_text(bytes) == bytes;
    std::string word;
    for (const char letter : bytes) {
        if (letter == '\'') {
            word += is_text ? R"('\'')" : R"(\')";
        } else {
            word.append(letter == '\\' && !is_text ? 2 : 1, letter);
        }
    }
    return is_text ? "'" + word + "'" : "$'" + key_text(word) + "'";
}

/// A string of the settings file, where `${` would start a variable.
std::string settings_string(std::string_view text) {
    std::string quoted;
    for (; !text.empty(); text.remove_prefix(1)) {
        if (text[0] == '"' || text[0] == '\\') quoted += '\\';
        if (text.starts_with("${")) quoted += '$';
        quoted += text[0];
    }
    return '"' + quoted + '"';
}

}  // namespace

std::string scan_report(const audit::ScanSummary& scan, const audit::Forecast& forecast) {
    auto text = fmt::format("Read {} on {} in {}.\n", counted(scan.keys, "key", "keys"),
                            counted(scan.servers, "server", "servers"), time_text(scan.took));
    if (forecast.persistent > 0) text += fmt::format("With no TTL: {}.\n", count_text(forecast.persistent));
    if (scan.forbidden > 0)
        text += fmt::format("Left out, as this user may not read them: {}.\n", count_text(scan.forbidden));
    if (scan.moved > 0)
        text += fmt::format("Left out, as they were moving between nodes: {}.\n", count_text(scan.moved));
    return text;
}

std::string moments_report(const audit::ScanSummary& scan, const audit::Forecast& forecast) {
    auto listed = forecast.moments;
    if (listed.empty()) return "No mass expiry ahead.\n";
    auto text = counted(listed.size(), "mass expiry", "mass expiries") + " ahead";
    if (listed.size() > most_listed) {
        text += fmt::format("; the {} largest", most_listed);
        std::ranges::sort(listed, std::greater(),
                          [](const auto& moment) { return std::pair(moment.keys, -moment.start); });
        listed.resize(most_listed);
        std::ranges::sort(listed, {}, &audit::Moment::start);
    }
    text += ":\n";
    for (const auto& moment : listed) text += describe(moment, scan.started);
    return text;
}

std::string proposals_report(const audit::Forecast& forecast) {
    std::string commands;
    std::string rules;
    for (const auto& proposal : std::span(forecast.proposals).first(std::min(forecast.proposals.size(), most_listed))) {
        const auto match = shell_word(proposal.match);
        commands += fmt::format("  snowshed respread --redis URL {}--match {} --over {}\n",
                                match.size() > 26 ? "\\\n    " : "", match, format_duration(proposal.over));
        if (proposal.rule_key.empty()) continue;
        rules += fmt::format("  [[rule]]\n  key = {}\n  jitter = \"{}%\"\n", settings_string(proposal.rule_key),
                             proposal.jitter_percent);
    }
    if (commands.empty()) return {};
    return "\nIf these are cache entries, spread them (a dry run until you add --apply):\n" + commands +
           (rules.empty() ? "" : "\nTo keep them spread, write them through Snowshed with:\n" + rules);
}

}  // namespace snowshed::cli
