#include "support/node.hpp"

namespace snowshed::sim {

SimulatedNode::SimulatedNode(Timeline& timeline, SimulatedRedis* redis, Machine& machine,
                             const Engine::Options& options)
    : thread(timeline), engine(thread, options) {
    if (redis == nullptr) return;
    journal.emplace(thread, machine.disk);
    store.emplace(*redis, machine.path, thread, engine);
    engine.attach(*store, *journal, journal->take_opening());
}

void SimulatedNode::get(const std::string& key, const std::shared_ptr<Client>& client, const Answered& done) {
    const auto& rule = rule_of(key);
    const auto request = [client, since = thread.now()] { return std::make_shared<Request>(Request{client, since}); };
    const auto hit = engine.recall(Pin(), key, engine.hash({0, key}), thread.now() + 100ms, true);
    if (hit && !hit.starts_refresh) return done(hit.answer());
    if (hit) {
        const auto on_told = [done, held = hit.answer()](bool is_nil) { done(is_nil ? Answer{} : held); };
        return engine.ask_early(rule, key, request(), {&thread, on_told});
    }
    const auto on_read = [this, held = HeldRule(&rule), key, request, done](const Answer& answer) {
        if (!held->is_drop_in() || answer.outcome != Outcome::missing) return done(answer);
        engine.ask_all({{held, key, {&thread, done}}}, request());
    };
    engine.read(rule, key, {&thread, on_read});
}

}  // namespace snowshed::sim
