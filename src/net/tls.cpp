#include "net/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace snowshed::net {
namespace {

Expected<TlsContext> make_context(const SSL_METHOD* method, const TlsFiles& files) {
    TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
    auto* const raw = context.get();
    if (raw == nullptr) return fail(Fault::system, "cannot set up TLS: {}", take_tls_error());
    SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
    SSL_CTX_set_options(raw, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(raw, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);

    const auto unusable = [](const std::string& path) {
        return fail(Fault::input, "cannot use {}: {}", path, take_tls_error());
    };
    if (!files.certificate.empty()) {
        if (SSL_CTX_use_certificate_chain_file(raw, files.certificate.c_str()) != 1) return unusable(files.certificate);
        if (SSL_CTX_use_PrivateKey_file(raw, files.key.c_str(), SSL_FILETYPE_PEM) != 1) return unusable(files.key);
    }
    if (!files.authority.empty() && SSL_CTX_load_verify_file(raw, files.authority.c_str()) != 1) {
        return unusable(files.authority);
    }
    return context;
}

}  // namespace

Expected<TlsContext> make_tls_client(const TlsFiles& files) {
    auto context = make_context(TLS_client_method(), files);
    if (!context) return context;
    if (files.authority.empty()) SSL_CTX_set_default_verify_paths(context->get());
    SSL_CTX_set_verify(context->get(), SSL_VERIFY_PEER, nullptr);
    return context;
}

Expected<TlsContext> make_tls_server(const TlsFiles& files) {
    auto context = make_context(TLS_server_method(), files);
    if (context && !files.authority.empty()) {
        SSL_CTX_set_verify(context->get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
        // OpenSSL refuses to resume a verified session without one.
        static constexpr unsigned char session_context = 1;
        SSL_CTX_set_session_id_context(context->get(), &session_context, 1);
    }
    return context;
}

std::string take_tls_error() {
    const auto code = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code)) return system_message(ERR_GET_REASON(code));
    const char* const reason = ERR_reason_error_string(code);
    return reason != nullptr ? reason : "the TLS connection ended";
}

}  // namespace snowshed::net
