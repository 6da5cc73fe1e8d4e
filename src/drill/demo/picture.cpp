#include "drill/demo/picture.hpp"

#include <fmt/core.h>

#include "drill/demo/caches.hpp"
#include "wording/figures.hpp"

namespace snowshed::drill {
namespace {

constexpr std::size_t chart_rows = 6;
constexpr std::size_t margin = 21;
constexpr std::size_t panel = slice_count + 2;  // from one chart's left edge to the next one's

constexpr std::string_view bold = "1";
constexpr std::string_view faint = "2";
constexpr std::array<std::string_view, 2> side_colours{"31", "36"};
constexpr std::array<std::string_view, 2> side_names{"Plain cache-aside", "Snowshed"};
constexpr std::array<std::string_view, chart_rows> axis_caption{"", "Queries queued", "or running in", "the database"};

std::size_t peak(const Side& side) {
    return side.pending.empty() ? 0 : std::ranges::max(side.pending);
}

/// One row of bars, counted from the top.
std::string bars(const Side& side, std::size_t row, std::size_t top) {
    std::string text;
    for (const auto pending : side.pending) text += bar_cell(pending, top, row, chart_rows);
    return text + std::string(slice_count - side.pending.size(), ' ');
}

struct Figure {
    std::string_view label;
    std::string (*text)(const Side&);
    bool at_the_end = false;
};

constexpr auto figures = std::to_array<Figure>({
    {"Most at once", [](const Side& side) { return count_text(peak(side)); }},
    {"Queries", [](const Side& side) { return count_text(side.queries); }},
    {"Rows asked for", [](const Side& side) { return count_text(side.rows); }},
    {"Answered within 1 s",
     [](const Side& side) { return percent_text(side.service->answered_in_time, side.service->requests); }, true},
    {"Answered stale",
     [](const Side& side) { return percent_text(side.service->early_values, side.service->requests); }, true},
    {"99th percentile",
     [](const Side& side) { return side.service->p99 > answer_limit ? "over 1 s" : time_text(side.service->p99); },
     true},
});

}  // namespace

std::string Picture::paint(std::string_view code, std::string_view text) const {
    return coloured_ ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

std::string Picture::opening() const {
    return fmt::format(
        "{}\n\n"
        "Two copies of a shop get the same {} reads a second. One has a plain cache,\n"
        "the other Snowshed. Each database is SQLite, slowed to act like a server with {}\n"
        "connections. Every figure below is measured now.\n",
        paint(bold, "Three ways in which a cache brings down its database"), count_text(demo_rate), Shop::connections);
}

std::string Picture::heading(const Act& act, std::size_t number, std::size_t count) const {
    return fmt::format("\n\n{}\n{}\n{}\n\n", paint(bold, fmt::format("{} of {}: {}", number, count, act.title)),
                       act.story, act.defence);
}

std::string Picture::charts(const Act& act, const Sides& sides) const {
    const auto top = std::max({peak(sides[0]), peak(sides[1]), std::size_t{Shop::connections}});
    std::string text;
    for (std::size_t row = 0; row < chart_rows; ++row) {
        text += row == 0 ? fmt::format("{:>{}} ", count_text(top), margin - 1)
                         : fmt::format("  {:{}}", axis_caption[row], margin - 2);
        const auto axis = paint(faint, row == 0 ? "┐" : "│");
        text += fmt::format("{0}{1} {0}{2}\n", axis, paint(side_colours[0], bars(sides[0], row, top)),
                            paint(side_colours[1], bars(sides[1], row, top)));
    }
    const auto mark = static_cast<std::size_t>(act.event_time * std::int64_t{slice_count} / act.length);
    const auto floor = fmt::format("└{0:─<{1}}┬{0:─<{2}}", "", mark, slice_count - mark - 1);
    const auto times = fmt::format("{:{}}{:{}}{:>6}", "0", mark + 1 - act.event.size() / 2, act.event,
                                   slice_count - 6 - mark + act.event.size() / 2, time_text(act.length));
    text += fmt::format("{:>{}} {}\n", 0, margin - 1, paint(faint, floor + ' ' + floor));
    return text + fmt::format("{:{}}{}\n", "", margin, paint(faint, times + ' ' + times));
}

std::string Picture::frame(const Act& act, const Sides& sides) const {
    const auto line = [&](std::string_view label, std::string_view left, std::string_view right) {
        return fmt::format("  {:{}}{}{}\n", label, margin, paint(side_colours[0], fmt::format("{:{}}", left, panel)),
                           paint(side_colours[1], right));
    };
    auto text = line("", side_names[0], side_names[1]) + charts(act, sides);
    for (const auto& figure : figures) {
        const auto cell = [&](const Side& side) {
            return fmt::format("{:>8}", figure.at_the_end && !side.service ? "…" : figure.text(side));
        };
        text += line(figure.label, cell(sides[0]), cell(sides[1]));
    }
    return text;
}

std::string Picture::closing() const {
    return fmt::format(
        "\n\nSnowshed ran as a library, in memory, with these settings beside the TTL:\n"
        "  max_concurrency = {}, max_wait = \"{}ms\", stale_if_error = \"{}m\"\n\n"
        "{}  goes on to a real Redis and MariaDB, and kills them.\n"
        "{}  puts Snowshed in front of your own Redis: see the README.\n",
        demo_max_concurrency, demo_max_wait.count(), demo_stale_if_error.count(), paint(bold, "snowshed drill"),
        paint(bold, "snowshed serve"));
}

}  // namespace snowshed::drill
