#include "core/interface/signal.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace snowshed {
namespace {

constexpr std::string_view opening = "snowshed:signal:1:";

std::optional<std::int64_t> take_number(std::string_view& text) {
    const auto colon = text.find(':');
    if (colon == std::string_view::npos) return std::nullopt;
    const auto number = parse_integer(text.substr(0, colon));
    text.remove_prefix(colon + 1);
    return number && *number >= 0 && *number <= INT32_MAX ? number : std::nullopt;
}

}  // namespace

std::string Signal::name() const {
    return fmt::format("{}{}:{}:{}:{}", opening, static_cast<char>(kind), lag.count(), subject.db, subject.name);
}

std::optional<Signal> Signal::parse(std::string_view name) {
    if (!name.starts_with(opening) || name.find(':', opening.size()) != opening.size() + 1) return std::nullopt;
    const auto kind = static_cast<Kind>(name[opening.size()]);
    name.remove_prefix(opening.size() + 2);
    const auto lag = take_number(name);
    const auto db = take_number(name);
    if (!lag || !db || (kind != Kind::cleared && kind != Kind::feed)) return std::nullopt;
    return Signal{kind, {static_cast<Database>(*db), std::string(name)}, Millis(*lag)};
}

}  // namespace snowshed
