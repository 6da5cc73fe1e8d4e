#include "cli/commands/admin_client.hpp"

#include <curl/curl.h>

#include <algorithm>

#include "base/text.hpp"

namespace snowshed::cli {
namespace {

constexpr std::size_t largest_answer = std::size_t{256} << 20U;
constexpr std::size_t longest_complaint = 500;

std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, void* into) {
    return static_cast<std::string*>(into)->append(data, size).size() > largest_answer ? 0 : size;
}

}  // namespace

Expected<AdminClient> AdminClient::open(const Arguments& arguments) {
    auto access = load_admin_access(arguments.text("config"));
    if (!access) return fail(access.error());
    auto& host = access->endpoint.host;
    if (host == "0.0.0.0") host = "127.0.0.1";
    if (host == "::") host = "::1";
    return AdminClient(std::move(*access));
}

AdminClient::AdminClient(AdminAccess access)
    : access_(std::move(access)), handle_(curl_easy_init(), curl_easy_cleanup) {
    auto* const request = handle_.get();
    if (request == nullptr) throw std::bad_alloc();
    curl_easy_setopt(request, CURLOPT_PROXY, "");  // The environment's would be handed the token.
    curl_easy_setopt(request, CURLOPT_CONNECTTIMEOUT, 5L);
    curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, on_body);
    if (!endpoint().path.empty()) curl_easy_setopt(request, CURLOPT_UNIX_SOCKET_PATH, endpoint().path.c_str());
    if (access_.token.empty()) return;
    curl_easy_setopt(request, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(request, CURLOPT_XOAUTH2_BEARER, access_.token.c_str());
}

Expected<std::string> AdminClient::get(std::string_view path, const http::Form& form) {
    curl_easy_setopt(handle_.get(), CURLOPT_HTTPGET, 1L);
    return send(path, form, usual_timeout);
}

Expected<std::string> AdminClient::post(std::string_view path, const http::Form& form, Millis timeout) {
    curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDS, "");
    return send(path, form, timeout);
}

Expected<std::string> AdminClient::send(std::string_view path, const http::Form& form, Millis timeout) {
    auto* const request = handle_.get();
    const auto address = endpoint().to_string();
    const auto url =
        fmt::format("http://{}{}?{}", endpoint().path.empty() ? address : "localhost", path, form.encoded());
    const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(curl_slist_append(nullptr, "Snowshed-Command: 1"),
                                                                     curl_slist_free_all);
    std::string body;
    curl_easy_setopt(request, CURLOPT_URL, url.c_str());
    curl_easy_setopt(request, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(request, CURLOPT_WRITEDATA, &body);
    curl_easy_setopt(request, CURLOPT_TIMEOUT_MS, long{timeout.count()});
    const auto code = curl_easy_perform(request);
    long status = 0;
    long cause = 0;
    curl_easy_getinfo(request, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(request, CURLINFO_OS_ERRNO, &cause);

    if (code != CURLE_OK) {
        return fail(Fault::system, "no answer from the daemon at {}: {}", address,
                    cause != 0 ? system_message(static_cast<int>(cause)) : curl_easy_strerror(code));
    }
    if (status == 200) return body;
    if (status == 401) {
        return fail(Fault::input, "the daemon at {} needs its token: {}", address,
                    access_.token.empty() ? access_.why_no_token : "it started with another than the file now gives");
    }
    body.resize(std::min({body.size(), body.find('\n'), longest_complaint}));
    if (status == 400) return fail(Fault::input, "{}", body);
    return fail(Fault::system, "{} answered {}: {}", address, status, body);
}

http::Form form_of(const Arguments& arguments, std::initializer_list<const char*> options) {
    http::Form form;
    for (const auto* const option : options) {
        if (arguments.has(option)) form.add(option, arguments.text(option));
    }
    return form;
}

void print_lines(std::string_view text) {
    while (!text.empty()) {
        const auto line = text.substr(0, text.find('\n'));
        fmt::print("{}\n", printable(line));
        text.remove_prefix(std::min(line.size() + 1, text.size()));
    }
}

}  // namespace snowshed::cli
