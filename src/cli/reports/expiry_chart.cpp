#include "cli/reports/expiry_chart.hpp"

#include <algorithm>
#include <span>

#include "wording/figures.hpp"
#include "wording/key_text.hpp"
#include "wording/quantity.hpp"

namespace snowshed::cli {
namespace {

using audit::Minutes;

constexpr std::size_t columns = 64;
constexpr std::size_t columns_a_tick = 15;
constexpr std::size_t margin = 11;
constexpr std::size_t total_rows = 5;
constexpr std::size_t most_prefixes = 6;

using PerMinute = std::map<Minutes, std::uint64_t>;
using Heights = std::array<std::uint64_t, columns>;

PerMinute sum(std::span<const audit::Series> all) {
    PerMinute total;
    for (const auto& series : all) {
        for (const auto& [minute, keys] : series.per_minute) total[minute] += keys;
    }
    return total;
}

/// Wide enough for nine keys in ten and the largest moment, and such that the ticks fall on round times.
Minutes column_width(const audit::Forecast& forecast, const PerMinute& total) {
    Minutes last{};
    std::uint64_t passed = 0;
    for (auto it = total.begin(); it != total.end() && passed * 10 < forecast.expiring * 9; ++it) {
        last = it->first;
        passed += it->second;
    }
    if (!forecast.moments.empty()) {
        const auto& largest = *std::ranges::max_element(forecast.moments, {}, &audit::Moment::keys);
        last = std::max(last, std::chrono::floor<Minutes>(largest.start + largest.length));
    }
    for (const Minutes width : {1min, 2min, 4min, 8min, 12min, 24min, 48min}) {
        if (last < width * columns) return width;
    }
    const Minutes day_a_tick = 96min;
    return day_a_tick * (last / (day_a_tick * columns) + 1);
}

Heights busiest_minutes(const PerMinute& per_minute, Minutes width) {
    Heights heights{};
    for (const auto& [minute, keys] : per_minute) {
        if (const auto column = static_cast<std::size_t>(minute / width); column < columns) {
            heights[column] = std::max(heights[column], keys);
        }
    }
    return heights;
}

/// Labelled with the peak. Any key at all shows.
std::string bars(const Heights& heights, std::size_t rows) {
    const auto peak = std::ranges::max(heights);
    std::string text;
    for (std::size_t row = 0; row < rows; ++row) {
        auto line = fmt::format("{:>{}} {}", row == 0 ? count_text(peak) : "", margin, row == 0 ? "┤" : "│");
        for (const auto height : heights) line += bar_cell(height, std::max<std::uint64_t>(peak, 1), row, rows);
        text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
    }
    return text;
}

std::string axis(Minutes width) {
    auto line = fmt::format("{:{}} └", "", margin);
    auto labels = fmt::format("{:{}}", "", margin + 2);
    for (std::size_t column = 0; column < columns; ++column) {
        const bool tick = column % columns_a_tick == 0;
        line += tick ? "┬" : "─";
        if (!tick) continue;
        labels.resize(margin + 2 + column, ' ');
        labels += column == 0 ? "now" : format_duration(width * column);
    }
    return line + '\n' + labels + '\n';
}

}  // namespace

std::string expiry_chart(const audit::Forecast& forecast) {
    if (forecast.expiring == 0) return {};
    const auto total = sum(forecast.series);
    const auto width = column_width(forecast, total);
    auto text = width == 1min ? "Keys expiring per minute\n"
                              : fmt::format("Keys expiring per minute (a column is the busiest minute of {})\n",
                                            format_duration(width));
    text += bars(busiest_minutes(total, width), total_rows) + axis(width);

    const auto add_row = [&](const std::string& label, std::span<const audit::Series> members) {
        const auto heights = busiest_minutes(sum(members), width);
        if (heights == Heights{}) return;
        std::uint64_t keys = 0;
        for (const auto& series : members) keys += series.keys;
        text += fmt::format("{:{}}{}  ({})\n", "", margin + 2, label, count_text(keys));
        text += bars(heights, 1);
    };
    std::span<const audit::Series> left(forecast.series);
    for (std::size_t row = 0; row < most_prefixes && !left.empty(); ++row, left = left.subspan(1)) {
        add_row(prefix_label(left[0].prefix, 50), left.first(1));
    }
    if (!left.empty()) add_row(prefix_label("", 50), left);

    std::uint64_t later = 0;
    for (auto it = total.lower_bound(width * columns); it != total.end(); ++it) later += it->second;
    if (forecast.is_thinned) return text + "Beyond the first day, the quieter minutes are left out.\n";
    return later == 0 ? text : text + fmt::format("Expiring later than the chart shows: {}.\n", count_text(later));
}

std::string prefix_label(std::string_view prefix, std::size_t room) {
    if (prefix.empty()) return "other keys";
    // No character is wider than it has bytes.
    const auto text = key_text(prefix);
    return text.size() < room ? text + '*' : fmt::format("{}…*", cut_to(text, room - 2));
}

}  // namespace snowshed::cli
