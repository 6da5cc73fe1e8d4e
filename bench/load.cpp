// A closed-loop load for any Redis server: each connection sends a pipeline and waits for all its replies.
//
//     bench_load mode=get port=6379 pid=123 value_bytes=256 keys=100000 connections=50 depth=16 seconds=1
//
// `pid` is the process whose CPU time is measured, and the modes are in workload.hpp. With seconds=0 it sends one
// request for each key and measures nothing. reconnect=1 opens a connection for each pipeline; ca=FILE speaks TLS.
#include <sys/epoll.h>
#include <unistd.h>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <map>
#include <optional>

#include "base/text.hpp"
#include "lab/process.hpp"
#include "net/address.hpp"
#include "net/transport.hpp"
#include "workload.hpp"

namespace snowshed::bench {
namespace {

constexpr Duration warm_up = 100ms;

void require(bool succeeded, std::string_view what) {
    if (!succeeded) throw std::runtime_error(fmt::format("{}: {}", what, system_message(errno)));
}

class Options {
public:
    explicit Options(std::span<char*> words) {
        for (const std::string_view word : words) {
            const auto equals = word.find('=');
            values_[std::string(word.substr(0, equals))] = word.substr(equals + 1);
        }
    }

    [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
    [[nodiscard]] const std::string& text(const std::string& name) const {
        if (!has(name)) throw std::runtime_error(fmt::format("{}= is missing", name));
        return values_.at(name);
    }
    [[nodiscard]] std::size_t number(const std::string& name) const { return std::stoul(text(name)); }

private:
    std::map<std::string, std::string> values_;
};

class Load {
public:
    explicit Load(const Options& options)
        : workload_(options.text("mode"), options.number("value_bytes"), options.number("keys")),
          address_(net::resolve({.host = "127.0.0.1", .port = static_cast<std::uint16_t>(options.number("port"))})
                       .value()
                       .front()),
          tls_(options.has("ca") ? net::make_tls_client({.authority = options.text("ca")}).value() : nullptr),
          depth_(options.number("depth")),
          reconnects_(options.has("reconnect")),
          connections_(options.number("connections")) {}

    /// Requests that have been answered. A miss and its fill count as one.
    [[nodiscard]] std::size_t answered() const { return answered_; }

    void start(std::size_t most_requests) {
        limit_ = most_requests;
        for (auto& connection : connections_) begin_pipeline(connection);
    }

    /// Goes on longer if need be, so that a slow server's rate does not hang on a request or two.
    void run_until(Time end) {
        const auto enough = answered_ + 4 * connections_.size();
        while (Clock::now() < end || answered_ < enough) poll();
    }

    void finish() {
        while (answered_ < sent_) poll();
    }

    void stop() {
        limit_ = 0;
        finish();
    }

private:
    struct Connection {
        int socket = -1;
        std::optional<net::Transport> transport;
        std::vector<Request> pipeline;
        std::size_t replies = 0;
        std::string partial;
    };

