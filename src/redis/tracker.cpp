// Redis sends tracking pushes at the end of a turn of its event loop, so a push can follow the PONG of the same
// turn. Only one ping is in flight at a time, which puts each in a later turn than the one before: a PONG vouches
// for everything up to the previous ping, and for every change that had been acknowledged when it was asked for.
#include "redis/tracker.hpp"

#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "redis/fields.hpp"

namespace snowshed::redis {
namespace {

constexpr Duration ping_interval = 100ms;
constexpr Duration longest_silence = 250ms;
constexpr Duration retry_interval = 100ms;
constexpr Duration history_interval = 500ms;
constexpr std::string_view ping_command = "*1\r\n$4\r\nPING\r\n";

}  // namespace

std::string tracking_command(const std::vector<std::string>& prefixes) {
    std::vector<std::string_view> words{"CLIENT", "TRACKING", "ON", "BCAST"};
    for (const auto& prefix : prefixes) {
        if (!prefix.empty()) words.insert(words.end(), {"PREFIX", prefix});
    }
    return resp::command(words);
}

Tracker::Tracker(Context& context, const net::Endpoint& primary, bool takes_over, ContactId lost)
    : context_(context),
      pipeline_(context.loop, context.directory.target(primary), context.directory.greeting("tracking"),
                longest_silence,
                {.on_ready = [this](const Welcome& welcome) { on_ready(welcome); },
                 .on_push = [this](const resp::Reply& push) { on_push(push); },
                 .on_broken = [this](const Error& error) { on_broken(error); }}),
      trial_(context.loop, context.directory, primary),
      next_(context.loop),
      state_(takes_over ? State::down : State::joining),
      contact_{.id = lost, .shard = context.directory.is_cluster() ? primary.to_string() : ""} {
    pipeline_.greeting().strays = &context.directory.strays();
    pipeline_.greeting().kill_inherited = true;
    pipeline_.greeting().needs_primary = true;
    pipeline_.open();
}

Link Tracker::link() const {
    if (state_ == State::down) return Link::down;
    return trial_.running() ? Link::read_only : Link::up;
}

void Tracker::retrack() {
    tried_ = false;
    dial();
}

void Tracker::renew() {
    if (!in_contact()) return;
    context_.listener.on_ended(contact_.id);
    begin_contact();
}

ContactId Tracker::retire() {
    hang_up();
    if (std::exchange(state_, State::down) != State::down && contact_.id != 0) context_.listener.on_lost(contact_.id);
    return contact_.id;
}

void Tracker::sync(Task done) {
    if (!in_contact()) return context_.loop.post(std::move(done));
    awaiting_ping_.push_back(std::move(done));
    if (!pinging_) ping();
}

void Tracker::suspect_writes(std::string_view tag) {
    if (in_contact()) trial_.start(tag);
}

void Tracker::send(std::string_view command, Step step) {
    pipeline_.send(command, [this, step](const auto& reply) {
        if (reply) (this->*step)(*reply);  // a failure goes to on_broken
    });
}

void Tracker::dial() {
    hang_up();
    pipeline_.open();
    if (!in_contact()) return;
    state_ = State::joining;
    context_.listener.on_ended(contact_.id);
}

void Tracker::on_ready(const Welcome& welcome) {
    pipeline_.greeting().kill_inherited = false;
    product_ = fmt::format("{} {}", welcome.product, welcome.version);
    send(tracking_command(context_.prefixes), &Tracker::on_tracking);
    send(resp::command({"INFO", "server"}), &Tracker::on_server_info);
    send(resp::command({"INFO", "commandstats"}), &Tracker::on_command_counts);
    history_checked_ = {};
    ping();
}

void Tracker::on_tracking(const resp::Reply& reply) {
    if (reply.is_error()) refuse("it refused CLIENT TRACKING: " + printable(reply.text()), !reply.is_error("LOADING"));
}

void Tracker::on_server_info(const resp::Reply& reply) {
    const auto run_id = info_field(reply.text(), "run_id");
    if (!run_id.empty() && run_id != run_id_) server_changed_ = contact_broke_;
    // An ACL may forbid INFO. Then any new connection could be to a server that has lost writes.
    run_id_ = run_id.empty() ? fmt::format("{:x}", Random::fresh_seed()) : run_id;
    const auto uptime = parse_integer(info_field(reply.text(), "uptime_in_seconds")).value_or(0);
    started_ = context_.loop.now() - std::chrono::seconds(std::clamp<std::int64_t>(uptime, 0, INT32_MAX));
}

void Tracker::on_command_counts(const resp::Reply& reply) {
    const auto has_run = [&](std::string_view name) { return !info_field(reply.text(), name).empty(); };
    contact_.was_flushed = has_run("cmdstat_flushall") || has_run("cmdstat_flushdb") || has_run("cmdstat_swapdb");
}

void Tracker::on_replication_info(const resp::Reply& reply) {
    if (reply.is_error()) return;
    if (info_field(reply.text(), "role") == "slave") return refuse(is_replica, false);
    const auto id = info_field(reply.text(), "master_replid");
    if (std::exchange(replication_id_, id) != id) renew();
}

void Tracker::on_cluster_info(const resp::Reply& reply) {
    // It may be cut off and already replaced, and would go on answering PING.
    if (info_field(reply.text(), "cluster_state") == "fail") refuse("it says that the Cluster is down", true);
}

void Tracker::begin_contact() {
    if (++context_.last_contact > last_contact_id) context_.last_contact = 1;
    contact_.id = context_.last_contact;
    contact_.history = fmt::format("{}/{}", run_id_, replication_id_);
    contact_.uptime = context_.loop.now() - started_;
    context_.listener.on_contact(contact_);
    context_.listener.on_confirmed(contact_.id, previous_ping_sent_);
}

void Tracker::ping() {
    pinging_ = true;
    const auto now = context_.loop.now();
    previous_ping_sent_ = in_contact() ? ping_sent_ : now;
    ping_sent_ = now;
    awaiting_pong_.swap(awaiting_ping_);
    if (now >= history_checked_ + history_interval) {
        history_checked_ = now;
        send(resp::command({"INFO", "replication"}), &Tracker::on_replication_info);
        if (context_.directory.is_cluster()) send(resp::command({"CLUSTER", "INFO"}), &Tracker::on_cluster_info);
        if (!context_.directory.url().username.empty()) check_rights();
    }
    send(ping_command, &Tracker::on_pong);
}

void Tracker::check_rights() {
    // Redis says nothing when a user loses a right, but checks a command as it queues it, without running it.
    const auto refusals = std::make_shared<std::size_t>(0);
    const auto count = [refusals](const Expected<resp::Reply>& reply) {
        *refusals += reply && reply->is_error("NOPERM") ? 1 : 0;
    };
    pipeline_.send(resp::command({"MULTI"}), count);
    for (const auto& prefix : context_.prefixes) pipeline_.send(resp::command({"GET", prefix}), count);
    pipeline_.send(resp::command({"DISCARD"}), [this, refusals](const Expected<resp::Reply>& reply) {
        if (reply && std::exchange(refusals_, *refusals) < *refusals) renew();
    });
}

void Tracker::on_pong(const resp::Reply& reply) {
    // A Redis that cannot save refuses PING along with writes, and still serves reads and pushes.
    if (reply.is_error() && !reply.is_error("MISCONF")) return refuse(printable(reply.text()), reply.is_error("BUSY"));
    if (in_contact()) {
        context_.listener.on_confirmed(contact_.id, previous_ping_sent_);
    } else {
        if (!logged_trouble_.empty() || contact_.id == 0 || state_ == State::down) {
            log::info("In contact with {} at {}", product_, primary().to_string());
        }
        if (state_ == State::down && contact_.id != 0) context_.listener.on_ended(contact_.id);
        logged_trouble_.clear();
        outage_.reset();
        state_ = State::in_contact;
        tried_ = true;
        context_.on_tried();
        begin_contact();
    }
    for (auto& done : awaiting_pong_) context_.loop.post(std::move(done));
    awaiting_pong_.clear();
    pinging_ = false;
    if (!awaiting_ping_.empty()) return ping();
    if (next_.pending()) return;
    next_.at(ping_sent_ + ping_interval, [this] {
        if (!pinging_) ping();
    });
}

void Tracker::on_push(const resp::Reply& push) {
    const auto parts = push.elements();
    if (parts.size() != 2 || parts[0].text() != "invalidate") return;
    if (parts[1].is_nil()) return context_.listener.on_flushed();
    for (const auto& key : parts[1].elements()) context_.listener.on_changed(key.text());
}

void Tracker::on_broken(const Error& error) {
    if (in_contact() && error.fault != Fault::timeout) return dial();
    go_down(error, false);
}

void Tracker::refuse(std::string_view cause, bool serves_commands) {
    go_down(server_error(primary(), Fault::redis, cause), serves_commands);
}

void Tracker::go_down(const Error& error, bool serves_commands) {
    if (std::exchange(logged_trouble_, error.message) != error.message)
        log::warning("No contact with {}", error.message);
    if (serves_commands) {
        outage_.reset();
    } else {
        outage_ = Outage{outage_ ? outage_->since : context_.loop.now(), error};
    }
    retire();
    next_.after(error.fault == Fault::timeout ? 0ms : retry_interval, [this] { dial(); });
    tried_ = true;
    context_.on_tried();
}

void Tracker::hang_up() {
    if (in_contact()) contact_broke_ = context_.loop.now();
    pipeline_.close();
    trial_.stop();
    next_.cancel();
    pinging_ = false;
    for (auto* waiting : {&awaiting_pong_, &awaiting_ping_}) {
        for (auto& done : std::exchange(*waiting, {})) context_.loop.post(std::move(done));
    }
}

}  // namespace snowshed::redis
