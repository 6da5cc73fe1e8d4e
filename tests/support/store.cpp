#include "support/store.hpp"

#include <algorithm>
#include <utility>

namespace snowshed::sim {
namespace {

constexpr Duration ping_interval = 100ms;

Key own(KeyView key) {
    return {key.db, std::string(key.name)};
}

void ignore(const Expected<bool>& /*result*/) {}

}  // namespace

SimulatedStore::SimulatedStore(SimulatedRedis& redis, Path& path, FakeScheduler& thread, ContactListener& listener)
    : redis_(redis),
      path_(path),
      thread_(thread),
      listener_(listener),
      server_(&redis.primary_known_on(path)),
      commands_(redis, path, thread),
      side_commands_(redis, path, thread),
      tracking_(redis, path, thread,
                {.on_push = [this](const auto& keys) { on_push(keys); },
                 .on_broken = [this](const Error& error) { on_broken(error); }}),
      next_(thread) {
    ping();
}

Reach SimulatedStore::reach(std::string_view /*key*/) const {
    return {state_ == State::down ? Link::down : is_read_only_ ? Link::read_only : Link::up, contact_};
}

void SimulatedStore::fetch(KeyView key, bool why_absent, Done<Found> done) {
    const auto read = [key = own(key)](Server& server) { return server.data.read(key); };
    commands_.send<Found>(*server_, read, [this, key = own(key), why_absent, done = std::move(done)](auto found) {
        if (!why_absent || !found || found->state != Found::State::absent) return done(std::move(found));
        commands_.send<Found>(*server_, [key](Server& server) { return server.data.why_absent(key); }, done);
    });
}

template <class T, class Script>
void SimulatedStore::write(const char* verb, KeyView key, Script script, Done<T> done) {
    auto& channel = reach(key.name).link == Link::read_only ? side_commands_ : commands_;
    channel.send<T>(
        *server_,
        [&timeline = thread_.timeline(), sender = name, verb, key = own(key),
         script = std::move(script)](Server& server) {
            timeline.tell("    Redis {}: {} {} from {}", server.history, verb, key.name, sender);
            return script(server.data, key);
        },
        [this, done = std::move(done)](Expected<T> result) {
            if (!result && state_ == State::in_contact) is_read_only_ = true;
            done(std::move(result));
        });
}

void SimulatedStore::claim(KeyView key, const Claim& claim, Done<Found> done) {
    write("claim", key, [claim](Keyspace& data, const Key& name) { return data.claim(name, claim); }, std::move(done));
}

void SimulatedStore::renew(KeyView key, Token token, Millis lease) {
    const auto script = [=](Keyspace& data, const Key& name) {
        data.renew(name, token, lease);
        return true;
    };
    write<bool>("renew", key, script, ignore);
}

void SimulatedStore::conclude(KeyView key, const Conclusion& conclusion, Done<bool> done) {
    const auto script = [conclusion, bytes = std::string(conclusion.bytes)](Keyspace& data, const Key& name) {
        auto arrived = conclusion;
        arrived.bytes = bytes;
        return data.conclude(name, arrived);
    };
    write("conclude", key, script, std::move(done));
}

void SimulatedStore::retract_missing(KeyView key) {
    const auto script = [](Keyspace& data, const Key& name) {
        data.retract_missing(name);
        return true;
    };
    write<bool>("retract", key, script, ignore);
}

void SimulatedStore::grant(KeyView key, const Nils& nils, Done<Found> done) {
    write("grant", key, [nils](Keyspace& data, const Key& name) { return data.grant(name, nils); }, std::move(done));
}

void SimulatedStore::abandon(KeyView key, Millis ago) {
    const auto script = [ago](Keyspace& data, const Key& name) {
        data.abandon(name, ago);
        return true;
    };
    write<bool>("abandon", key, script, ignore);
}

void SimulatedStore::change(KeyView key, const Change& change, Done<Changed> done) {
    if (redis_.on_change) redis_.on_change(key);
    const auto script = [change, bytes = std::string(change.value.value_or(""))](Keyspace& data, const Key& name) {
        auto arrived = change;
        if (arrived.value) arrived.value = bytes;
        return data.change(name, arrived);
    };
    write(change.value ? "set" : "erase", key, script, std::move(done));
}

void SimulatedStore::signal(const std::string& name, Done<void> done) {
    const auto script = [name](Keyspace& data, const Key&) {
        data.signal(name);
        return true;
    };
    write<bool>("signal", {}, script,
                [done = std::move(done)](const Expected<bool>& sent) { done(sent.map([](bool) {})); });
}

void SimulatedStore::scan(KeyView prefix, bool with_companion, const std::string& cursor, Done<Page> done) {
    commands_.send(
        *server_,
        [prefix = own(prefix), with_companion, cursor](Server& server) {
            return server.data.scan(prefix, with_companion, cursor);
        },
        std::move(done));
}

void SimulatedStore::forward_flush(std::function<void(bool)> done) {
    const auto flush = [&redis = redis_](Server& server) {
        if (redis.writes_of(server) == Keyspace::Writes::refused) throw Keyspace::Refusal{};
        redis.flush(server);
        return true;
    };
    commands_.send<bool>(*server_, flush, [done = std::move(done)](const auto& reply) { done(reply.has_value()); });
}

void SimulatedStore::sync(Task done) {
    if (state_ != State::in_contact) return thread_.post(std::move(done));
    awaiting_ping_.push_back(std::move(done));
    if (!pinging_) ping();
}

void SimulatedStore::dial() {
    hang_up();
    if (state_ == State::in_contact) {
        state_ = State::joining;
        listener_.on_ended(contact_);
    }
    ping();
}

bool SimulatedStore::follow_failover() {
    auto* const known = &redis_.primary_known_on(path_);
    if (known == server_) return false;
    go_down();
    server_ = known;
    for (auto* const channel : {&commands_, &side_commands_})
        channel->abort({Fault::redis, "it is no longer a primary"});
    dial();
    return true;
}

void SimulatedStore::ping() {
    if (follow_failover()) return;
    pinging_ = true;
    previous_ping_sent_ = state_ == State::in_contact ? ping_sent_ : thread_.now();
    ping_sent_ = thread_.now();
    awaiting_pong_.swap(awaiting_ping_);
    const auto answer = [&redis = redis_, path = &path_, sent = ping_sent_](Server& server) {
        redis.push(server);
        server.heard[path] = sent;
        const auto nodes =
            std::ranges::count_if(server.heard, [&](const auto& each) { return sent - each.second < 4s; });
        const auto uptime = std::chrono::floor<std::chrono::seconds>(std::max(sent, server.started) - server.started);
        return Pong{{.history = server.history, .uptime = uptime, .was_flushed = server.was_flushed},
                    static_cast<unsigned>(nodes),
                    redis.writes_of(server) == Keyspace::Writes::accepted};
    };
    tracking_.send<Pong>(*server_, answer, [this](Expected<Pong> pong) {
        if (pong) on_pong(std::move(*pong));
    });
}

void SimulatedStore::on_pong(Pong pong) {
    if (state_ != State::in_contact) {
        if (state_ == State::down && contact_ != 0) listener_.on_ended(contact_);
        state_ = State::in_contact;
        pong.contact.id = ++contact_;
        thread_.timeline().tell("    {} is in contact with Redis {}", name, pong.contact.history);
        listener_.on_contact(pong.contact);
    }
    listener_.on_confirmed(contact_, previous_ping_sent_);
    if (pong.accepts_writes) is_read_only_ = false;
    if (thread_.now() >= next_heartbeat_) {
        next_heartbeat_ = thread_.now() + 1s;
        listener_.on_nodes_seen(pong.nodes);
    }
    for (auto& done : std::exchange(awaiting_pong_, {})) thread_.post(std::move(done));
    pinging_ = false;
    if (!awaiting_ping_.empty()) return ping();
    next_.by(ping_sent_ + ping_interval, [this] {
        if (!pinging_) ping();
    });
}

void SimulatedStore::on_push(const std::vector<std::string>& keys) {
    if (keys.empty()) listener_.on_flushed();
    for (const auto& key : keys) {
        thread_.timeline().tell("    {} hears of {}", name, key);
        listener_.on_changed(key);
    }
}

void SimulatedStore::on_broken(const Error& error) {
    if (state_ == State::in_contact && error.fault != Fault::timeout) return dial();
    go_down();
    next_.after(error.fault == Fault::timeout ? 0ms : 100ms, [this] { dial(); });
}

void SimulatedStore::go_down() {
    hang_up();
    if (state_ != State::down) thread_.timeline().tell("    {} has lost Redis", name);
    if (std::exchange(state_, State::down) != State::down && contact_ != 0) listener_.on_lost(contact_);
}

void SimulatedStore::hang_up() {
    tracking_.close();
    next_.cancel();
    pinging_ = false;
    is_read_only_ = false;
    for (auto* const waiting : {&awaiting_pong_, &awaiting_ping_}) {
        for (auto& done : std::exchange(*waiting, {})) thread_.post(std::move(done));
    }
}

}  // namespace snowshed::sim
