#include "redis/router.hpp"

#include <deque>

#include "redis/servers.hpp"
#include "redis/slot_router.hpp"
#include "resp/slots.hpp"

namespace snowshed::redis {

class Router::Routes {
public:
    Routes(net::Loop& loop, Deployment& deployment, Duration timeout)
        : loop_(loop),
          timeout_(timeout),
          watch_(deployment.directory(), loop, [this] { on_layout_changed(); }),
          servers_(loop, deployment.directory(), timeout),
          give_up_(loop) {
        if (deployment.directory().is_cluster()) slot_router_.emplace(loop, deployment, servers_);
    }

    void send(const Route& route, std::string_view command, Done&& done) {
        servers_.refresh();
        if (servers_.any() == nullptr || !early_.empty()) [[unlikely]]
            return keep(route, command, std::move(done));
        dispatch(route, command, std::move(done));
    }

    void send_to(const Primary& primary, const Route& route, std::string_view command, Done&& done) {
        servers_.at(primary.endpoint).send(route.db, route.protocol, command, std::move(done));
    }

    [[nodiscard]] std::shared_ptr<const Layout> layout() {
        servers_.refresh();
        return servers_.layout();
    }

private:
    /// A command that came before the primaries were found.
    struct Early {
        Route route;
        std::string key;
        std::string command;
        Done done;
    };

    void dispatch(const Route& route, std::string_view command, Done&& done) {
        if (slot_router_ && route.key) {
            return slot_router_->send(resp::slot_of(*route.key), route, command, std::move(done));
        }
        servers_.any()->send(route.db, route.protocol, command, std::move(done));
    }

    void keep(const Route& route, std::string_view command, Done&& done) {
        early_.push_back({route, std::string(route.key.value_or("")), std::string(command), std::move(done)});
        const auto& outage = servers_.layout()->outage;
        give_up_.by((outage ? outage->since : loop_.now()) + timeout_, [this] {
            for (auto& early : std::exchange(early_, {})) {
                loop_.post(lifetime_.guard(
                    [done = std::move(early.done), error = servers_.layout()->why_empty()] { done(fail(error)); }));
            }
        });
    }

    void on_layout_changed() {
        servers_.tidy();
        if (servers_.any() == nullptr) return;
        give_up_.cancel();
        for (auto& early : std::exchange(early_, {})) {
            if (early.route.key) early.route.key = early.key;
            dispatch(early.route, early.command, std::move(early.done));
        }
    }

    net::Loop& loop_;
    Duration timeout_;
    Directory::Watch watch_;
    Servers servers_;
    std::optional<SlotRouter> slot_router_;
    std::deque<Early> early_;
    Timer give_up_;
    Lifetime lifetime_;
};

Router::Router(net::Loop& loop, Deployment& deployment, Duration timeout)
    : routes_(std::make_unique<Routes>(loop, deployment, timeout)) {}

Router::~Router() = default;

void Router::send(const Route& route, std::string_view command, Done done) {
    routes_->send(route, command, std::move(done));
}

void Router::send_to(const Primary& primary, const Route& route, std::string_view command, Done done) {
    routes_->send_to(primary, route, command, std::move(done));
}

std::shared_ptr<const Layout> Router::layout() const {
    return routes_->layout();
}

}  // namespace snowshed::redis
