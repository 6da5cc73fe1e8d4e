#include "proxy/commands/observation.hpp"

namespace snowshed::proxy {

Observation::Observation(Desk& desk, Database db, const Call& call) {
    const auto name = call.command.name;
    const bool is_read = name == "get" || name == "mget" || name == "getex";
    const bool is_fill = call.command.has(resp::Flag::write) && name != "del" && name != "unlink";
    if (!is_read && !is_fill) return;
    desk.find_keys(call);
    for (std::size_t position = 0; position < desk.keys.size(); ++position) {
        const auto key = desk.keys[position];
        const auto rule = desk.engine.rules().find({db, key});
        if (rule == nullptr || !rule->observe) continue;
        if (is_read) {
            reads_.push_back({rule, std::string(key), position});
        } else {
            desk.engine.observe(*rule, key, true);
        }
    }
}

void Observation::finish(Engine& engine, const resp::Reply& reply) const {
    if (reads_.empty()) return;
    const auto values = reply.is_aggregate() ? reply.elements() : std::vector{reply};
    for (const auto& [rule, key, position] : reads_) {
        rule->counters.add(Counter::observed_reads);
        if (position >= values.size() || !values[position].is_nil()) continue;
        rule->counters.add(Counter::observed_misses);
        engine.observe(*rule, key, false);
    }
}

}  // namespace snowshed::proxy
