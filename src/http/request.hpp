#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "http/status.hpp"

namespace snowshed::http {

enum class Method { get, head, post, remove, other };

/// The parts of a request that Snowshed looks at. The views point into the bytes that were parsed.
struct Request {
    Method method = Method::other;
    /// Still percent-encoded, without its query.
    std::string_view path;
    std::string_view query;
    std::string_view host;
    std::string_view authorization;
    std::string_view if_none_match;
    /// It has an Origin header, as a browser's POST does.
    bool is_from_page = false;
    /// It has a Snowshed-Command header.
    bool is_command = false;
    bool is_http_1_0 = false;
    bool keep_alive = false;
};

inline constexpr std::size_t largest_head = std::size_t{32} << 10U;
/// No resource takes a body, but a small one is skipped.
inline constexpr std::size_t largest_body = std::size_t{8} << 10U;

struct Parsed {
    /// Anything but `ok` is the answer to bytes that cannot be a request.
    Status status = Status::ok;
    /// 0 until the whole request is there.
    std::size_t size = 0;
    Request request{};
};

/// Reads the request at the front of the bytes. Does not allocate.
[[nodiscard]] Parsed parse_request(std::string_view bytes);

}  // namespace snowshed::http
