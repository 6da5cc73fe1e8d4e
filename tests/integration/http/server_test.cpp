#include "http/server.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <unistd.h>

#include <future>

#include "net/address.hpp"

namespace snowshed::http {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

class Client {
public:
    explicit Client(const net::Endpoint& endpoint) {
        const auto address = net::resolve(endpoint)->front();
        socket_ = address.open_socket();
        fcntl(socket_, F_SETFL, 0);
        EXPECT_EQ(connect(socket_, address.get(), address.size), 0);
    }
    Client(const Client&) = delete;
    ~Client() { close(socket_); }

    void send(const std::string& bytes) const { ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }
    void stop_sending() const { shutdown(socket_, SHUT_WR); }

    /// Everything until the server closes.
    [[nodiscard]] std::string rest() const {
        std::string all;
        std::array<char, 65536> space{};
        for (pollfd ready{.fd = socket_, .events = POLLIN}; poll(&ready, 1, 20'000) == 1;) {
            const auto size = read(socket_, space.data(), space.size());
            if (size <= 0) return all;
            all.append(space.data(), static_cast<std::size_t>(size));
        }
        ADD_FAILURE() << "the server never closed";
        return all;
    }

private:
    int socket_;
};

std::string get(const std::string& path, const std::string& headers = "") {
    return "GET " + path + " HTTP/1.1\r\nHost: h\r\n" + headers + "\r\n";
}

/// Answers `<PATH>`: at once, but with 100 KB in front for /big, and only when the test says so for /slow
/// and /held.
class HttpServer : public testing::Test {
protected:
    void start(Patience patience = {}) {
        const auto service = [this](const Request& request, Connection& connection) {
            ++requests;
            if (request.path == "/held") return held.push_back(connection.defer());
            if (request.path == "/slow") return deferred.set_value(connection.defer());
            const std::string padding(request.path == "/big" ? 100'000 : 0, '.');
            connection.respond().status(Status::ok).body("text/plain", fmt::format("{}<{}>", padding, request.path));
        };
        server = *open_server({&first, &second}, allowance, service, {{.host = "127.0.0.1"}, patience});
    }

    static void answer(const Connection::Later& later, const std::string& text = "</slow>") {
        later([text](Response response) { response.status(Status::ok).body("text/plain", text); });
    }

    /// Waits for so many requests in all, sees that no more are taken, and gives those that are held.
    std::vector<Connection::Later> settled_at(int count) {
        for (const auto end = Clock::now() + 20s; requests < count && Clock::now() < end;) std::this_thread::yield();
        std::vector<Connection::Later> taken;
        for (int turn = 0; turn < 3; ++turn) first.call([] {});
        first.call([&] { taken.swap(held); });
        EXPECT_EQ(requests, count);
        return taken;
    }

    net::LoopThread first{"first"};
    net::LoopThread second{"second"};
    std::promise<Connection::Later> deferred;
    std::vector<Connection::Later> held;
    std::atomic<int> requests = 0;
    net::Allowance allowance{{.connections = 10, .descriptors = 10, .bytes = std::size_t{1} << 30U}};
    std::unique_ptr<net::Port> server;
};

TEST_F(HttpServer, KeepsTheOrderOfAPipelineThatWaitsAfterTheClientHasStoppedSending) {
    start();
    const Client client(server->endpoint());
    client.send(get("/a") + get("/slow") + get("/b") + "GET /cut");
    client.stop_sending();
    answer(deferred.get_future().get());
    EXPECT_THAT(client.rest(), testing::MatchesRegex("[^<]*</a>[^<]*</slow>[^<]*</b>"));
}

TEST_F(HttpServer, ReadsThatComeTogetherWaitTogetherButADeleteGoesAlone) {
    start();
    const Client client(server->endpoint());
    client.send(get("/held") + get("/a") + "HEAD /held HTTP/1.1\r\nHost: h\r\n\r\n" + get("/held") +
                "DELETE /held HTTP/1.1\r\nHost: h\r\n\r\n" + get("/held") + "not HTTP\r\n\r\n");
    const auto reads = settled_at(4);
    answer(reads.at(2), "<3>");
    answer(reads.at(1), "<head>");
    settled_at(4);
    answer(reads.at(0), "<1>");
    answer(settled_at(5).at(0), "<delete>");
    answer(settled_at(6).at(0), "<4>");
    EXPECT_THAT(client.rest(),
                testing::MatchesRegex("[^<]*<1>[^<]*</a>[^<]*Length: 6[^<]*<3>[^<]*<delete>[^<]*<4>HTTP/1.1 400[^<]*"));
}

TEST_F(HttpServer, FewRequestsAndFewBytesWaitBehindOne) {
    start();
    const Client client(server->endpoint());
    std::string pipeline;
    for (int i = 0; i < 129; ++i) pipeline += get("/held");
    for (int i = 0; i < 10; ++i) pipeline += get("/big");
    client.send(pipeline);
    client.stop_sending();
    for (const auto& later : settled_at(128)) answer(later);
    answer(settled_at(129 + 3).at(0));
    EXPECT_EQ(std::ranges::count(client.rest(), '<'), 139);
}

TEST_F(HttpServer, AnswersNothingAfterConnectionClose) {
    start();
    const Client client(server->endpoint());
    client.send(get("/slow", "Connection: close\r\n") + get("/b"));
    answer(deferred.get_future().get());
    EXPECT_THAT(client.rest(), testing::AllOf(HasSubstr("Connection: close"), EndsWith("</slow>")));
}

TEST_F(HttpServer, AClientThatDoesNotReadIsNotAnsweredAhead) {
    start();
    const Client client(server->endpoint());
    std::string pipeline;
    for (int i = 0; i < 1000; ++i) pipeline += get("/big");
    client.send(pipeline);
    client.stop_sending();
    while (requests == 0) std::this_thread::yield();
    for (int turn = 0; turn < 3; ++turn) first.call([] {});
    EXPECT_LT(requests, 500);
    EXPECT_EQ(std::ranges::count(client.rest(), '<'), 1000);
}

TEST_F(HttpServer, AClientMayLeaveBeforeItsAnswer) {
    start();
    Client(server->endpoint()).send(get("/slow"));
    const auto later = deferred.get_future().get();
    server.reset();
    std::atomic<bool> written = false;
    later([&](Response) { written = true; });
    first.call([] {});
    EXPECT_FALSE(written);
}

TEST_F(HttpServer, EndsIdleConnectionsAndUnfinishedRequests) {
    start({.idle = 300ms, .request = 40ms});
    const Client idle(server->endpoint());
    const Client slow(server->endpoint());
    slow.send("GET /a HTTP/1.1\r\nHo");
    EXPECT_THAT(slow.rest(), HasSubstr("HTTP/1.1 408 "));
    EXPECT_EQ(idle.rest(), "");
}

TEST_F(HttpServer, DrainingAnswersWhatHasArrived) {
    start();
    const Client idle(server->endpoint());
    const Client busy(server->endpoint());
    busy.send(get("/slow"));
    const auto later = deferred.get_future().get();
    busy.send(get("/b"));
    server->drain();
    EXPECT_EQ(idle.rest(), "");
    EXPECT_TRUE(server->has_connections());
    answer(later);
    EXPECT_THAT(busy.rest(), testing::MatchesRegex("[^<]*</slow>[^<]*Connection: close[^<]*</b>"));
}

}  // namespace
}  // namespace snowshed::http
