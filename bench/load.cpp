// A closed-loop load for any Redis server: each connection sends a pipeline and waits for all its replies.
//
//     bench_load get|mget|set|fill PORT SERVER_PID VALUE_BYTES DEPTH SECONDS
//
// It has to be cheaper than the fastest server and still check every byte. So requests are encoded beforehand and
// sent from where they lie, and as all replies have one size, they are compared and never parsed.
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "base/random.hpp"
#include "base/text.hpp"
#include "lab/process.hpp"
#include "net/address.hpp"
#include "resp/writer.hpp"

namespace snowshed::bench {
namespace {

constexpr std::size_t connection_count = 50;
constexpr std::size_t key_count = 100'000;
constexpr std::size_t mget_keys = 100;
constexpr Duration warm_up = 100ms;

using Stamp = std::array<char, 8>;

void require(bool succeeded, std::string_view what) {
    if (!succeeded) throw std::runtime_error(fmt::format("{}: {}", what, system_message(errno)));
}

/// A ring of requests of one size. A key is "bench:" and its stamp; its value is the stamp and then filler.
class Script {
public:
    Script(std::string_view mode, std::size_t value_bytes)
        : writes_(mode == "set" || mode == "fill"), keys_per_request_(mode == "mget" ? mget_keys : 1) {
        std::string value(value_bytes, ' ');
        for (std::size_t i = 0; i < value.size(); ++i) value[i] = static_cast<char>('a' + i % 26);
        bulk_ = resp::bulk(value);
        stamp_at_ = bulk_.find('\n') + 1;
        if (writes_) head_ = resp::ok;
        if (mode == "mget") resp::write_array(head_, mget_keys);

        // Every key once a pass, in a new order each pass.
        std::vector<int> order(key_count);
        std::iota(order.begin(), order.end(), 10'000'000);
        Random random(1);
        for (int pass = 0; pass < (writes_ ? 1 : 4); ++pass) {
            std::ranges::shuffle(order, random);
            for (const int id : order) std::to_string(id).copy(stamps_.emplace_back().data(), sizeof(Stamp));
        }
        for (std::size_t first = 0; first < stamps_.size(); first += keys_per_request_) encode(mode, first, value);
    }

    [[nodiscard]] std::size_t size() const { return stamps_.size() / keys_per_request_; }
    [[nodiscard]] std::size_t reply_size() const {
        return head_.size() + (writes_ ? 0 : keys_per_request_ * bulk_.size());
    }
    [[nodiscard]] std::string_view requests(std::size_t first, std::size_t count) const {
        const auto each = requests_.size() / size();
        return std::string_view(requests_).substr(first * each, count * each);
    }

    [[nodiscard]] bool is_right(std::size_t request, const char* reply) const {
        if (!head_.empty() && std::memcmp(reply, head_.data(), head_.size()) != 0) return false;
        if (writes_) return true;
        reply += head_.size();
        const auto rest = stamp_at_ + sizeof(Stamp);
        for (std::size_t key = 0; key < keys_per_request_; ++key, reply += bulk_.size()) {
            if (std::memcmp(reply, bulk_.data(), stamp_at_) != 0 ||
                std::memcmp(reply + stamp_at_, &stamps_[request * keys_per_request_ + key], sizeof(Stamp)) != 0 ||
                std::memcmp(reply + rest, &bulk_[rest], bulk_.size() - rest) != 0) {
                return false;
            }
        }
        return true;
    }

private:
    void encode(std::string_view mode, std::size_t first, std::string& value) {
        resp::write_array(requests_, 1 + keys_per_request_ + (writes_ ? 1 : 0) + (mode == "fill" ? 2 : 0));
        resp::write_bulk(requests_, writes_ ? "SET" : mode == "mget" ? "MGET" : "GET");
        for (std::size_t key = first; key < first + keys_per_request_; ++key) {
            resp::write_bulk(requests_, std::string("bench:").append(stamps_[key].data(), sizeof(Stamp)));
        }
        if (writes_) resp::write_bulk(requests_, value.replace(0, sizeof(Stamp), stamps_[first].data(), sizeof(Stamp)));
        if (mode == "fill") requests_ += resp::bulk("EX") + resp::bulk("36000");
    }

