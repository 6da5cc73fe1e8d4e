#include "cli/daemon.hpp"

#include <algorithm>
#include <thread>

#include "base/log.hpp"
#include "cli/quantity.hpp"
#include "cli/warm_values.hpp"
#include "core/joint.hpp"
#include "http/keys.hpp"
#include "monitor/routes.hpp"

namespace snowshed::cli {
namespace {

/// Beyond the longest `max_wait`: time for a request that is behind another, and for a slow reader.
constexpr Millis drain_margin = 5s;

}  // namespace

tl::expected<std::unique_ptr<Daemon>, Remark> Daemon::start(Config config) {
    std::unique_ptr<Daemon> daemon(new Daemon(std::move(config)));
    // The admin port comes last, so that an answer from it means that the others are open.
    for (const auto step : {&Daemon::open_node, &Daemon::open_feeds, &Daemon::open_warmer, &Daemon::open_proxy,
                            &Daemon::open_face, &Daemon::open_admin}) {
        if (const auto done = (*daemon.*step)(); !done) return tl::unexpected(done.error());
    }
    daemon->warm_when_settled();
    return daemon;
}

Daemon::Daemon(Config config) : config_(std::move(config)) {
    for (unsigned i = 0; i < config_.threads; ++i) {
        owned_threads_.push_back(std::make_unique<net::LoopThread>(fmt::format("snowshed-{}", i)));
        threads_.push_back(owned_threads_.back().get());
    }
}

Daemon::~Daemon() {
    admin_.reset();
    face_.reset();
    proxy_.reset();
    feeds_.reset();
    warmer_.reset();
    threads_.front()->call([this] { node_.reset(); });
}

Daemon::Started Daemon::open_node() {
    Started started;
    threads_.front()->call([&] {
        auto node = Node::open(
            threads_.front()->loop(),
            {.redis = config_.redis, .state_dir = config_.state_dir, .memory = config_.memory, .nodes = config_.nodes});
        if (!node) {
            started = blame("", node.error());
            return;
        }
        node_ = std::move(*node);
        for (const auto& origin : config_.origins) node_->add_origin(origin.name, origin.options);
        for (const auto& rule : config_.rules) node_->add_rule(rule.settings);
    });
    if (!started) return started;
    if (config_.redis) {
        log::info("Redis is {}; state_dir is {}", config_.redis->to_string(), config_.state_dir);
    } else {
        log::info("no Redis is set: memory only");
    }
    return started;
}

Daemon::Started Daemon::open_feeds() {
    std::vector<feeds::FeedSettings> settings;
    settings.reserve(config_.planned_feeds.size());
    for (const auto& planned : config_.planned_feeds) settings.push_back(planned.settings);
    feeds_ = std::make_unique<feeds::Feeds>(*node_, *threads_.front(), std::move(settings));
    return {};
}

Daemon::Started Daemon::open_proxy() {
    const auto tls = config_.has("tls_cert") ? net::make_tls_server(config_.tls) : net::TlsContext();
    if (!tls) return blame("tls_cert", tls.error());
    auto server =
        proxy::Server::open(*node_, threads_, {.listen = config_.listen, .tls = *tls, .password = config_.password});
    if (!server) return blame("listen", server.error());
    proxy_ = std::move(*server);
    log::info("listen is {}{}", proxy_->endpoint().to_string(), *tls ? ", with TLS" : "");
    return {};
}

Daemon::Started Daemon::open_http(const char* setting, const net::Endpoint& endpoint, http::Service service,
                                  std::unique_ptr<http::Server>& server) {
    auto opened = http::Server::open(threads_, endpoint, std::move(service));
    if (!opened) return blame(setting, opened.error());
    server = std::move(*opened);
    log::info("{} is {}", setting, server->endpoint().to_string());
    return {};
}

Daemon::Started Daemon::open_face() {
    if (!config_.http) return {};
    return open_http("http", *config_.http, http::Keys(node_->engine(), {config_.token, *config_.http}), face_);
}

Daemon::Started Daemon::open_admin() {
    if (!config_.admin) return {};
    auto routes = monitor::routes(*node_, *threads_.front(), phase_,
                                  [this] { return monitor::Background{feeds_->samples(), warmer_->statuses()}; });
    return open_http("admin", *config_.admin, http::Admin(phase_, {config_.token, *config_.admin}, std::move(routes)),
                     admin_);
}

Daemon::Started Daemon::open_warmer() {
    warmer_ = std::make_unique<Warmer>(*node_, warmer_plans(config_, node_->engine().rules()), [this] {
        if (auto starting = http::Phase::starting; phase_.compare_exchange_strong(starting, http::Phase::ready)) {
            log::info("ready: threads {}, memory {}, rules {}", config_.threads, format_size(config_.memory),
                      config_.rules.size());
        }
    });
    return {};
}

// A feed with no saved position begins by invalidating its rules, which would undo a warm-up.
void Daemon::warm_when_settled() {
    threads_.front()->call([this] {
        const Joint waits([start = warmer_->starter()](const Expected<void>&) { start(); });
        node_->when_tried([part = waits.part()] { part(Expected<void>()); });
        feeds_->when_settled([part = waits.part()] { part(Expected<void>()); });
        waits.close();
    });
}

void Daemon::drain() {
    phase_ = http::Phase::draining;
    auto longest = drain_margin;
    for (const auto& rule : node_->engine().rules().all()) longest = std::max(longest, rule->max_wait + drain_margin);
    log::info("draining, for at most {}", format_duration(longest));

    const auto deadline = Clock::now() + longest;
    if (face_) face_->drain();
    proxy_->drain(longest);
    while (face_ && face_->has_connections() && Clock::now() < deadline) std::this_thread::sleep_for(10ms);
    if (Clock::now() >= deadline) log::warning("time is up: closing the connections that remain");
}

tl::unexpected<Remark> Daemon::blame(const char* setting, const Error& error) const {
    return tl::unexpected(config_.remark(setting, error.message));
}

}  // namespace snowshed::cli
