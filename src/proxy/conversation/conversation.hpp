#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/lifetime.hpp"
#include "base/random.hpp"
#include "core/engine.hpp"
#include "proxy/conversation/patience.hpp"
#include "proxy/replies/replies.hpp"
#include "proxy/upstream/upstream.hpp"
#include "resp/commands.hpp"

namespace snowshed::proxy {

/// The credential that clients present: that of Redis's URL, or else the `password` setting.
struct Credential {
    std::string user = "default";
    std::string password;
    /// Redis would let anybody in, so it must not be asked about other users.
    bool is_ours_alone = false;
};

/// A parsed command. The views end when the session has dispatched it.
struct Call {
    const resp::Command& command;
    resp::Args args;
    std::string_view encoded;
};

/// What the sessions of one thread share.
struct Desk {
    net::Loop& loop;
    Engine& engine;
    net::Allowance& allowance;
    Credential credential;
    Patience patience;
    /// Null with no Redis.
    std::unique_ptr<Upstream> upstream;
    Random random;
    /// Room for the keys of the command at hand.
    std::vector<std::string_view> keys;

    /// Puts the command's keys in `keys`.
    void find_keys(const Call& call) {
        keys.clear();
        resp::find_keys(call.command, call.args, keys);
    }
    /// A protecting rule, not one that only observes.
    [[nodiscard]] const Rule* rule_of(const Pin& pin, KeyView key) const {
        const auto* const rule = engine.rules().find(pin, key);
        return rule != nullptr && !rule->observe ? rule : nullptr;
    }
    [[nodiscard]] HeldRule rule_of(KeyView key) const { return rule_of(Pin(), key); }
};

/// What came of offering a command to one of a session's parts.
enum class Step : std::uint8_t {
    taken,
    /// Offer it again when `Conversation::waits_for` no longer blocks.
    wait,
    not_mine,
};

/// One client's state, shared by the parts of its session.
struct Conversation {
    enum class Standing : std::uint8_t {
        stranger,
        trusted,
        /// Another of Redis's users. Only Redis knows what it may read, so memory never answers it.
        other_user,
    };

    Conversation(Desk& its_desk, net::Stream& stream, std::uint64_t its_id, Task on_progress)
        : desk(its_desk), replies(stream, its_desk.allowance, std::move(on_progress)), id(its_id) {}

    /// True, and remembered, if the present command has to wait for one of these.
    [[nodiscard]] bool must_wait(Effects effects) {
        waits_for = effects;
        return replies.blocks(effects);
    }

    /// For a command that is answered at once.
    [[nodiscard]] Step answer(std::string_view reply) {
        replies.send(reply);
        return Step::taken;
    }
    [[nodiscard]] HeldRule rule_of(std::string_view key) const { return desk.rule_of({db, key}); }
    [[nodiscard]] const Rule* rule_of(const Pin& pin, std::string_view key) const {
        return desk.rule_of(pin, {db, key});
    }

    [[nodiscard]] bool in_cluster() const {
        return desk.upstream && desk.upstream->deployment().directory().is_cluster();
    }

    /// To CLIENT GETNAME.
    [[nodiscard]] std::string name_reply() const {
        return name.empty() ? std::string(resp::nil(protocol)) : resp::bulk(name);
    }

    /// Made when drop-in first needs it.
    const std::shared_ptr<Client>& identity() {
        if (!client) client = std::make_shared<Client>();
        return client;
    }

    /// Drop-in needs to know what waits behind a read: see Client::note_queued.
    void note_queued(std::uint64_t subject, Time now) const {
        if (!client || !replies.has(effect::engine_read)) return;
        client->is_alone.store(false, std::memory_order_relaxed);
        client->note_queued(subject, now);
    }

    /// For the engine: calls back on this thread, unless the session is gone.
    template <class T, class Function>
    [[nodiscard]] Callback<T> callback(Function function) {
        return {&desk.loop, lifetime.guard(std::move(function))};
    }

    Desk& desk;
    Database db = 0;
    resp::Protocol protocol = resp::Protocol::resp2;
    Standing standing = Standing::stranger;
    Effects waits_for = 0;
    Replies replies;
    /// A bit for each key that the engine is reading, or writing, for this client; chosen by the key's hash.
    std::uint64_t keys_being_read = 0;
    std::uint64_t keys_being_written = 0;
    std::shared_ptr<Client> client;
    /// The key of this client's last fill, whose EXPIRE may follow.
    std::string last_filled;
    std::string name;
    const std::uint64_t id;
    Lifetime lifetime;
};

[[nodiscard]] constexpr std::uint64_t bit_of(std::uint64_t key_hash) {
    return std::uint64_t{1} << (key_hash >> 58U);
}

}  // namespace snowshed::proxy
