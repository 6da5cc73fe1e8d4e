#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.hpp"
#include "cli/commands/command.hpp"
#include "drill/demo/picture.hpp"

namespace snowshed::cli {
namespace {

std::string_view variable(const char* name) {
    const char* const value = std::getenv(name);
    return value != nullptr ? value : "";
}

/// Draws each frame over the one before, where the terminal has room for that; elsewhere only the last.
class Screen {
public:
    [[nodiscard]] bool has_colour() const { return is_terminal_ && variable("NO_COLOR").empty(); }

    void print(std::string_view text) {
        if (lines_to_replace_ > 0) fmt::print("\r\x1b[{}A", std::exchange(lines_to_replace_, 0));
        fmt::print("{}", text);
        std::fflush(stdout);
    }

    void preview(std::string_view frame) {
        const auto lines = std::ranges::count(frame, '\n');
        winsize size{};
        if (!is_terminal_ || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < 80 || size.ws_row <= lines) {
            return;
        }
        print(frame);
        lines_to_replace_ = lines;
    }

private:
    bool is_terminal_ = isatty(STDOUT_FILENO) != 0 && variable("TERM") != "dumb";
    std::ptrdiff_t lines_to_replace_ = 0;
};

Expected<Exit> run_demo(const Arguments& arguments) {
    log::set_level(log::Level::off);  // a line would tear the chart
    Screen screen;
    const drill::Picture picture(screen.has_colour());
    const auto acts = drill::all_acts(arguments.has("quick") ? 0.25 : 1.0);
    screen.print(picture.opening());
    std::size_t number = 0;
    for (const auto& act : acts) {
        screen.print(picture.heading(act, ++number, acts.size()));
        const auto sides =
            perform(act, [&](const drill::Sides& so_far) { screen.preview(picture.frame(act, so_far)); });
        screen.print(picture.frame(act, sides));
        for (const auto& side : sides) {
            if (side.service->wrong > 0) return fail(Fault::system, "{} reads got a wrong value", side.service->wrong);
        }
    }
    screen.print(picture.closing());
    return Exit::success;
}

}  // namespace

Command demo_command() {
    return {
        .name = "demo",
        .summary = "Show an avalanche with and without Snowshed, side by side; needs no server",
        .options = {{.names = "--quick", .help = "Everything four times as fast"}},
        .run = run_demo,
    };
}

}  // namespace snowshed::cli
