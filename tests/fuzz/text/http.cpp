#include <tuple>

#include "fuzz/text/parsers.hpp"
#include "http/form.hpp"
#include "http/request.hpp"

namespace snowshed::fuzz {
namespace {

bool same_request(const http::Parsed& left, const http::Parsed& right) {
    const auto parts = [](const http::Request& request) {
        return std::tuple(request.method, request.path, request.query, request.host, request.authorization,
                          request.if_none_match, request.is_from_page, request.is_command, request.keep_alive);
    };
    return left.status == right.status && left.size == right.size && parts(left.request) == parts(right.request);
}

}  // namespace

/// Where to cut, then the bytes.
void check_http_request(Input& input) {
    const std::size_t cut = input.byte();
    const auto bytes = input.rest();
    const auto whole = http::parse_request(bytes);
    Input beginning(bytes);
    const auto early = http::parse_request(beginning.take(cut));
    if (early.status != http::Status::ok) require(whole.status != http::Status::ok, "a refusal is final");
    if (early.status == http::Status::ok && early.size > 0)
        require(same_request(early, whole), "what follows is no matter");
    if (whole.status != http::Status::ok || whole.size == 0) return;

    require(whole.size <= bytes.size(), "a request takes bytes that came");
    const auto own = bytes.substr(0, whole.size);
    require(same_request(http::parse_request(own), whole), "a request needs only its own bytes");
    const auto& request = whole.request;
    for (const auto view : {request.path, request.query, request.host, request.authorization, request.if_none_match}) {
        require(lies_in(view, own) && view.find_first_of("\r\n\0"sv) == std::string_view::npos,
                "a part lies in one line");
    }
}

void check_form(Input& input) {
    const auto bytes = input.rest();
    if (const auto form = http::Form::parse(bytes)) {
        const auto again = http::Form::parse(form->encoded());
        require(again && again->encoded() == form->encoded() && again->number("n") == form->number("n"),
                "a form reads back");
    }
    const auto form = http::Form::parse(http::Form().add("key", bytes).add("n", 1).encoded());
    require(form && form->all("key") == Texts{std::string(bytes)} && form->number("n") == 1U, "any value reads back");
}

}  // namespace snowshed::fuzz
