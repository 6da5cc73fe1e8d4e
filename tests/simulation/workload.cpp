// The applications: readers that come in herds, cache-aside fills, and writers that commit and then invalidate.
#include <algorithm>

#include "simulation/world.hpp"

namespace snowshed::sim {

using Kind = History::Source::Kind;

History::Source& World::read_row(std::size_t key, Kind kind, std::size_t process) {
    auto& sources = history_.sources[key];
    History::Source source{.kind = kind,
                           .version = rows_[key].version,
                           .process = process,
                           .began = timeline_.now(),
                           .ttl = plan_.cache_of(key).options.ttl.longest};
    if (rows_[key].exists) {
        source.bytes = fmt::format("{}=v{}", plan_.keys[key].name, source.version);
        if (plan_.values_differ || kind == Kind::set) *source.bytes += fmt::format("#{}", sources.size());
    }
    return sources.emplace_back(std::move(source));
}

void World::plan_reads() {
    if (!is_stormy()) return;
    const auto key = timeline_.below(plan_.keys.size());
    const auto herd = timeline_.chance(0.1) ? 8 : 1;
    for (auto reader = 0; reader < herd; ++reader) {
        thread_.after(timeline_.between(0s, 4 * plan_.latency), [this, key, is_mixed = timeline_.chance(0.3)] {
            get(timeline_.below(hosts_.size()), is_mixed ? timeline_.below(plan_.keys.size()) : key);
        });
    }
    thread_.after(timeline_.between(0s, 100ms), [this] { plan_reads(); });
}

const History::Read* World::get(std::size_t host, std::size_t key) {
    auto* const node = hosts_[host].node.get();
    if (node == nullptr) return nullptr;
    auto& read = history_.reads.emplace_back(History::Read{key, hosts_[host].process, timeline_.now()});
    const auto client = plan_.is_drop_in(key) ? std::make_shared<Client>() : nullptr;
    const auto on_answer = [this, host, client, &read](const Answer& answer) {
        read.ended = timeline_.now();
        read.answer = answer;
        timeline_.tell("node {} GET {} of {:.4f}: {} {}", host, plan_.keys[read.key].name, seconds_of(read.began),
                       name_of(answer.outcome), answer.bytes ? std::string_view(*answer.bytes) : "");
        if (client && answer.outcome == Outcome::missing) fill(host, read.key, client);
    };
    node->thread.post([this, node, key, client, on_answer] { node->get(plan_.keys[key].name, client, on_answer); });
    return &read;
}

void World::fill(std::size_t host, std::size_t key, const std::shared_ptr<Client>& client) {
    if (plan_.keys[key].is_written_through) return;
    const auto careless = [this] { return plan_.has_careless_clients && is_stormy() && timeline_.chance(0.1); };
    auto& source = read_row(key, Kind::fill, hosts_[host].process);
    const auto delay = timeline_.between(100us, is_stormy() ? plan_.slowest_fill : 5ms);
    const bool leaves = careless();
    if (leaves) hosts_[host].node->engine.on_client_left(client);
    if (leaves && timeline_.chance(0.5)) return;
    thread_.after(delay, [=, this, &source] {
        // A client that has lost its connection may be given another node.
        const auto taker = leaves ? timeline_.below(hosts_.size()) : host;
        auto* const node = hosts_[taker].node.get();
        if (node == nullptr) return;
        source.has_strayed = leaves || hosts_[taker].process != source.process;
        timeline_.tell("node {} fill {} of {:.4f}", taker, *source.bytes, seconds_of(source.began));
        const auto& name = plan_.keys[key].name;
        node->engine.write({.rule = &node->rule_of(name),
                            .key = name,
                            .value = source.bytes,
                            .ttl = source.ttl,
                            .only_if_absent = timeline_.chance(0.1),
                            .client = source.has_strayed ? std::make_shared<Client>() : client},
                           {.call = [this, &source](const auto&) { source.ended = timeline_.now(); }});
    });
}

void World::plan_write() {
    if (!is_stormy()) return;
    thread_.after(timeline_.between(0s, 2 * plan_.between_writes), [this] { plan_write(); });
    const auto key = timeline_.below(plan_.keys.size());
    const auto host = timeline_.below(hosts_.size());
    if (!hosts_[host].node || timeline_.now() < rows_[key].locked_until) return;
    const auto is_locked = [this](const Row& row) { return timeline_.now() < row.locked_until; };
    if (plan_.has_flushes && timeline_.chance(0.2) && std::ranges::none_of(rows_, is_locked)) {
        const auto& name = plan_.keys[key].name;
        return timeline_.chance(0.4) ? flush_through(host)
                                     : invalidate_prefix(host, name.substr(0, name.size() - timeline_.below(2)));
    }
    commit(key);
    plan_.has_direct_writes&& timeline_.chance(0.4) ? write_directly(key) : write_through(host, key);
}

void World::commit(std::size_t key) {
    auto& row = rows_[key];
    ++row.version;
    row.exists = plan_.is_drop_in(key) || timeline_.chance(0.8);
    timeline_.tell("commit {}=v{}{}", plan_.keys[key].name, row.version, row.exists ? "" : ", missing");
}

History::Write& World::begin_write(std::size_t key, std::optional<std::size_t> process) {
    return history_.writes.emplace_back(History::Write{key, rows_[key].version, process, timeline_.now()});
}

void World::write_directly(std::size_t key) {
    const auto& name = plan_.keys[key].name;
    auto& write = begin_write(key, std::nullopt);
    write.ended = timeline_.now();
    if (rows_[key].exists && timeline_.chance(0.5)) {
        auto& source = read_row(key, Kind::direct, 0);
        source.ended = timeline_.now();
        redis_.set(name, *source.bytes, source.ttl);
        write.binds = true;
        return timeline_.tell("direct SET {}", *source.bytes);
    }
    // A DEL leaves no trace of a key that is absent, or that would expire before the news arrives.
    write.binds = redis_.get(name).time > 50ms;
    redis_.erase(name);
    timeline_.tell("direct DEL {}{}", name, write.binds ? "" : ", to no effect");
}

void World::write_through(std::size_t host, std::size_t key) {
    auto& node = *hosts_[host].node;
    const auto& name = plan_.keys[key].name;
    const bool sets = plan_.is_drop_in(key) ? plan_.keys[key].is_written_through && timeline_.chance(0.7)
                                            : rows_[key].exists && timeline_.chance(0.2);
    auto* const source = sets ? &read_row(key, Kind::set, hosts_[host].process) : nullptr;
    auto& write = begin_write(key, hosts_[host].process);
    rows_[key].locked_until = timeline_.now() + 5s;
    timeline_.tell("node {} {} {}", host, sets ? "SET" : "DEL", sets ? *source->bytes : name);
    const auto on_written = [this, host, source, &write](const Expected<Written>& written) {
        write.ended = rows_[write.key].locked_until = timeline_.now();
        if (source != nullptr) source->ended = write.ended;
        write.binds = written && !written->was_fill;
        write.is_queued = written && written->is_queued;
        timeline_.tell("node {} write of {:.4f}: {}", host, seconds_of(write.began),
                       !written            ? written.error().message
                       : written->was_fill ? "a fill"
                       : write.is_queued   ? "queued"
                                           : "applied");
        if (is_stormy() && timeline_.chance(0.5)) get(host, write.key);
    };
    snowshed::Write request{.rule = &node.rule_of(name), .key = name};
    if (sets) std::tie(request.value, request.ttl) = std::pair(source->bytes, source->ttl);
    node.engine.write(std::move(request), {&node.thread, on_written});
}

std::function<void(bool, bool)> World::commit_all(std::size_t host, std::string_view prefix) {
    std::vector<History::Write*> writes;
    for (std::size_t key = 0; key < rows_.size(); ++key) {
        if (!plan_.keys[key].name.starts_with(prefix)) continue;
        commit(key);
        rows_[key].locked_until = timeline_.now() + 5s;
        writes.emplace_back(&begin_write(key, hosts_[host].process))->is_flush = true;
    }
    timeline_.tell("node {} flushes {}*", host, prefix);
    return [this, host, writes](bool binds, bool is_queued) {
        timeline_.tell("node {} flush: {}", host, !binds ? "failed" : is_queued ? "queued" : "applied");
        for (auto* const write : writes) {
            write->ended = rows_[write->key].locked_until = timeline_.now();
            write->binds = binds;
            write->is_queued = is_queued;
        }
    };
}

void World::flush_through(std::size_t host) {
    auto& node = *hosts_[host].node;
    if (node.thread.is_frozen() || node.store->reach("").link != Link::up) return;
    node.store->forward_flush([&node, end = commit_all(host, "")](bool is_confirmed) {
        const auto on_settled = [end, is_confirmed](const Expected<void>& settled) {
            end(is_confirmed && settled, false);
        };
        node.engine.settle({}, {.emptied = {0}}, is_confirmed, nullptr, {&node.thread, on_settled});
    });
}

void World::invalidate_prefix(std::size_t host, const std::string& prefix) {
    auto& node = *hosts_[host].node;
    const auto on_written = [end = commit_all(host, prefix)](const Expected<Written>& written) {
        end(written.has_value(), written && written->is_queued);
    };
    node.engine.invalidate_prefix({0, prefix}, {&node.thread, on_written});
}

}  // namespace snowshed::sim
