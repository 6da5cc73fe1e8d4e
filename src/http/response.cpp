#include "http/response.hpp"

#include <ctime>
#include <utility>

#include "base/text.hpp"

namespace snowshed::http {
namespace {

std::string_view date_now() {
    static thread_local std::time_t second = 0;
    static thread_local std::array<char, sizeof("Sun, 06 Nov 1994 08:49:37 GMT")> text{};
    if (const auto now = std::time(nullptr); now != second) {
        second = now;
        std::tm parts{};
        std::strftime(text.data(), text.size(), "%a, %d %b %Y %T GMT", gmtime_r(&now, &parts));
    }
    return {text.data(), text.size() - 1};
}

}  // namespace

Response& Response::status(Status status) {
    put("HTTP/1.1 ");
    put(name_of(status));
    put("\r\n");
    header("Date", date_now());
    if (afterwards_ != Afterwards::stay_open) {
        header("Connection", afterwards_ == Afterwards::close ? "close" : "keep-alive");
    }
    return *this;
}

void Response::refuse_method(std::string_view allowed) {
    status(Status::method_not_allowed).header("Allow", allowed).explain(name_of(Status::method_not_allowed));
}

void Response::pass_on(std::string_view then) {
    output_.append(gathered_.data(), std::exchange(gathered_size_, 0)).append(then);
}

void Response::end() {
    pass_on("\r\n");
}

void Response::body(std::string_view type, std::string_view bytes) {
    header("Content-Type", type).header("X-Content-Type-Options", "nosniff").header("Content-Length", bytes.size());
    put("\r\n");
    if (head_only_) bytes = {};
    if (stream_ == nullptr) return pass_on(bytes);
    pass_on("");
    stream_->append(bytes);
}

void Response::explain(std::string_view words) {
    header("Cache-Control", "no-store").body("text/plain; charset=utf-8", printable(words) + "\n");
}

}  // namespace snowshed::http
