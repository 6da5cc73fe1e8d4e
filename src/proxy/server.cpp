#include "proxy/server.hpp"

#include <list>
#include <thread>

#include "net/listener.hpp"
#include "proxy/session.hpp"

namespace snowshed::proxy {
namespace {

/// After the port has closed, requests that are already on their way get this long to arrive.
constexpr Duration drain_grace = 100ms;

/// One thread's sessions.
struct Worker {
    explicit Worker(Desk its_desk) : desk(std::move(its_desk)) {}

    Desk desk;
    std::list<std::optional<Session>> sessions;
};

Credential credential_of(Node& node, const std::string& password) {
    const auto* const url = node.deployment() != nullptr ? &node.deployment()->url() : nullptr;
    if (url == nullptr || (url->password.empty() && !password.empty())) {
        return {.password = password, .is_ours_alone = !password.empty()};
    }
    return {.user = url->username.empty() ? "default" : url->username, .password = url->password};
}

}  // namespace

struct Server::State {
    void accept(int descriptor) {
        const auto id = ++accepted;
        auto& worker = *workers[id % workers.size()];
        ++open_sessions;
        worker.desk.loop.post([this, &worker, descriptor, id] {
            const auto place = worker.sessions.emplace(worker.sessions.end());
            place->emplace(worker.desk, descriptor, tls, id, [this, &worker, place] {
                worker.sessions.erase(place);
                --open_sessions;
            });
        });
    }

    void stop_listening() {
        threads.front()->call([this] {
            if (listener) listener->accept_waiting();
            listener.reset();
        });
    }

    std::vector<net::LoopThread*> threads;
    net::TlsContext tls;
    Credential credential;
    std::vector<std::unique_ptr<Worker>> workers;
    std::unique_ptr<net::Listener> listener;
    net::Endpoint endpoint;
    std::uint64_t accepted = 0;
    std::atomic<std::size_t> open_sessions = 0;
};

Expected<std::unique_ptr<Server>> Server::open(Node& node, std::span<net::LoopThread* const> threads,
                                               const Options& options) {
    std::unique_ptr<Server> server(new Server(std::make_unique<State>()));
    auto& state = *server->state_;
    state.threads.assign(threads.begin(), threads.end());
    state.tls = options.tls;
    state.credential = credential_of(node, options.password);
    for (auto* const thread : threads) {
        thread->call([&] {
            auto* const deployment = node.deployment();
            auto upstream = deployment != nullptr ? std::make_unique<Upstream>(thread->loop(), *deployment) : nullptr;
            state.workers.push_back(std::make_unique<Worker>(Desk{thread->loop(), node.engine(), state.credential,
                                                                  std::move(upstream), Random(Random::fresh_seed())}));
        });
    }
    Expected<void> listening;
    threads.front()->call([&] {
        auto listener = net::Listener::open(threads.front()->loop(), options.listen,
                                            [&state](int descriptor) { state.accept(descriptor); });
        if (!listener) {
            listening = fail(listener.error());
            return;
        }
        state.listener = std::move(*listener);
        state.endpoint = state.listener->endpoint();
    });
    if (!listening) return fail(listening.error());
    return server;
}

Server::Server(std::unique_ptr<State> state) : state_(std::move(state)) {}

Server::~Server() {
    state_->stop_listening();
    for (std::size_t i = 0; i < state_->workers.size(); ++i)
        state_->threads[i]->call([&] { state_->workers[i].reset(); });
}

const net::Endpoint& Server::endpoint() const {
    return state_->endpoint;
}

void Server::drain(Duration longest) {
    const auto deadline = Clock::now() + longest;
    state_->stop_listening();
    if (state_->open_sessions > 0) std::this_thread::sleep_for(drain_grace);
    for (std::size_t i = 0; i < state_->workers.size(); ++i) {
        state_->threads[i]->call([&] {
            for (auto& session : state_->workers[i]->sessions) session->drain();
        });
    }
    while (state_->open_sessions > 0 && Clock::now() < deadline) std::this_thread::sleep_for(5ms);
}

}  // namespace snowshed::proxy
