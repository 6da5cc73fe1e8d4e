// Amounts as people type them, and the shortest spelling that reads back the same.
#pragma once

#include <cstddef>
#include <snowshed/options.hpp>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace snowshed {

/// "500ms", "1.5s", "1h30m", "2 days". Only zero needs no unit.
[[nodiscard]] Expected<Millis> parse_duration(std::string_view text);
/// A duration, or a range such as "30m..40m".
[[nodiscard]] Expected<Ttl> parse_ttl(std::string_view text);
/// "256MiB", "256mb", "1.5G". Every unit is a power of 1024, as Redis's "mb" is.
[[nodiscard]] Expected<std::size_t> parse_size(std::string_view text);
/// "10%", or a fraction below one.
[[nodiscard]] Expected<double> parse_share(std::string_view text);

[[nodiscard]] std::string format_duration(Millis duration);
[[nodiscard]] std::string format_ttl(const Ttl& ttl);
[[nodiscard]] std::string format_size(std::size_t bytes);
[[nodiscard]] std::string format_share(double share);

}  // namespace snowshed