    void open(Connection& connection) {
        connection.transport.reset();
        if (connection.socket >= 0) close(connection.socket);
        connection.socket = socket(AF_INET, SOCK_STREAM, 0);
        const int yes = 1;
        setsockopt(connection.socket, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
        if (reconnects_ && !tls_) {
            // From one address, closed connections would use up the ports within a second. Handshakes are too slow to.
            const sockaddr_in source{.sin_family = AF_INET, .sin_addr = {htonl(0x7f010001 + ++opened_ % 4096)}};
            setsockopt(connection.socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &yes, sizeof(yes));
            require(bind(connection.socket, reinterpret_cast<const sockaddr*>(&source), sizeof(source)) == 0, "bind");
        }
        require(connect(connection.socket, address_.get(), address_.size) == 0, "connect");
        connection.transport.emplace(connection.socket, tls_, "localhost");
        epoll_event event{.events = EPOLLIN, .data = {.ptr = &connection}};
        require(epoll_ctl(poller_, EPOLL_CTL_ADD, connection.socket, &event) == 0, "epoll_ctl");
    }

    void poll() {
        std::array<epoll_event, 64> events;
        const int count = epoll_wait(poller_, events.data(), events.size(), 30'000);
        if (count == 0) throw std::runtime_error("no reply for 30 s");
        for (int i = 0; i < count; ++i) receive(*static_cast<Connection*>(events[i].data.ptr));
    }

    void begin_pipeline(Connection& connection) {
        connection.pipeline.clear();
        for (; connection.pipeline.size() < depth_ && sent_ < limit_; ++sent_) {
            connection.pipeline.push_back(workload_.next());
        }
        if (connection.pipeline.empty()) return;
        if (reconnects_ || !connection.transport) open(connection);
        send(connection);
    }

    void send(Connection& connection) {
        connection.replies = 0;
        out_.clear();
        for (const auto& [exchange, stamps] : connection.pipeline) exchange->request.append_to(out_, stamps);
        for (std::string_view rest = out_; !rest.empty();) {
            rest.remove_prefix(moved(connection, connection.transport->write(rest)));
        }
    }

    static std::size_t moved(const Connection& connection, net::Transport::Step step) {
        if (step.status == net::Transport::Status::moved) return step.bytes;
        throw std::runtime_error("a connection has ended: " + connection.transport->failure());
    }

    void receive(Connection& connection) {
        std::string_view bytes(space_.data(), moved(connection, connection.transport->read(space_)));
        auto& partial = connection.partial;
        while (!bytes.empty()) {
            if (connection.replies == connection.pipeline.size()) refuse(bytes);
            const auto& [exchange, stamps] = connection.pipeline[connection.replies];
            const auto size = exchange->reply.size();
            auto reply = bytes.substr(0, size - partial.size());
            bytes.remove_prefix(reply.size());
            if (reply.size() < size) reply = partial.append(reply);
            if (reply.size() < size) {
                if (reply.starts_with('-') || reply.starts_with("$-1\r\n")) refuse(reply);  // it will never be whole
                return;
            }
            if (!exchange->reply.matches(reply.data(), stamps)) refuse(reply);
            partial.clear();
            ++connection.replies;
        }
        if (connection.replies == connection.pipeline.size()) end_pipeline(connection);
    }

    void end_pipeline(Connection& connection) {
        const auto* const sequel = workload_.sequel();
        if (sequel != nullptr && connection.pipeline.front().exchange != sequel) {
            for (auto& request : connection.pipeline) request.exchange = sequel;
            return send(connection);
        }
        answered_ += connection.pipeline.size();
        begin_pipeline(connection);
    }

    [[noreturn]] static void refuse(std::string_view reply) {
        throw std::runtime_error("a wrong reply: " + printable(reply.substr(0, 120)));
    }

    Workload workload_;
    net::Address address_;
    net::TlsContext tls_;
    std::size_t depth_;
    bool reconnects_;
    std::vector<Connection> connections_;
    int poller_ = epoll_create1(0);
    std::string out_;
    std::vector<char> space_ = std::vector<char>(std::size_t{512} << 10U);
    std::size_t sent_ = 0, answered_ = 0, limit_ = 0;
    std::uint32_t opened_ = 0;
};

void run(const Options& options) {
    Load load(options);
    const auto seconds = std::stod(options.text("seconds"));
    load.start(seconds == 0 ? options.number("keys") : SIZE_MAX);
    if (seconds == 0) return load.finish();

    const auto server = static_cast<pid_t>(options.number("pid"));
    load.run_until(Clock::now() + warm_up);
    const auto answered = load.answered();
    const auto server_cpu = lab::cpu_time_of(server);
    const auto own_cpu = lab::cpu_time_of(getpid());
    const auto start = Clock::now();
    load.run_until(start + scaled(1s, seconds));
    fmt::print(R"({{"requests": {}, "seconds": {}, "cpu_seconds": {}, "load_cpu_seconds": {}}})"
               "\n",
               load.answered() - answered, to_seconds(Clock::now() - start),
               to_seconds(lab::cpu_time_of(server) - server_cpu), to_seconds(lab::cpu_time_of(getpid()) - own_cpu));
    load.stop();
}

}  // namespace
}  // namespace snowshed::bench

int main(int count, char** words) {
    try {
        snowshed::bench::run(snowshed::bench::Options({words + 1, words + count}));
    } catch (const std::exception& error) {
        fmt::print(stderr, "bench_load: {}\n", error.what());
        return 1;
    }
}
