#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "base/text.hpp"

namespace snowshed::log {
namespace {

// Our own logger, outside spdlog's registry, which belongs to the application that links the library.
spdlog::logger& logger() {
    static auto* const instance = new spdlog::logger("snowshed", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    return *instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
    static constexpr std::array levels{spdlog::level::info, spdlog::level::warn, spdlog::level::err,
                                       spdlog::level::off};
    return levels.at(static_cast<std::size_t>(level));
}

}  // namespace

void set_level(Level least) {
    logger().set_level(to_spdlog(least));
}

void write(Level level, std::string_view message) {
    logger().log(to_spdlog(level), printable(message));
}

}  // namespace snowshed::log
