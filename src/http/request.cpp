// Beast's parser, without its IO or its containers. It starts afresh on every call, so that all views are into one
// buffer; the limits on size bound the repeated work.
#include "http/request.hpp"

#include <boost/beast/http/basic_parser.hpp>

#include "base/text.hpp"

namespace snowshed::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using beast::string_view;
using Field = beast::http::field;
using Verb = beast::http::verb;
using ParseError = beast::http::error;

class Parser final : public beast::http::basic_parser<true> {
public:
    Parser(std::string_view bytes, Request& request) : bytes_(bytes), request_(request) {
        header_limit(largest_head);
        body_limit(largest_body);
        eager(true);
    }

private:
    void on_request_impl(Verb verb, string_view, string_view target, int version, error_code&) override {
        request_.method = verb == Verb::get       ? Method::get
                          : verb == Verb::head    ? Method::head
                          : verb == Verb::post    ? Method::post
                          : verb == Verb::delete_ ? Method::remove
                                                  : Method::other;
        request_.is_http_1_0 = version == 10;
        auto path = std::string_view(target).substr(0, target.find('?'));
        request_.query = std::string_view(target).substr(std::min(path.size() + 1, target.size()));
        if (const auto scheme = path.starts_with('/') ? std::string_view::npos : path.find("://");
            scheme != std::string_view::npos) {
            path.remove_prefix(scheme + 3);
            request_.host = path.substr(0, path.find('/'));
            path.remove_prefix(request_.host.size());
        }
        request_.path = path;
    }

    void on_field_impl(Field field, string_view name, string_view value, error_code& error) override {
        // A value that was folded over lines lies in a buffer of the parser's own. RFC 9112 lets a server refuse it.
        if (!value.empty() && !(std::less_equal()(bytes_.data(), value.data()) &&
                                std::less()(value.data(), bytes_.data() + bytes_.size()))) {
            error = ParseError::bad_obs_fold;
        } else if (is_header_done()) {
            return;  // a trailer
        } else if (field == Field::host) {
            if (++hosts_ == 1 && request_.host.empty()) request_.host = value;
        } else if (field == Field::authorization) {
            request_.authorization = value;
        } else if (field == Field::if_none_match) {
            request_.if_none_match = value;
        } else if (field == Field::transfer_encoding) {
            encoded_ = true;
        } else if (field == Field::origin) {
            request_.is_from_page = true;
        } else if (same_word(name, "Snowshed-Command")) {
            request_.is_command = true;
        }
    }

    void on_header_impl(error_code& error) override {
        if (hosts_ > 1 || (hosts_ == 0 && !request_.is_http_1_0)) error = ParseError::bad_field;
        // Where such a body ends cannot be known, and a proxy in front might guess otherwise.
        if (encoded_ && (!chunked() || request_.is_http_1_0)) error = ParseError::bad_transfer_encoding;
    }

    void on_response_impl(int, string_view, int, error_code&) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
    std::size_t on_body_impl(string_view body, error_code&) override { return body.size(); }
    void on_chunk_header_impl(std::uint64_t, string_view, error_code&) override {}
    std::size_t on_chunk_body_impl(std::uint64_t, string_view body, error_code&) override { return body.size(); }
    void on_finish_impl(error_code&) override {}

    std::string_view bytes_;
    Request& request_;
    unsigned hosts_ = 0;
    bool encoded_ = false;
};

}  // namespace

Parsed parse_request(std::string_view bytes) {
    Parsed parsed;
    const std::size_t blank = bytes.starts_with("\r\n") ? 2 : 0;  // some clients send one after a body
    if (bytes.size() == blank || bytes == "\r") return parsed;
    const auto window = bytes.substr(blank, largest_head + largest_body);
    Parser parser(window, parsed.request);
    error_code error;
    const auto used = parser.put(boost::asio::const_buffer(window.data(), window.size()), error);
    if (!error && parser.is_done()) {
        parsed.size = blank + used;
        parsed.request.keep_alive = parser.keep_alive();
        if (!parser.chunked() && used - parser.content_length().value_or(0) > largest_head) {
            parsed.status = Status::head_too_large;
        }
    } else if (error == ParseError::header_limit) {
        parsed.status = Status::head_too_large;
    } else if (error == ParseError::body_limit) {
        parsed.status = Status::content_too_large;
    } else if (error && error != ParseError::need_more) {
        parsed.status = Status::bad_request;
    } else if (window.size() == largest_head + largest_body) {
        parsed.status = parser.is_header_done() ? Status::content_too_large : Status::head_too_large;
    }
    return parsed;
}

}  // namespace snowshed::http
