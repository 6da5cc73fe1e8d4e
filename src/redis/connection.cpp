#include "redis/connection.hpp"

namespace snowshed::redis {
namespace {

constexpr std::size_t held_read_ahead = std::size_t{256} << 10U;
/// Twice Redis's largest value.
constexpr std::size_t largest_reply = std::size_t{1} << 30U;

}  // namespace

Connection::Connection(net::Loop& loop, const Target& target, Handler& handler)
    : handler_(handler), stream_(loop, *this, target.endpoint, target.tls) {}

Connection::~Connection() {
    if (destroyed_ != nullptr) *destroyed_ = true;
}

void Connection::hold() {
    held_ = true;
    stream_.hold(held_read_ahead);
}

void Connection::release() {
    held_ = false;
    stream_.release();
}

std::size_t Connection::on_data(std::string_view bytes) {
    using Status = resp::ReplyScanner::Status;
    ++arrivals_;
    bool destroyed = false;
    destroyed_ = &destroyed;
    std::size_t used = 0;
    while (used < bytes.size() && !held_) {
        const auto status = scanner_.scan(bytes.substr(used));
        if (status == Status::malformed || (status == Status::incomplete && bytes.size() - used > largest_reply)) {
            fault_ =
                status == Status::malformed ? "it does not speak the Redis protocol" : "it sent a reply of over 1 GiB";
            stream_.finish();
        }
        if (status != Status::complete) break;
        const resp::Reply frame(bytes.substr(used, scanner_.size()));
        used += scanner_.size();
        handler_.on_frame(frame);
        if (destroyed) return bytes.size();
    }
    destroyed_ = nullptr;
    return used;
}

void Connection::on_closed(const std::string& reason) {
    handler_.on_closed(fault_ != nullptr ? fault_ : reason);
}

}  // namespace snowshed::redis
