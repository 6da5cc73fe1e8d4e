#include "net/address.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/un.h>
#include <uv.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.hpp"

namespace snowshed::net {
namespace {

Addresses unix_address(const std::string& path) {
    sockaddr_un name{.sun_family = AF_UNIX};
    if (path.size() >= sizeof(name.sun_path)) {
        return fail(Fault::input, "a socket's path may have at most {} bytes", sizeof(name.sun_path) - 1);
    }
    path.copy(name.sun_path, path.size());
    Address address{.size = sizeof(name)};
    std::memcpy(&address.storage, &name, sizeof(name));
    return std::vector{address};
}

Addresses look_up(const Endpoint& endpoint, int flags) {
    if (!endpoint.path.empty()) return unix_address(endpoint.path);
    const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const int status = getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found);
    if (status != 0) {
        return fail(Fault::system, "cannot resolve {}: {}", printable(endpoint.host), gai_strerror(status));
    }
    std::vector<Address> addresses;
    for (const auto* each = found; each != nullptr; each = each->ai_next) {
        auto& address = addresses.emplace_back(Address{.size = each->ai_addrlen});
        std::memcpy(&address.storage, each->ai_addr, each->ai_addrlen);
    }
    freeaddrinfo(found);
    // "localhost" should mean 127.0.0.1 to a listener, as it does to most clients.
    const auto first_v4 =
        std::ranges::find(addresses, AF_INET, [](const Address& each) { return each.storage.ss_family; });
    if (first_v4 != addresses.end()) std::rotate(addresses.begin(), first_v4, first_v4 + 1);
    return addresses;
}

}  // namespace

Endpoint Address::endpoint() const {
    if (storage.ss_family == AF_UNIX) return {.path = reinterpret_cast<const sockaddr_un*>(&storage)->sun_path};
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    getnameinfo(get(), size, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
    return {.host = host.data(), .port = static_cast<std::uint16_t>(parse_integer(port.data()).value_or(0))};
}

int Address::open_socket() const {
    const int descriptor = socket(storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || storage.ss_family == AF_UNIX) return descriptor;
    // Accepted sockets inherit these. Keepalive frees what a vanished peer holds, after about two minutes.
    const auto set = [&](int level, int option, int value) {
        setsockopt(descriptor, level, option, &value, sizeof(value));
    };
    set(IPPROTO_TCP, TCP_NODELAY, 1);
    set(SOL_SOCKET, SO_KEEPALIVE, 1);
    set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
    set(IPPROTO_TCP, TCP_KEEPINTVL, 20);
    set(IPPROTO_TCP, TCP_KEEPCNT, 3);
    return descriptor;
}

Addresses resolve(const Endpoint& endpoint) {
    return look_up(endpoint, 0);
}

void resolve(Loop& loop, const Endpoint& endpoint, std::function<void(Addresses)> done) {
    if (auto numeric = look_up(endpoint, AI_NUMERICHOST); numeric || !endpoint.path.empty()) {
        loop.post([done = std::move(done), numeric = std::move(numeric)] { done(numeric); });
        return;
    }
    struct Job {
        uv_work_t request;
        Endpoint endpoint;
        std::function<void(Addresses)> done;
        Addresses found;
    };
    auto* const job = new Job{.endpoint = endpoint, .done = std::move(done)};
    job->request.data = job;
    uv_queue_work(
        loop.native(), &job->request,
        [](uv_work_t* request) {
            auto& running = *static_cast<Job*>(request->data);
            running.found = resolve(running.endpoint);
        },
        [](uv_work_t* request, int) {
            const std::unique_ptr<Job> ended(static_cast<Job*>(request->data));
            ended->done(std::move(ended->found));
        });
}

}  // namespace snowshed::net
