#pragma once

#include <memory>
#include <string>

#include "base/error.hpp"
#include "origins/backend/url.hpp"
#include "origins/backend/wait.hpp"

namespace snowshed::origins::http {

struct Response {
    long status = 0;
    std::string body;
    /// Reading stopped at `largest_value`.
    bool is_too_large = false;
    /// Its Cache-Control says `private` or `no-store`.
    bool is_private = false;
};

/// At most one connection to an origin, opened when it is needed and again when the server has closed it.
class Client {
public:
    explicit Client(const Url& url);

    /// `target` is a path and query, already encoded. When the wait is over, the connection is closed.
    [[nodiscard]] Expected<Response> get(std::string_view target, Wait& wait);
    /// Connects, through TLS if there is any, but sends no request. The client is of no use afterwards.
    [[nodiscard]] Expected<void> connect(Wait& wait);

private:
    [[nodiscard]] Expected<Response> perform(std::string_view target, Wait& wait);

    const Url& url_;
    std::unique_ptr<void, void (*)(void*)> transfers_;
    std::unique_ptr<void, void (*)(void*)> settings_;
};

}  // namespace snowshed::origins::http
