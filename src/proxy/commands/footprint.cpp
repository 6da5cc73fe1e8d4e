#include "proxy/commands/footprint.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proxy/commands/set_form.hpp"
#include "redis/scripts.hpp"

namespace snowshed::proxy {
namespace {

using Kind = Touch::Kind;

Kind kind_of(const Call& call, const std::optional<SetForm>& form, Millis unix_time) {
    const auto name = call.command.name;
    if (name == "del" || name == "unlink" || name == "getdel") return Kind::erase;
    if (name == "mset" || name == "msetnx" || name == "getset") return Kind::fill;
    if (name == "persist") return Kind::expiry;
    if (!form) return Kind::other;
    if (form->ttl_is_absolute && *form->ttl <= unix_time) return Kind::other;
    return form->value ? Kind::fill : Kind::expiry;
}

/// The key that MOVE, or COPY with DB, writes in a database of its own choosing.
std::optional<KeyView> key_elsewhere(const Call& call) {
    if (!crosses_databases(call.command) || !call.command.accepts(call.args.size())) return std::nullopt;
    const bool moves = call.command.name == "move";
    std::optional<std::int64_t> db = moves ? parse_integer(call.args[2]) : std::nullopt;
    for (std::size_t at = 3; at + 1 < call.args.size(); ++at) {
        if (same_word(call.args[at], "db")) db = parse_integer(call.args[at + 1]);
    }
    return db ? std::optional(KeyView{static_cast<Database>(*db), call.args[moves ? 1 : 2]}) : std::nullopt;
}

Footprint::Filter filter_of(std::string_view name) {
    using Filter = Footprint::Filter;
    if (name == "keys") return Filter::keys;
    if (name == "scan") return Filter::scan;
    return name == "randomkey" ? Filter::random_key : Filter::none;
}

}  // namespace

std::string Footprint::add(Desk& desk, Database db, const Call& call, double draw, std::string_view last_filled) {
    const auto& command = call.command;
    keys.clear();
    reads_keyspace = command.has(resp::Flag::keyspace) || command.has(resp::Flag::unknown);
    filter = filter_of(command.name);
    if (command.has(resp::Flag::unknown) || (reads_keyspace && command.has(resp::Flag::write)))
        add_side_effects(db, call);

    desk.find_keys(call);
    const auto form = SetForm::parse(command, call.args);
    const auto now = desk.loop.unix_time();
    const auto kind = kind_of(call, form, now);
    if (const auto target = key_elsewhere(call)) {
        if (command.name == "copy") desk.keys.pop_back();
        if (const auto rule = note_key(desk, *target)) touch(*rule, target->name, desk.engine.hash(*target), kind);
    }
    std::string reshaped;
    for (const auto key : desk.keys) {
        const auto rule = note_key(desk, {db, key});
        if (rule == nullptr || !command.has(resp::Flag::write)) continue;

        const bool follows_fill =
            touch(*rule, key, desk.engine.hash({db, key}), kind).kind == Kind::fill || key == last_filled;
        if (!form || !form->ttl) continue;
        // An NX here may be a lock, and an EXPIRE by itself means what it says. A loaded key needs its stale window.
        const bool is_meant = form->value ? form->only_if_absent : !follows_fill || command.name == "getex";
        if (is_meant && rule->is_drop_in()) continue;
        const auto start = form->ttl_is_absolute ? now : 0ms;
        const auto ttl = start + rule->shape_ttl(*form->ttl - start, draw);
        if (ttl != *form->ttl) reshaped = form->with_ttl(command, call.args, ttl);
    }
    return reshaped;
}

HeldRule Footprint::note_key(const Desk& desk, KeyView key) {
    auto rule = desk.rule_of(key);
    if (rule != nullptr) keys.push_back({key.db, std::string(key.name)});
    return rule;
}

bool Footprint::stays_in(Database db) const {
    return std::ranges::all_of(touches, [db](const Touch& each) { return each.rule->db == db; });
}

Touch& Footprint::touch(const Rule& rule, std::string_view key, std::uint64_t hash, Kind kind) {
    auto position = touches.size();
    for (auto [known, end] = positions_.equal_range(hash); known != end; ++known) {
        if (touches[known->second].key == key && touches[known->second].rule == &rule) position = known->second;
    }
    if (position == touches.size()) {
        positions_.emplace(hash, position);
        touches.push_back({&rule, std::string(key), kind});
        erased.push_back(false);
    }
    auto& known = touches[position];
    if (kind != Kind::expiry) known.kind = kind;
    if (kind == Kind::erase) erased[position] = true;
    return known;
}

void Footprint::add_side_effects(Database db, const Call& call) {
    const auto name = call.command.name;
    side_effects.is_opaque = true;
    if (name == "flushall") side_effects.emptied_all = true;
    if (name == "flushdb") side_effects.emptied.push_back(db);
    if (name != "swapdb") return;
    for (const auto arg : call.args.subspan(1))
        side_effects.emptied.push_back(static_cast<Database>(parse_integer(arg).value_or(-1)));
}

std::vector<Footprint::Script> Footprint::scripts() const {
    std::vector<Script> all;
    for (std::size_t i = 0; i < touches.size(); ++i) {
        const auto& each = touches[i];
        if (each.kind != Kind::expiry)
            all.push_back({each, redis::touch_command(each.key, erased[i], each.kind == Kind::fill)});
    }
    return all;
}

void Footprint::count_drop(const Rule& rule, const Expected<resp::Reply>& reply) {
    if (reply && reply->integer() == 1) rule.counters.add(Counter::fills_dropped);
}

std::string filtered(const resp::Reply& reply, Footprint::Filter filter) {
    using Filter = Footprint::Filter;
    auto parts = reply.elements();
    if (filter == Filter::scan && parts.size() == 2) {
        return fmt::format("*2\r\n{}{}", parts[0].frame(), filtered(parts[1], Filter::keys));
    }
    if (filter != Filter::keys || !reply.is_aggregate()) return std::string(reply.frame());
    std::erase_if(parts, [](const resp::Reply& key) { return key.text().starts_with(own_prefix); });
    std::string out;
    resp::write_array(out, parts.size());
    for (const auto& key : parts) out += key.frame();
    return out;
}

}  // namespace snowshed::proxy
