#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "net/tls.hpp"

struct ssl_st;

namespace snowshed::net {

/// Moves bytes over a non-blocking socket, through TLS if there is a context. It does not own the socket.
class Transport {
public:
    enum class Status { moved, wants_read, wants_write, ended, failed };
    struct Step {
        Status status;
        std::size_t bytes = 0;
    };

    /// `server_name` is the name to verify, and empty on the accepting side.
    Transport(int descriptor, const TlsContext& tls, const std::string& server_name);

    /// The space must hold a whole TLS record, 16 KiB, or bytes could wait where the poller cannot see them.
    Step read(std::span<char> space);
    Step write(std::string_view bytes);
    /// Writes what the socket takes at once, and says how much that was: nothing under TLS, or on a failure.
    [[nodiscard]] std::size_t try_write(std::span<const std::string_view> pieces) const;
    [[nodiscard]] bool is_handshaking() const;
    /// Why the last step failed.
    [[nodiscard]] const std::string& failure() const { return failure_; }

private:
    Step after_system_call(long result, Status when_blocked);
    Step after_tls_call(int result, std::size_t bytes);

    int descriptor_;
    std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
    bool encrypted_;
    std::string failure_;
};

}  // namespace snowshed::net
