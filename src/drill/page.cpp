#include "drill/page.hpp"

#include <array>
#include <cmath>

#include "wording/figures.hpp"

namespace snowshed::drill {
namespace {

constexpr std::string_view head = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Snowshed drill</title>
<link rel="icon" href="data:,">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; max-width: 1140px; margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.15em; margin: 2.2em 0 .4em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .9em; text-align: right; border-bottom: 1px solid #dde2e8; white-space: nowrap }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
i { display: inline-block; width: 1.2em; height: .3em; margin-right: .5em; vertical-align: middle }
ul { color: #566170; font-size: .9em; padding-left: 1.2em }
svg { width: 376px; max-width: 100%; font-size: 11px; fill: #566170 }
polyline { fill: none; stroke-width: 1.8; stroke-linejoin: round }
</style>
<h1>Snowshed drill</h1>
)html";

/// Told apart with any common colour blindness.
constexpr std::array<std::string_view, 6> colours{"#d55e00", "#e69f00", "#56b4e9", "#0050a0", "#009e73", "#cc79a7"};

constexpr double left = 48, right = 364, top = 28, bottom = 178;

struct Chart {
    std::string_view title;
    /// Evenly spaced, from the bottom.
    std::vector<std::string_view> ticks;
    /// In ticks from the bottom.
    double (*height)(const Moment&);
};

std::vector<Chart> charts() {
    return {{"Queries a second, at the database",
             {"0", "10", "100", "1,000", "10,000"},
             [](const Moment& moment) {
                 return std::log10(static_cast<double>(moment.queries) / to_seconds(moment_length));
             }},
            {"Reads answered within 1 s",
             {"0%", "25%", "50%", "75%", "100%"},
             [](const Moment& moment) {
                 return 4 * static_cast<double>(moment.service.answered_in_time) /
                        static_cast<double>(moment.service.requests);
             }},
            {"p99 of the reads", {"1 ms", "10 ms", "100 ms", "1 s", "10 s"}, [](const Moment& moment) {
                 return std::log10(to_seconds(moment.service.p99) * 1000);
             }}};
}

std::string escaped(std::string_view text) {
    std::string safe;
    for (const char letter : text) {
        safe += letter == '<' ? "&lt;" : letter == '&' ? "&amp;" : std::string(1, letter);
    }
    return safe;
}

std::string_view colour_of(std::size_t trial) {
    return colours[trial % colours.size()];
}

std::string draw(const Chart& chart, const Heat& heat) {
    const auto& traffic = heat.scenario.traffic;
    const auto length = traffic.before_fault + traffic.fault + traffic.after_fault;
    const auto x = [&](Duration time) { return left + (right - left) * to_seconds(time) / to_seconds(length); };
    const auto steps = static_cast<double>(chart.ticks.size() - 1);
    const auto y = [&](double height) { return bottom - (bottom - top) * std::clamp(height, 0.0, steps) / steps; };

    auto svg = fmt::format(R"(<svg viewBox="0 0 376 200" role="img" aria-label="{0}">)"
                           R"(<text x="{1}" y="16" font-weight="bold">{0}</text>)"
                           R"(<rect x="{2:.1f}" y="{3}" width="{4:.1f}" height="{5}" fill="#f3f0ea"/>)",
                           chart.title, left, x(traffic.before_fault), top, x(traffic.fault) - left, bottom - top);
    for (std::size_t tick = 0; tick < chart.ticks.size(); ++tick) {
        svg += fmt::format(
            R"(<path d="M{0} {1}H{2}" stroke="#dde2e8"/><text x="{3}" y="{1}" dy="4" text-anchor="end">{4}</text>)",
            left, y(static_cast<double>(tick)), right, left - 5, chart.ticks[tick]);
    }
    for (int fifth = 0; fifth <= 5; ++fifth) {
        const auto time = length * fifth / 5;
        svg += fmt::format(R"(<text x="{:.1f}" y="194" text-anchor="middle">{:g} s</text>)", x(time), to_seconds(time));
    }
    for (std::size_t trial = 0; trial < heat.trials.size(); ++trial) {
        svg += fmt::format(R"(<polyline stroke="{}" points=")", colour_of(trial));
        for (auto time = moment_length / 2; const auto& moment : heat.trials[trial].timeline) {
            svg += fmt::format("{:.1f},{:.1f} ", x(time), y(chart.height(moment)));
            time += moment_length;
        }
        svg += fmt::format(R"("><title>{}</title></polyline>)", escaped(heat.trials[trial].contender));
    }
    return svg + "</svg>\n";
}

std::string section(const Heat& heat) {
    auto html = fmt::format("<h2>{}</h2>\n<table>\n<tr><th>", escaped(heading(heat.scenario)));
    for (const auto& column : columns(heat.scenario)) html += fmt::format("<th>{}", column);
    std::string notes;
    for (std::size_t number = 0; number < heat.trials.size(); ++number) {
        const auto& trial = heat.trials[number];
        html +=
            fmt::format("\n<tr><td><i style=\"background: {}\"></i>{}", colour_of(number), escaped(trial.contender));
        for (const auto& cell : cells(trial)) html += "<td>" + cell;
        for (const auto& remark : remarks(heat.scenario, trial)) notes += "<li>" + escaped(remark);
    }
    html += fmt::format("\n</table>\n<ul>{}</ul>\n", notes);
    if (heat.scenario.plot != Plot::reads) return html;
    for (const auto& chart : charts()) html += draw(chart, heat);
    return html;
}

}  // namespace

std::string page(std::span<const Heat> heats) {
    auto html = fmt::format(
        "{}<p>{}The plots show each quarter of a second. The shading begins with the fault, and "
        "ends where a failed server returns.</p>\n",
        head, legend());
    for (const auto& heat : heats) html += section(heat);
    return html + "</html>\n";
}

}  // namespace snowshed::drill
