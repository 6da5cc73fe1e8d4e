// Changes of state, in plain words, on standard error. Control characters are escaped here, so that no key or
// peer's message can forge a line. Callers keep secrets out.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace snowshed::log {

enum class Level { info, warning, error, off };

void set_level(Level least);
void write(Level level, std::string_view message);

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
    write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
    write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
    write(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace snowshed::log
