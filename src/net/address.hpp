#pragma once

#include <sys/socket.h>

#include <functional>
#include <vector>

#include "net/endpoint.hpp"
#include "net/loop.hpp"

namespace snowshed::net {

/// An endpoint as the socket calls want it.
struct Address {
    sockaddr_storage storage{};
    socklen_t size = sizeof(storage);

    [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
    [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
    [[nodiscard]] Endpoint endpoint() const;
    /// A non-blocking socket of this address's family, or -1 with errno set.
    [[nodiscard]] int open_socket() const;
};

using Addresses = Expected<std::vector<Address>>;

/// Blocks while a host name is looked up.
[[nodiscard]] Addresses resolve(const Endpoint& endpoint);
/// Looks a host name up on another thread. `done` runs later, on the loop.
void resolve(Loop& loop, const Endpoint& endpoint, std::function<void(Addresses)> done);

}  // namespace snowshed::net
