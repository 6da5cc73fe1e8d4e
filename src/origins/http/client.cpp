#include "origins/http/client.hpp"

#include <curl/curl.h>

#include <array>
#include <mutex>

#include "base/text.hpp"
#include "origins/backend/backend.hpp"

namespace snowshed::origins::http {
namespace {

CURLM* new_transfers() {
    static std::once_flag once;
    std::call_once(once, [] { curl_global_init(CURL_GLOBAL_DEFAULT); });
    return curl_multi_init();
}

std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, void* into) {
    auto& response = *static_cast<Response*>(into);
    response.is_too_large = response.body.size() + size > largest_value;
    if (response.is_too_large) return 0;
    response.body.append(data, size);
    return size;
}

bool forbids_sharing(CURL* request) {
    curl_header* header = nullptr;
    for (std::size_t i = 0; curl_easy_header(request, "Cache-Control", i, CURLH_HEADER, -1, &header) == CURLHE_OK;
         ++i) {
        for (std::string_view rest = header->value; !rest.empty();) {
            const auto word = rest.substr(0, rest.find_first_of(",;= \t"));
            if (is_one_of(word, {"private", "no-store"})) return true;
            rest.remove_prefix(std::min(word.size() + 1, rest.size()));
        }
    }
    return false;
}

}  // namespace

Client::Client(const Url& url)
    : url_(url),
      transfers_(new_transfers(), [](void* transfers) { curl_multi_cleanup(transfers); }),
      settings_(curl_easy_init(), curl_easy_cleanup) {
    auto* const request = settings_.get();
    if (!transfers_ || request == nullptr) throw std::bad_alloc();
    curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(request, CURLOPT_PROXY, "");  // Not the environment's either.
    // By default a name's addresses are kept for a minute, even while they refuse every connection.
    curl_easy_setopt(request, CURLOPT_DNS_CACHE_TIMEOUT, 1L);
    curl_easy_setopt(request, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(request, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    curl_easy_setopt(request, CURLOPT_ACCEPT_ENCODING, "identity");  // And decodes what is compressed regardless.
    curl_easy_setopt(request, CURLOPT_USERAGENT, "snowshed");
    curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, on_body);
    if (!url.user.empty() || !url.password.empty()) {
        curl_easy_setopt(request, CURLOPT_USERNAME, url.user.c_str());
        curl_easy_setopt(request, CURLOPT_PASSWORD, url.password.c_str());
    }
    if (!url.tls) return;
    curl_easy_setopt(request, CURLOPT_CAINFO, url.tls->authority.c_str());
    curl_easy_setopt(request, CURLOPT_CAPATH, nullptr);
    if (url.tls->key.empty()) return;
    curl_easy_setopt(request, CURLOPT_SSLCERT, url.tls->certificate.c_str());
    curl_easy_setopt(request, CURLOPT_SSLKEY, url.tls->key.c_str());
}

Expected<Response> Client::get(std::string_view target, Wait& wait) {
    auto whole = url_.path + std::string(target);
    if (!url_.query.empty()) whole += (target.find('?') == std::string_view::npos ? '?' : '&') + url_.query;
    return perform(whole, wait);
}

Expected<void> Client::connect(Wait& wait) {
    curl_easy_setopt(settings_.get(), CURLOPT_CONNECT_ONLY, 1L);
    return perform("/", wait).map([](const Response&) {});
}

Expected<Response> Client::perform(std::string_view target, Wait& wait) {
    // libcurl sends a request again if a reused connection dies before any answer. A copy, because it does so only
    // five times in a handle's life.
    const decltype(settings_) copy(curl_easy_duphandle(settings_.get()), curl_easy_cleanup);
    if (!copy) throw std::bad_alloc();
    auto* const request = copy.get();
    auto* const transfers = transfers_.get();
    Response response;
    std::array<char, CURL_ERROR_SIZE> error{};
    const auto address = fmt::format("{}://{}{}", url_.tls ? "https" : "http", url_.server.to_string(), target);
    curl_easy_setopt(request, CURLOPT_URL, address.c_str());
    curl_easy_setopt(request, CURLOPT_WRITEDATA, &response);
    curl_easy_setopt(request, CURLOPT_ERRORBUFFER, error.data());

    curl_multi_add_handle(transfers, request);
    curl_waitfd alarm{wait.alarm(), CURL_WAIT_POLLIN, 0};
    int left = 0;
    while (!wait.is_over() && curl_multi_perform(transfers, &left) == CURLM_OK && left > 0) {
        curl_multi_poll(transfers, &alarm, 1, wait.millis_left(), nullptr);
    }
    const auto* const ending = curl_multi_info_read(transfers, &left);
    const auto code = ending != nullptr ? ending->data.result : CURLE_OPERATION_TIMEDOUT;
    curl_multi_remove_handle(transfers, request);
    curl_easy_setopt(request, CURLOPT_ERRORBUFFER, nullptr);

    if (code != CURLE_OK && !response.is_too_large) {
        return fail(Fault::origin, "{}", error.front() != '\0' ? error.data() : curl_easy_strerror(code));
    }
    curl_easy_getinfo(request, CURLINFO_RESPONSE_CODE, &response.status);
    response.is_private = forbids_sharing(request);
    return response;
}

}  // namespace snowshed::origins::http
