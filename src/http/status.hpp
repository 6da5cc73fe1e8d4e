#pragma once

#include <string_view>

namespace snowshed::http {

enum class Status {
    ok,
    no_content,
    not_modified,
    bad_request,
    unauthorized,
    forbidden,
    not_found,
    method_not_allowed,
    request_timeout,
    content_too_large,
    head_too_large,
    unavailable,
};

/// The code and its phrase.
[[nodiscard]] constexpr std::string_view name_of(Status status) {
    switch (status) {
        case Status::ok:
            return "200 OK";
        case Status::no_content:
            return "204 No Content";
        case Status::not_modified:
            return "304 Not Modified";
        case Status::bad_request:
            return "400 Bad Request";
        case Status::unauthorized:
            return "401 Unauthorized";
        case Status::forbidden:
            return "403 Forbidden";
        case Status::not_found:
            return "404 Not Found";
        case Status::method_not_allowed:
            return "405 Method Not Allowed";
        case Status::request_timeout:
            return "408 Request Timeout";
        case Status::content_too_large:
            return "413 Content Too Large";
        case Status::head_too_large:
            return "431 Request Header Fields Too Large";
        case Status::unavailable:
            break;
    }
    return "503 Service Unavailable";
}

}  // namespace snowshed::http
