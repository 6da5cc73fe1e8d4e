#include "drill/figures.hpp"

#include <fmt/core.h>

namespace snowshed::drill {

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

}  // namespace snowshed::drill
