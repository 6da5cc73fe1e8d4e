#pragma once

#include <fmt/core.h>

#include <snowshed/outcome.hpp>
#include <tl/expected.hpp>
#include <utility>

namespace snowshed {

template <class T>
using Expected = tl::expected<T, Error>;

template <class... Args>
[[nodiscard]] tl::unexpected<Error> fail(Fault fault, fmt::format_string<Args...> format, Args&&... args) {
    return tl::unexpected<Error>(Error{fault, fmt::format(format, std::forward<Args>(args)...)});
}

[[nodiscard]] inline tl::unexpected<Error> fail(Error error) {
    return tl::unexpected<Error>(std::move(error));
}

/// The system's words for an errno value.
[[nodiscard]] std::string system_message(int code);

}  // namespace snowshed
