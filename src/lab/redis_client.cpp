#include "lab/redis_client.hpp"

#include <unistd.h>

#include <array>

#include "net/address.hpp"
#include "resp/writer.hpp"

namespace snowshed::lab {

std::vector<Response> Response::elements() const {
    std::vector<Response> parts;
    for (const auto& part : view().elements()) parts.push_back({std::string(part.frame())});
    return parts;
}

RedisClient::RedisClient(std::uint16_t port, Duration patience)
    : port_(port), descriptor_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const auto millis = to_millis(patience).count();
    const timeval limit{.tv_sec = millis / 1000, .tv_usec = millis % 1000 * 1000};
    setsockopt(descriptor_, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    setsockopt(descriptor_, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    const auto address = net::resolve({.host = "127.0.0.1", .port = port}).value().front();
    if (connect(descriptor_, address.get(), address.size) != 0) {
        const auto why = system_message(errno);
        close(descriptor_);
        give_up(why);
    }
}

RedisClient::~RedisClient() {
    close(descriptor_);
}

Response RedisClient::command(std::initializer_list<std::string_view> args) {
    send(resp::command(args));
    return receive();
}

void RedisClient::send(std::string_view bytes) {
    while (!bytes.empty()) {
        const auto sent = ::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) give_up(system_message(errno));
        if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
}

Response RedisClient::receive() {
    using Status = resp::ReplyScanner::Status;
    resp::ReplyScanner scanner;
    for (;;) {
        const auto status = scanner.scan(std::string_view(input_).substr(consumed_));
        if (status == Status::malformed) give_up("a malformed reply");
        if (status == Status::complete) break;
        input_.erase(0, std::exchange(consumed_, 0));
        std::array<char, 65536> space;
        const auto got = recv(descriptor_, space.data(), space.size(), 0);
        if (got == 0) give_up("the connection was closed");
        if (got < 0 && errno != EINTR) give_up(errno == EAGAIN ? "no reply in time" : system_message(errno));
        if (got > 0) input_.append(space.data(), static_cast<std::size_t>(got));
    }
    Response response{input_.substr(consumed_, scanner.size())};
    consumed_ += scanner.size();
    return response;
}

bool RedisClient::answers(std::uint16_t port) {
    try {
        return !RedisClient(port, 1s).command({"PING"}).view().is_error("LOADING");
    } catch (const std::runtime_error&) {
        return false;
    }
}

void RedisClient::give_up(std::string_view why) const {
    throw std::runtime_error(fmt::format("127.0.0.1:{}: {}", port_, why));
}

}  // namespace snowshed::lab
