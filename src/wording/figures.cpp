#include "wording/figures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace snowshed {

std::string count_text(std::size_t count) {
    return count < 1000 ? std::to_string(count) : fmt::format("{},{:03}", count_text(count / 1000), count % 1000);
}

std::string percent_text(std::size_t part, std::size_t whole) {
    if (part == 0) return "0%";
    if (part == whole) return "100%";
    const auto hundredths = part * 10'000 / whole;
    return fmt::format("{}.{:02}%", hundredths / 100, hundredths % 100);
}

std::string time_text(Duration time) {
    if (time == Duration::max()) return "never";
    if (time >= 1s) return fmt::format("{:.1f} s", to_seconds(time));
    return fmt::format("{:.{}f} ms", to_seconds(time) * 1000, time < 10ms ? 1 : 0);
}

std::string rough_time_text(Duration time) {
    const auto both = [time](Duration large, char large_name, Duration small, char small_name) {
        const auto rest = time % large / small;
        return fmt::format("{}{}{}", time / large, large_name, rest == 0 ? "" : fmt::format(" {}{}", rest, small_name));
    };
    if (time < 1s) return fmt::format("{}ms", time / 1ms);
    if (time < 1min) return fmt::format("{}s", time / 1s);
    if (time < 1h) return both(1min, 'm', 1s, 's');
    return time < 24h ? both(1h, 'h', 1min, 'm') : both(24h, 'd', 1h, 'h');
}

std::string_view bar_cell(std::size_t value, std::size_t top, std::size_t row, std::size_t rows) {
    constexpr std::array<std::string_view, 9> blocks{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const auto eighths = (value * rows * 8 + top - 1) / top;
    const auto eighths_below = (rows - 1 - row) * 8;
    return blocks[std::clamp(eighths, eighths_below, eighths_below + 8) - eighths_below];
}

}  // namespace snowshed
