#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "resp/reply.hpp"

namespace snowshed::lab {

/// A reply that owns its bytes.
struct Response {
    std::string frame;

    [[nodiscard]] resp::Reply view() const { return resp::Reply(frame); }
    [[nodiscard]] std::string text() const { return std::string(view().text()); }
    [[nodiscard]] std::int64_t integer() const { return view().integer(); }
    [[nodiscard]] bool is_nil() const { return view().is_nil(); }
    [[nodiscard]] bool is_error() const { return view().is_error(); }
    [[nodiscard]] std::vector<Response> elements() const;
};

/// A blocking connection to a loopback port. An error reply is returned; a lost or silent connection throws.
class RedisClient {
public:
    explicit RedisClient(std::uint16_t port, Duration patience = 30s);
    RedisClient(const RedisClient&) = delete;
    RedisClient& operator=(const RedisClient&) = delete;
    ~RedisClient();

    Response command(std::initializer_list<std::string_view> args);
    /// For pipelines: encoded commands, then one `receive` for each.
    void send(std::string_view bytes);
    Response receive();

    /// Whether something there replies to PING, other than to say that it is loading.
    [[nodiscard]] static bool answers(std::uint16_t port);

private:
    [[noreturn]] void give_up(std::string_view why) const;

    std::uint16_t port_;
    int descriptor_;
    std::string input_;
    std::size_t consumed_ = 0;
};

}  // namespace snowshed::lab
