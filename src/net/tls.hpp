#pragma once

#include <memory>
#include <string>

#include "base/error.hpp"

struct ssl_ctx_st;

namespace snowshed::net {

/// PEM files.
struct TlsFiles {
    std::string certificate;  ///< Ours. A client may leave it out.
    std::string key;
    std::string authority;  ///< Signs the peer's. A client defaults to the system's; a server then asks for none.
};

/// Shared by streams on any thread. A client always verifies the server's certificate and name.
using TlsContext = std::shared_ptr<ssl_ctx_st>;

[[nodiscard]] Expected<TlsContext> make_tls_client(const TlsFiles& files);
[[nodiscard]] Expected<TlsContext> make_tls_server(const TlsFiles& files);

/// Takes this thread's oldest OpenSSL error and forgets the rest.
[[nodiscard]] std::string take_tls_error();

}  // namespace snowshed::net
