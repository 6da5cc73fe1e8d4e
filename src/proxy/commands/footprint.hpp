#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/interface/write.hpp"
#include "proxy/conversation/conversation.hpp"

namespace snowshed::proxy {

/// What a forwarded command, or a whole transaction, has to do with rules' keys.
struct Footprint {
    /// What to take out of a reply.
    enum class Filter : std::uint8_t { none, keys, scan, random_key };

    /// Adds a command that runs in `db`. If its TTL is to change, gives the command to send instead.
    /// `draw` is the jitter's, and `last_filled` a key whose EXPIRE gets jitter too.
    [[nodiscard]] std::string add(Desk& desk, Database db, const Call& call, double draw, std::string_view last_filled);

    [[nodiscard]] bool writes() const { return !touches.empty() || side_effects.is_opaque; }
    /// The scripts that bring the touched keys' companions up to date.
    struct Script {
        const Touch& touch;
        std::string command;
    };
    [[nodiscard]] std::vector<Script> scripts() const;
    /// Takes a script's reply, which says whether it dropped a fill.
    static void count_drop(const Rule& rule, const Expected<resp::Reply>& reply);
    /// Whether the scripts can go on a connection that has this database selected.
    [[nodiscard]] bool stays_in(Database db) const;

    /// One for each key. An erase is remembered in `erased` even if a later command sets the key.
    std::vector<Touch> touches;
    std::vector<bool> erased;
    SideEffects side_effects;
    /// Of the last command added: its rules' keys, whether it reads unnamed ones, and its filter.
    std::vector<Key> keys;
    bool reads_keyspace = false;
    Filter filter = Filter::none;

private:
    /// The rule that protects the key, if any.
    HeldRule note_key(const Desk& desk, KeyView key);
    Touch& touch(const Rule& rule, std::string_view key, std::uint64_t hash, Touch::Kind kind);
    void add_side_effects(Database db, const Call& call);

    std::unordered_multimap<std::uint64_t, std::size_t> positions_;
};

[[nodiscard]] inline bool crosses_databases(const resp::Command& command) {
    return command.name == "move" || command.name == "copy";
}

/// The reply without Snowshed's own keys.
[[nodiscard]] std::string filtered(const resp::Reply& reply, Footprint::Filter filter);

}  // namespace snowshed::proxy
