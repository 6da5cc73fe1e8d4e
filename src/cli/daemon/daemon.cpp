#include "cli/daemon/daemon.hpp"

#include <algorithm>
#include <thread>

#include "base/joint.hpp"
#include "base/log.hpp"
#include "cli/daemon/allowances.hpp"
#include "cli/settings/warm_plans.hpp"
#include "http/keys.hpp"
#include "http/server.hpp"
#include "monitor/routes.hpp"
#include "proxy/server.hpp"
#include "wording/quantity.hpp"

namespace snowshed::cli {
namespace {

/// Beyond the longest `max_wait`: time for a request that is behind another, and for a slow reader.
constexpr Millis drain_margin = 5s;
constexpr auto lineage_note = "rules";
/// After `listen` has closed, requests that are already on their way get this long to arrive.
constexpr Duration drain_grace = 100ms;

}  // namespace

tl::expected<std::unique_ptr<Daemon>, Remark> Daemon::start(Config config) {
    std::unique_ptr<Daemon> daemon(new Daemon(std::move(config)));
    // The admin port comes last, so that an answer from it means that the others are open.
    for (const auto step :
         {&Daemon::open_node, &Daemon::open_background, &Daemon::open_proxy, &Daemon::open_face, &Daemon::open_admin}) {
        if (const auto done = (*daemon.*step)(); !done) return tl::unexpected(done.error());
    }
    daemon->warm_when_settled();
    return daemon;
}

Daemon::Daemon(Config config)
    : config_(std::move(config)),
      clients_(clients_allowance(config_, raise_open_files())),
      operators_(admin_allowance) {
    for (unsigned i = 0; i < config_.threads; ++i) {
        owned_threads_.push_back(std::make_unique<net::LoopThread>(fmt::format("snowshed-{}", i)));
        threads_.push_back(owned_threads_.back().get());
    }
    // The last thread is the node's. It gets one to itself, so that loading and upkeep hold up no hit, unless a single
    // thread was asked for.
    if (config_.threads > 1) owned_threads_.push_back(std::make_unique<net::LoopThread>("snowshed-engine"));
}

Daemon::~Daemon() {
    admin_.reset();
    control_.reset();
    face_.reset();
    proxy_.reset();
    feeds_.reset();
    warmer_.reset();
    owned_threads_.back()->call([this] { node_.reset(); });
}

Daemon::Started Daemon::open_node() {
    Started started;
    owned_threads_.back()->call([&] {
        auto node = Node::open(
            owned_threads_.back()->loop(),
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

Daemon::Started Daemon::open_background() {
    lineage_ = Lineage::parse(node_->noted(lineage_note));
    const auto outdated = lineage_.move_on(config_);
    owned_threads_.back()->call([&] { break_with_past(outdated); });
    std::vector<std::size_t> cold;
    for (std::size_t position = 0; position < config_.rules.size(); ++position) {
        if (is_emptied(config_.rules[position], outdated)) cold.push_back(position);
    }
    make_feeds();
    make_warmer(cold);
    return {};
}

// The old one waits for the node's thread as it ends, so it ends outside the lock.
template <class Part>
void Daemon::replace(std::unique_ptr<Part>& part, std::unique_ptr<Part> next) {
    const std::scoped_lock lock(mutex_);
    part.swap(next);
}

void Daemon::make_feeds() {
    std::vector<feeds::FeedSettings> settings;
    settings.reserve(config_.planned_feeds.size());
    for (const auto& planned : config_.planned_feeds) settings.push_back(planned.settings);
    replace(feeds_, std::make_unique<feeds::Feeds>(*node_, *owned_threads_.back(), std::move(settings)));
}

Daemon::Started Daemon::open_proxy() {
    const auto tls = config_.has("tls_cert") ? net::make_tls_server(config_.tls) : net::TlsContext();
    if (!tls) return blame("tls_cert", tls.error());
    const proxy::ServerOptions options{config_.listen, *tls, config_.password, config_.patience};
    return keep_port("listen", proxy::open_server(threads_, clients_, *node_, options), proxy_,
                     *tls ? ", with TLS" : "");
}

Daemon::Started Daemon::keep_port(const char* setting, Expected<std::unique_ptr<net::Port>> opened,
                                  std::unique_ptr<net::Port>& port, std::string_view remark) {
    if (!opened) return blame(setting, opened.error());
    port = std::move(*opened);
    log::info("{} is {}{}", setting, port->endpoint().to_string(), remark);
    return {};
}

Daemon::Started Daemon::open_face() {
    if (!config_.http) return {};
    const http::Keys keys(node_->engine(), {config_.token, *config_.http});
    return keep_port("http", http::open_server(threads_, clients_, keys, {*config_.http}), face_);
}

Daemon::Started Daemon::open_admin() {
    if (!config_.admin) return {};
    const auto warm_plans = [this] {
        const std::scoped_lock lock(mutex_);
        return warm_plans_;
    };
    control_ = std::make_unique<Control>(
        node_->engine(), Control::Setup{config_.redis ? config_.redis->db : 0, config_.redis.has_value(), warm_plans});
    auto routes = monitor::routes(*node_, *owned_threads_.back(), phase_, [this] {
        const std::scoped_lock lock(mutex_);
        return monitor::Background{feeds_ ? feeds_->samples() : std::vector<Sample>(),
                                   warmer_ ? warmer_->statuses() : std::vector<Warmer::Status>(), clients_.samples()};
    });
    std::ranges::move(control_->routes(), std::back_inserter(routes));
    const http::Admin admin(phase_, {config_.token, *config_.admin}, std::move(routes));
    return keep_port("admin",
                     http::open_server(threads_, operators_, admin, {.endpoint = *config_.admin, .is_vital = true}),
                     admin_);
}

void Daemon::make_warmer(const std::vector<std::size_t>& cold) {
    const auto& rules = node_->engine().rules();
    auto plans = warmer_plans(config_, rules);
    for (auto& plan : plans.warm_ups) {
        plan.is_due =
            std::ranges::any_of(cold, [&](std::size_t position) { return rules.all()[position] == plan.rule; });
    }
    {
        const std::scoped_lock lock(mutex_);
        warm_plans_ = plans.warm_ups;
    }
    auto on_ready = [this, ready = fmt::format("ready: threads {}, memory {}, rules {}", config_.threads,
                                               format_size(config_.memory), config_.rules.size())] {
        auto starting = http::Phase::starting;
        if (phase_.compare_exchange_strong(starting, http::Phase::ready)) log::info("{}", ready);
    };
    replace(warmer_, std::make_unique<Warmer>(*node_, std::move(plans), std::move(on_ready)));
}

// A feed with no saved position begins by invalidating its rules, which would undo a warm-up. So would a reload's
// sweep.
void Daemon::warm_when_settled() {
    owned_threads_.back()->call([this] {
        const Joint waits([start = warmer_->starter()](const Expected<void>&) { start(); });
        node_->when_tried([part = waits.part()] { part(Expected<void>()); });
        feeds_->when_settled([part = waits.part()] { part(Expected<void>()); });
        if (sweeps_ > 0) after_sweeps_.emplace_back([part = waits.part()] { part(Expected<void>()); });
        waits.close();
    });
}

Faults Daemon::find_obstacles(const Config& next) const {
    auto faults = needing_restart(config_, next);
    if (next.rules.size() > node_->engine().rules().room()) {
        faults.push_back({.message = "too many replaced rules are still in use: reload again in a minute"});
    }
    return faults;
}

void Daemon::reload() {
    const auto file = config_.file;
    auto next = read_config(file);
    const auto faults = next ? find_obstacles(*next) : next.error();
    for (const auto& fault : faults) log::error("{}", to_string(fault, file));
    if (!faults.empty()) return log::error("not reloaded: the settings in force stay as they are");
    for (const auto& warning : next->warnings) log::warning("{}", to_string(warning, file));
    switch_to(std::move(*next));
}

void Daemon::switch_to(Config next) {
    const auto outdated = lineage_.move_on(next);
    const auto succession = plan_succession(config_, next, outdated);
    if (!succession.keeps_warmer) replace(warmer_, {});
    if (!succession.keeps_feeds) replace(feeds_, {});
    owned_threads_.back()->call([&] {
        replace_rules(next, succession);
        break_with_past(outdated);
    });
    for (const auto& origin : succession.retired) origin->retire();
    config_ = std::move(next);
    if (!succession.keeps_feeds) make_feeds();
    if (!succession.keeps_warmer) {
        make_warmer(succession.cold);
        warm_when_settled();
    }
    log::info("reloaded: rules {}, of which new or changed {}", config_.rules.size(),
              std::ranges::count(succession.kept, std::optional<std::size_t>()));
}

void Daemon::replace_rules(const Config& next, const Succession& succession) {
    node_->engine().remove_origins();
    std::vector<OriginId> ids;
    ids.reserve(next.origins.size());
    for (const auto& origin : next.origins) ids.push_back(node_->add_origin(origin.name, origin.options));

    std::vector<std::variant<HeldRule, RuleSettings>> rules;
    for (std::size_t position = 0; position < next.rules.size(); ++position) {
        if (const auto kept = succession.kept[position]) {
            rules.emplace_back(node_->engine().rules().all()[*kept]);
            continue;
        }
        auto settings = next.rules[position].settings;
        if (settings.origin) settings.origin = ids[*settings.origin];
        rules.emplace_back(std::move(settings));
    }
    std::ignore = node_->replace_rules(std::move(rules));  // `find_obstacles` has seen that there is room.
}

void Daemon::break_with_past(const std::vector<Key>& outdated) {
    for (const auto& prefix : outdated) sweep(prefix);
    // Posted, as the invalidations are, so that the log has them before it forgets the old rules.
    node_->loop().post([&node = *node_, text = lineage_.to_string()] { node.note(lineage_note, text); });
}

// Until Redis has been swept, this node's reads of these keys pass it by.
void Daemon::sweep(const Key& prefix) {
    log::info("the keys that begin with \"{}\" are now loaded in another way, so they are invalidated", prefix.name);
    ++sweeps_;
    node_->engine().invalidate_prefix(prefix, {.call = [this](const Expected<Written>& written) {
                                          if (!written)
                                              log::error("old values may be left in Redis: {}",
                                                         written.error().message);
                                          if (--sweeps_ > 0) return;
                                          for (const auto& task : std::exchange(after_sweeps_, {})) task();
                                      }});
}

void Daemon::drain() {
    phase_ = http::Phase::draining;
    auto longest = drain_margin;
    for (const auto& rule : node_->engine().rules().all()) longest = std::max(longest, rule->max_wait + drain_margin);
    log::info("draining, for at most {}", format_duration(longest));

    const auto deadline = Clock::now() + longest;
    if (face_) face_->drain();
    proxy_->stop_listening();
    if (proxy_->has_connections()) std::this_thread::sleep_for(drain_grace);
    proxy_->drain();
    while ((proxy_->has_connections() || (face_ && face_->has_connections())) && Clock::now() < deadline) {
        std::this_thread::sleep_for(5ms);
    }
    if (Clock::now() >= deadline) log::warning("time is up: closing the connections that remain");
}

tl::unexpected<Remark> Daemon::blame(const char* setting, const Error& error) const {
    return tl::unexpected(config_.remark(setting, error.message));
}

}  // namespace snowshed::cli
