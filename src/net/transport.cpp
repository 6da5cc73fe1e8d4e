#include "net/transport.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

namespace snowshed::net {
namespace {

void end_tls(SSL* tls) {
    if (SSL_is_init_finished(tls) != 0) SSL_shutdown(tls);
    SSL_free(tls);
    ERR_clear_error();
}

}  // namespace

Transport::Transport(int descriptor, const TlsContext& tls, const std::string& server_name)
    : descriptor_(descriptor), tls_(tls ? SSL_new(tls.get()) : nullptr, end_tls), encrypted_(tls != nullptr) {
    if (!tls_) return;
    SSL_set_fd(tls_.get(), descriptor);
    if (server_name.empty()) {
        SSL_set_accept_state(tls_.get());
        return;
    }
    SSL_set_connect_state(tls_.get());
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_.get()), server_name.c_str()) != 1) {
        SSL_set_tlsext_host_name(tls_.get(), server_name.c_str());
        if (SSL_set1_host(tls_.get(), server_name.c_str()) != 1) tls_.reset();
    }
    ERR_clear_error();
}

// Plain bytes go by syscall(): glibc's recv and send pay two locked instructions for thread cancellation.
Transport::Step Transport::read(std::span<char> space) {
    if (!encrypted_) {
        return after_system_call(syscall(SYS_recvfrom, descriptor_, space.data(), space.size(), 0, nullptr, nullptr),
                                 Status::wants_read);
    }
    std::size_t bytes = 0;
    const int result = tls_ ? SSL_read_ex(tls_.get(), space.data(), space.size(), &bytes) : 0;
    return after_tls_call(result, bytes);
}

Transport::Step Transport::write(std::string_view bytes) {
    if (!encrypted_) {
        return after_system_call(syscall(SYS_sendto, descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL, nullptr, 0),
                                 Status::wants_write);
    }
    std::size_t written = 0;
    const int result = tls_ ? SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &written) : 0;
    return after_tls_call(result, written);
}

bool Transport::is_handshaking() const {
    return tls_ && SSL_is_init_finished(tls_.get()) == 0;
}

std::size_t Transport::try_write(std::span<const std::string_view> pieces) const {
    if (encrypted_) return 0;
    std::array<iovec, IOV_MAX> vectors;
    msghdr message{.msg_iov = vectors.data(), .msg_iovlen = std::min(pieces.size(), vectors.size())};
    for (std::size_t i = 0; i < message.msg_iovlen; ++i) {
        vectors[i] = {const_cast<char*>(pieces[i].data()), pieces[i].size()};
    }
    return static_cast<std::size_t>(std::max<ssize_t>(sendmsg(descriptor_, &message, MSG_NOSIGNAL), 0));
}

Transport::Step Transport::after_system_call(long result, Status when_blocked) {
    if (result > 0) return {Status::moved, static_cast<std::size_t>(result)};
    if (result == 0) return {Status::ended};
    if (errno == EAGAIN || errno == EINTR) return {when_blocked};
    failure_ = system_message(errno);
    return {Status::failed};
}

Transport::Step Transport::after_tls_call(int result, std::size_t bytes) {
    if (result == 1) return {Status::moved, bytes};
    const int cause = tls_ ? SSL_get_error(tls_.get(), result) : SSL_ERROR_SSL;
    if (cause == SSL_ERROR_WANT_READ) return {Status::wants_read};
    if (cause == SSL_ERROR_WANT_WRITE) return {Status::wants_write};
    if (cause == SSL_ERROR_ZERO_RETURN) return {Status::ended};
    failure_ = cause == SSL_ERROR_SYSCALL && errno != 0 ? system_message(errno) : "TLS: " + take_tls_error();
    if (const auto verdict = tls_ ? SSL_get_verify_result(tls_.get()) : X509_V_OK; verdict != X509_V_OK) {
        failure_ += fmt::format(" ({})", X509_verify_cert_error_string(verdict));
    }
    if (tls_) SSL_set_quiet_shutdown(tls_.get(), 1);
    return {Status::failed};
}

}  // namespace snowshed::net
