#include "base/error.hpp"

#include <array>
#include <system_error>

namespace snowshed {

std::string_view name_of(Outcome outcome) {
    static constexpr std::array names{"fresh",   "unconfirmed", "stale",   "fallback",
                                      "missing", "shed",        "timeout", "failed"};
    return names.at(static_cast<std::size_t>(outcome));
}

std::string system_message(int code) {
    return std::generic_category().message(code);
}

}  // namespace snowshed
