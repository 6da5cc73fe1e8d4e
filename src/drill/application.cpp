#include "drill/application.hpp"

#include <list>

#include "drill/cache_aside.hpp"
#include "net/listener.hpp"
#include "net/stream.hpp"
#include "resp/request.hpp"
#include "resp/writer.hpp"

namespace snowshed::drill {

class Application::Server {
public:
    Server(net::Loop& loop, const ApplicationSettings& settings) : loop_(loop), cache_(loop, settings) {
        auto listener = net::Listener::open(loop, {.host = "127.0.0.1", .port = 0}, [this](int descriptor) {
            callers_.emplace_front(*this, descriptor);
            callers_.front().place = callers_.begin();
        });
        if (!listener) throw std::runtime_error(listener.error().message);
        listener_ = std::move(*listener);
    }

    [[nodiscard]] std::uint16_t port() const { return listener_->endpoint().port; }

private:
    struct Caller final : net::Stream::Handler {
        Caller(Server& owner, int descriptor) : server(owner), stream(owner.loop_, *this, descriptor, {}) {}

        std::size_t on_data(std::string_view bytes) override {
            std::size_t used = 0;
            for (; parser.parse(bytes.substr(used)) == resp::RequestParser::Status::complete; used += parser.size()) {
                if (const auto args = parser.args(); args.size() == 3) {  // see Schedule::is_numbered
                    server.serve(args.first(2),
                                 lifetime.guard([this, number = std::string(args[2])](const std::string& reply) {
                                     stream.output().append(":").append(number).append("\r\n").append(reply);
                                 }));
                    continue;
                }
                server.serve(parser.args(), lifetime.guard([this, slot = &replies.emplace_back()](std::string reply) {
                    *slot = std::move(reply);
                    for (; !replies.empty() && !replies.front().empty(); replies.pop_front()) {
                        stream.output() += replies.front();
                    }
                }));
            }
            return used;
        }

        void on_closed(const std::string&) override { server.callers_.erase(place); }

        Server& server;
        net::Stream stream;
        resp::RequestParser parser;
        std::list<std::string> replies;  // in the order of the requests; empty until known
        std::list<Caller>::iterator place;
        Lifetime lifetime;
    };

    void serve(resp::Args args, const CacheAside::Done& done) {
        if (args.size() == 2 && args[0] == "GET") return cache_.get(std::string(args[1]), done);
        if (args.size() == 2 && args[0] == "DEL") return cache_.remove(std::string(args[1]), done);
        done(resp::error("ERR only GET and DEL are served"));
    }

    net::Loop& loop_;
    CacheAside cache_;
    std::list<Caller> callers_;
    std::unique_ptr<net::Listener> listener_;
};

Application::Application(const ApplicationSettings& settings) {
    thread_.call([&] {
        server_ = std::make_unique<Server>(thread_.loop(), settings);
        port_ = server_->port();
    });
}

Application::~Application() {
    thread_.call([this] { server_.reset(); });
}

}  // namespace snowshed::drill
