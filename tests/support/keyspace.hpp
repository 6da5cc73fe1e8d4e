// What a simulated Redis holds, and the scripts of src/redis/scripts.cpp written again in C++.
// tests/integration/redis/store_contract_test.cpp holds the two to the same answers.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/interface/store.hpp"

namespace snowshed::sim {

/// A copy of one is a snapshot.
class Keyspace {
public:
    enum class Writes : std::uint8_t {
        accepted,
        out_of_memory,  ///< A script may write only if it begins with a delete.
        refused,
    };
    /// Thrown by a write that is not accepted.
    struct Refusal {};

    struct Value {
        Bytes bytes;  ///< Null for a key of another type.
        Millis expires = Millis::max();
    };

    /// Before each command.
    void begin(Millis now, Writes writes);
    /// The keys that have changed since the last call, each once, as tracking reports them.
    [[nodiscard]] std::vector<std::string> take_changes();
    [[nodiscard]] bool has_changes() const { return !changed_.empty(); }

    const Value* get(const Key& key);
    void set(const Key& key, Bytes bytes, Millis expires = Millis::max());
    bool erase(const Key& key);
    bool erase_companion(const Key& key);
    void flush();
    /// Redis's background search for keys that have run out.
    void expire();
    [[nodiscard]] const std::map<Key, Value>& values() const { return values_; }

    Store::Found read(const Key& key);
    Store::Found why_absent(const Key& key);
    Store::Found claim(const Key& key, const Store::Claim& claim);
    void renew(const Key& key, Store::Token token, Millis lease);
    bool conclude(const Key& key, const Store::Conclusion& conclusion);
    void retract_missing(const Key& key);
    Store::Found grant(const Key& key, const Store::Nils& nils);
    void abandon(const Key& key, Millis ago);
    Store::Changed change(const Key& key, const Store::Change& change);
    void signal(const std::string& name);
    Store::Page scan(const Key& prefix, bool with_companion, const std::string& cursor);

private:
    using State = Store::Found::State;

    struct Tally {
        std::int64_t span = 0;
        unsigned fresh = 0;
        unsigned old = 0;
        std::optional<Millis> last;
        Millis born = Millis::max();
        Millis kept{};
        std::optional<Millis> deleted;
        std::optional<std::int64_t> spoiled;
        bool early = false;
        unsigned suspects = 0;
        unsigned alike = 0;
        std::optional<std::string> offered;

        [[nodiscard]] unsigned out() const { return fresh + old; }
    };
    struct Companion {
        State state = State::absent;
        Millis expires{};
        Store::Token token = 0;
        Bytes seen{};
        Millis began{};
        std::optional<Tally> tally{};
        /// When the mark of the delete that came before ends.
        Millis mark{};
    };

    void write(bool takes_room);
    void note_change(const Key& key, bool of_companion);
    [[nodiscard]] std::optional<Millis> ttl_of(const Value* value) const;
    Companion* companion(const Key& key);
    Companion* own_lease(const Key& key, Store::Token token);
    void set_companion(const Key& key, Companion companion);
    [[nodiscard]] Millis mark_of(const Key& key);
    /// Leaves only the mark.
    void clear_companion(const Key& key);
    Tally tally(const Key& key);
    void save(const Key& key, const Tally& tally);
    Store::Changed fill(const Key& key, const Store::Change& change, Tally& tally);

    std::map<Key, Value> values_;
    std::map<Key, Companion> companions_;
    std::vector<std::string> changed_;
    Millis now_{};
    Writes writes_ = Writes::accepted;
};

}  // namespace snowshed::sim
