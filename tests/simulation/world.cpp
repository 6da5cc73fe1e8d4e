#include "simulation/world.hpp"

#include <algorithm>

namespace snowshed::sim {
namespace {

/// They match no rule, though one shares a rule's prefix.
constexpr std::array bystanders{"item:config", "session:1"};

}  // namespace

World::World(std::uint64_t seed, bool is_told)
    : timeline_(seed), plan_(timeline_), rows_(plan_.keys.size()), hosts_(plan_.nodes) {
    timeline_.is_told = is_told;
    timeline_.tell("{} nodes ({} configured), {} bytes, {} at once, {} a second, timeout {}ms", plan_.nodes,
                   plan_.configured_nodes, plan_.memory, plan_.origin.max_concurrency, plan_.origin.max_rate,
                   plan_.origin.timeout.count());
    for (const auto& [pattern, options, batch_limit, names_origin] : plan_.caches) {
        timeline_.tell("{}: ttl {}ms, stale {}ms and {}ms, missing {}ms, max_wait {}ms, strict {}, origin {}", pattern,
                       options.ttl.longest.count(), options.stale_while_refresh.count(), options.stale_if_error.count(),
                       options.missing_ttl.count(), options.max_wait.value_or(0ms).count(), options.strict,
                       names_origin);
    }
    history_.sources.resize(plan_.keys.size());
    redis_.on_command = [this](const Keyspace& data) { inspect(data); };
    redis_.on_change = [](KeyView key) {
        if (std::ranges::count(bystanders, key.name) > 0)
            throw Violation{6, fmt::format("{} matches no rule, and is changed", key.name)};
    };
    for (const auto* const name : bystanders) redis_.set(name, "");
    set_up_origin();
    for (std::size_t host = 0; host < hosts_.size(); ++host) {
        hosts_[host].machine.path.latency = plan_.latency;
        hosts_[host].machine.disk.latency = timeline_.one_of<Duration>({100us, 2ms, 30ms});
        start(host);
    }
}

void World::start(std::size_t host) {
    auto& [machine, node, process] = hosts_[host];
    process = history_.processes.size();
    history_.processes.push_back({host});
    node = std::make_unique<SimulatedNode>(
        timeline_, &redis_, machine,
        Engine::Options{.memory = plan_.memory, .nodes = plan_.configured_nodes, .seed = timeline_.random()});
    node->store->name = fmt::format("node {}", host);
    const auto origin = node->engine.add_origin("shop", plan_.origin);
    for (const auto& cache : plan_.caches) {
        RuleSettings settings{.pattern = KeyPattern::parse(cache.pattern).value(), .options = cache.options};
        if (cache.names_origin) settings.origin = origin;
        if (cache.batch_limit > 0) settings.loader = origin_.loader(cache.batch_limit, process);
        if (cache.batch_limit == 0) settings.options.ttl = {};
        node->engine.add_rule(std::move(settings));
    }
}

void World::set_up_origin() {
    origin_.on_query = [this](const SimulatedOrigin::Query&) {
        const auto now = timeline_.now();
        origin_.is_failing = now < origin_fails_until_;
        origin_.latency = timeline_.between(100us, now < origin_slow_until_ ? 4s
                                                   : is_stormy()            ? plan_.slowest_query
                                                                            : 2ms);
        origin_.cancelling_takes = timeline_.one_of<Duration>({1ms, 500ms});
    };
    origin_.answer = [this](const std::string& name, const SimulatedOrigin::Query& query) -> Loaded {
        timeline_.tell("node {} loads {} for {:.4f}s", history_.processes[query.asker].node, name,
                       to_seconds(origin_.latency));
        if (origin_.is_failing) return {};
        if (query.keys.size() > 1 && is_stormy() && timeline_.chance(0.05)) return {Loaded::State::undecided};
        const auto key = std::ranges::find(plan_.keys, name, &Plan::Subject::name) - plan_.keys.begin();
        const auto& source = read_row(static_cast<std::size_t>(key), History::Source::Kind::load, query.asker);
        return source.bytes ? Loaded{Loaded::State::value, *source.bytes} : Loaded{};
    };
}

/// Promise 6: what lies in Redis is the application's own bytes, for no longer than it asked.
void World::inspect(const Keyspace& data) {
    for (const auto& [key, value] : data.values()) {
        const auto subject = std::ranges::find(plan_.keys, key.name, &Plan::Subject::name);
        if (subject == plan_.keys.end()) continue;
        const auto& options = plan_.caches[subject->cache].options;
        auto& sources = history_.sources[static_cast<std::size_t>(subject - plan_.keys.begin())];
        const auto source = std::find_if(sources.rbegin(), sources.rend(),
                                         [&](const auto& each) { return each.bytes == *value.bytes; });
        if (source == sources.rend())
            throw Violation{6, fmt::format("Redis holds {} under {}", *value.bytes, key.name)};
        source->stored = std::min(source->stored, timeline_.now());
        const auto longest = source->ttl + std::max(options.stale_while_refresh, options.stale_if_error);
        if (value.expires - timeline_.unix_time() > longest) throw Violation{6, key.name + " lives too long in Redis"};
    }
}

void World::run() {
    keep_snapshots();
    plan_reads();
    plan_write();
    for (std::size_t fault = 0; fault < plan_.faults; ++fault) {
        const auto trouble = plan_.troubles[timeline_.below(plan_.troubles.size())];
        thread_.after(timeline_.between(0s, Plan::faults_last), [this, trouble] { strike(trouble); });
    }
    timeline_.run_for(Plan::faults_last);
    auto calm_from = timeline_.now();
    for (const auto& spell : history_.spells) calm_from = std::max(calm_from, spell.to);
    timeline_.run_for(calm_from + 2s - timeline_.now());

    std::optional<Violation> lingers;
    try {
        check_recovery();
    } catch (const Violation& violation) {
        lingers = violation;
    }
    const auto is_over = [&](const auto& read) {
        return read.ended != never || history_.processes[read.process].died != never;
    };
    while (!std::ranges::all_of(history_.reads, is_over) && timeline_.now() < calm_from + 90s) timeline_.run_for(1s);
    history_.queries = origin_.queries;
    check_load(plan_, history_);
    check_answers(plan_, history_);
    if (lingers) throw Violation(*lingers);
}

void World::check_recovery() {
    for (const auto& host : hosts_) {
        if (host.node->engine.has_debts()) throw Violation{0, "debts are unpaid two seconds after the last fault"};
    }
    for (std::size_t key = 0; key < plan_.keys.size(); ++key) {
        if (plan_.keys[key].is_written_through) continue;
        // A drop-in nil that was never filled casts doubt on its key's fills until it is forgotten.
        const auto deadline = timeline_.now() + (plan_.is_drop_in(key) ? Store::mark_lasts + 5s : 10s);
        for (std::size_t host = 0; host < hosts_.size(); ++host) {
            for (; !has_recovered(host, key); timeline_.run_for(100ms)) {
                if (timeline_.now() > deadline) throw Violation{0, plan_.keys[key].name + " is not served again"};
            }
        }
    }
}

/// Whether Redis holds the key again, and the node serves it as confirmed.
bool World::has_recovered(std::size_t host, std::size_t key) {
    const auto& read = *get(host, key);
    if (!timeline_.run_until([&] { return read.ended != never; }, 10s)) return false;
    if (read.answer.outcome == Outcome::missing) return !plan_.is_drop_in(key);
    return read.answer.outcome == Outcome::fresh && redis_.get(plan_.keys[key].name).bytes;
}

}  // namespace snowshed::sim