    bool writes_;
    std::size_t keys_per_request_;
    std::string head_, bulk_, requests_;
    std::size_t stamp_at_ = 0;
    std::vector<Stamp> stamps_;
};

class Load {
public:
    Load(const Script& script, std::uint16_t port, std::size_t depth) : script_(script), depth_(depth) {
        const auto address = net::resolve({.host = "127.0.0.1", .port = port}).value().front();
        for (auto& connection : connections_) {
            connection.socket = address.open_socket();
            int blocking = 0;
            require(ioctl(connection.socket, FIONBIO, &blocking) == 0, "socket");
            require(connect(connection.socket, address.get(), address.size) == 0, "connect");
            epoll_event event{.events = EPOLLIN, .data = {.ptr = &connection}};
            require(epoll_ctl(poller_, EPOLL_CTL_ADD, connection.socket, &event) == 0, "epoll_ctl");
        }
        for (auto& connection : connections_) send_pipeline(connection);
    }

    [[nodiscard]] std::size_t replies() const { return replies_; }

    void run_until(Time end) {
        while (Clock::now() < end) poll();
    }

    /// Sends no more than this many requests in all, and waits for their replies.
    void finish(std::size_t requests) {
        limit_ = requests;
        while (replies_ < sent_) poll();
    }

private:
    struct Connection {
        int socket = -1;
        std::size_t next = 0, end = 0;  // the requests that await replies
        std::string partial;
    };

    void poll() {
        std::array<epoll_event, connection_count> events;
        const int count = epoll_wait(poller_, events.data(), events.size(), 30'000);
        if (count == 0) throw std::runtime_error("no reply for 30 s");
        for (int i = 0; i < count; ++i) receive(*static_cast<Connection*>(events[i].data.ptr));
    }

    void send_pipeline(Connection& connection) {
        if (sent_ >= limit_) return;
        connection.next = sent_ % script_.size();
        const auto count = std::min(depth_, script_.size() - connection.next);
        connection.end = connection.next + count;
        sent_ += count;
        const auto bytes = script_.requests(connection.next, count);
        require(send(connection.socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes), "send");
    }

    void receive(Connection& connection) {
        const auto kept = connection.partial.copy(space_.data(), connection.partial.size());
        const auto got = recv(connection.socket, space_.data() + kept, space_.size() - kept, 0);
        if (got == 0) throw std::runtime_error("the server closed a connection");
        require(got > 0, "recv");
        std::string_view bytes(space_.data(), kept + static_cast<std::size_t>(got));
        const auto size = script_.reply_size();
        for (; bytes.size() >= size; bytes.remove_prefix(size), ++connection.next, ++replies_) {
            if (connection.next == connection.end || !script_.is_right(connection.next, bytes.data())) refuse(bytes);
        }
        if (bytes.starts_with('-') || bytes.starts_with("$-")) refuse(bytes);  // too short ever to be compared
        connection.partial = bytes;
        if (connection.next == connection.end) send_pipeline(connection);
    }

    [[noreturn]] static void refuse(std::string_view reply) {
        throw std::runtime_error("a wrong reply: " + printable(reply.substr(0, 120)));
    }

    const Script& script_;
    std::size_t depth_;
    int poller_ = epoll_create1(0);
    std::array<Connection, connection_count> connections_;
    std::vector<char> space_ = std::vector<char>(script_.reply_size() + (std::size_t{512} << 10U));
    std::size_t sent_ = 0, replies_ = 0, limit_ = SIZE_MAX;
};

void run(const std::vector<std::string>& words) {
    const auto& mode = words.at(0);
    const int server = std::stoi(words.at(2));
    const Script script(mode, std::stoul(words.at(3)));
    Load load(script, static_cast<std::uint16_t>(std::stoi(words.at(1))), std::stoul(words.at(4)));
    if (mode == "fill") return load.finish(script.size());

    load.run_until(Clock::now() + warm_up);
    const auto replies = load.replies();
    const auto server_cpu = lab::cpu_time_of(server);
    const auto own_cpu = lab::cpu_time_of(getpid());
    const auto start = Clock::now();
    load.run_until(start + scaled(1s, std::stod(words.at(5))));
    fmt::print(R"({{"requests": {}, "seconds": {}, "cpu_seconds": {}, "load_cpu_seconds": {}}})"
               "\n",
               load.replies() - replies, to_seconds(Clock::now() - start),
               to_seconds(lab::cpu_time_of(server) - server_cpu), to_seconds(lab::cpu_time_of(getpid()) - own_cpu));
    load.finish(0);
}

}  // namespace
}  // namespace snowshed::bench

int main(int count, char** words) {
    try {
        if (count != 7) throw std::runtime_error("usage: get|mget|set|fill PORT SERVER_PID VALUE_BYTES DEPTH SECONDS");
        snowshed::bench::run({words + 1, words + count});
    } catch (const std::exception& error) {
        fmt::print(stderr, "bench_load: {}\n", error.what());
        return 1;
    }
}
