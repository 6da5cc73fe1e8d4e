#include "http/server.hpp"

#include <unordered_map>

namespace snowshed::http {
namespace {

/// How long a draining server waits for a request that may already be on its way.
constexpr Duration last_call = 250ms;

}  // namespace

/// One thread's connections.
class Server::Worker {
public:
    Worker(Server& server, net::Loop& loop, Patience patience)
        : server_(server), loop_(loop), patience_(patience), sweep_(loop) {}

    void adopt(int descriptor) {
        auto connection = std::make_unique<Connection>(loop_, descriptor, server_.service_, [this](Connection& gone) {
            connections_.erase(&gone);
            --server_.connections_;
        });
        auto* const address = connection.get();
        connections_.emplace(address, std::move(connection));
        if (!sweep_.pending()) plan_sweep();
    }

    void drain() {
        for (const auto& [connection, owner] : connections_) connection->wind_down();
        draining_ = true;
        plan_sweep();
    }

private:
    void plan_sweep() {
        const auto period = draining_ ? last_call : std::min({patience_.idle, patience_.request, Duration(4s)}) / 4;
        sweep_.after(period, [this, period] {
            for (auto next = connections_.begin(); next != connections_.end();) {
                auto& connection = *next++->first;  // which may leave the map
                if (draining_) connection.finish_if_idle();
                connection.tick(period, patience_);
            }
            if (!connections_.empty()) plan_sweep();
        });
    }

    Server& server_;
    net::Loop& loop_;
    Patience patience_;
    Timer sweep_;
    bool draining_ = false;
    std::unordered_map<Connection*, std::unique_ptr<Connection>> connections_;
};

Expected<std::unique_ptr<Server>> Server::open(const Threads& threads, const net::Endpoint& endpoint, Service service,
                                               Patience patience) {
    std::unique_ptr<Server> server(new Server(threads, std::move(service), patience));
    Expected<void> opened;
    threads.front()->call([&] {
        const auto accept = [self = server.get()](int descriptor) { self->deal(descriptor); };
        opened = net::Listener::open(threads.front()->loop(), endpoint, accept).map([&](auto listener) {
            server->endpoint_ = listener->endpoint();
            server->listener_ = std::move(listener);
        });
    });
    if (!opened) return fail(opened.error());
    return server;
}

Server::Server(const Threads& threads, Service service, Patience patience)
    : threads_(threads), service_(std::move(service)) {
    for (auto* thread : threads_) workers_.push_back(std::make_unique<Worker>(*this, thread->loop(), patience));
}

Server::~Server() {
    threads_.front()->call([this] { listener_.reset(); });
    // Each loop runs its tasks in order, so every socket that was dealt has been adopted by then.
    for (std::size_t i = 0; i < threads_.size(); ++i) threads_[i]->call([&] { workers_[i].reset(); });
}

void Server::deal(int descriptor) {
    const auto turn = dealt_++ % threads_.size();
    ++connections_;
    threads_[turn]->loop().post([worker = workers_[turn].get(), descriptor] { worker->adopt(descriptor); });
}

void Server::drain() {
    threads_.front()->call([this] {
        if (listener_) listener_->accept_waiting();
        listener_.reset();
    });
    for (std::size_t i = 0; i < threads_.size(); ++i) threads_[i]->call([&] { workers_[i]->drain(); });
}

}  // namespace snowshed::http
