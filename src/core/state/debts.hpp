// Deletes that Redis has yet to confirm, and what may be asked of Redis meanwhile.
//
// While a key is owed, Redis may still hold its old value, so reads of it bypass Redis. Debts are paid as soon as
// the key's primary can be reached. When a primary turns out to have a new history (it restarted or was promoted),
// it may have lost confirmed deletes too, so the whole log is replayed on it before it is read again.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>

#include "base/lifetime.hpp"
#include "core/rules/key_map.hpp"
#include "core/state/context.hpp"
#include "core/state/sweeps.hpp"

namespace snowshed {

enum class Access : std::uint8_t {
    shared,     ///< Read, lease and store in Redis.
    read_only,  ///< Read Redis, but load for this node alone.
    local,      ///< Leave Redis out.
    settling,   ///< Ask again in a moment: the log is being replayed.
};

class Debts {
public:
    /// How Redis may be used for a key, with its debts taken into account.
    struct Way {
        Access access = Access::local;
        ContactId contact = 0;
    };
    /// The one contact of a node that has no Redis.
    static constexpr ContactId memory_only = 1;

    explicit Debts(Context& context);

    void restore(const Journal::Opening& opening);

    [[nodiscard]] Way way_to(KeyView key) const;
    [[nodiscard]] bool is_shared(KeyView key) const { return way_to(key).access == Access::shared; }
    /// If the contact under which Redis was asked has not lasted, the reply may be from a primary that has lost
    /// deletes, and has yet to get them again.
    [[nodiscard]] bool has_lasted(KeyView key, ContactId contact) const;
    /// From any thread: whether Redis may hold something that has been deleted.
    [[nodiscard]] bool any() const { return any_.load(); }
    [[nodiscard]] std::size_t size() const { return keys_.size() + prefixes_.size(); }
    /// Whether it may hold that for this key.
    [[nodiscard]] bool covers(KeyView key) const;

    /// Logs the record and, if it is owed, sees to it that Redis deletes the key or the prefix.
    void record(Journal::Record record, Journal::Done done);
    /// Owes a prefix. Calls back once it is logged and has been tried, saying whether Redis now lacks those keys.
    void clear(const Key& prefix, const std::function<void(Expected<bool>)>& done);
    /// Pays this key's debt now, if it has one, ahead of whatever is sent for it next.
    void pay_first(KeyView key);

    [[nodiscard]] bool knows_history(const NewContact& contact) { return histories_[contact.shard] == contact.history; }
    void on_contact(const NewContact& contact);
    void on_contact_over(ContactId contact);
    /// The library names its rules one by one, and a sweep that the log called for took only those named by then.
    void on_rule_added(const Rule& rule);
    /// Tries again what could not be paid.
    void pay();

    /// The record that stands for all rules' keys under a prefix.
    [[nodiscard]] Journal::Record whole(const Key& prefix, bool owed) const;
    /// The record for one key, whose old value had `old_ttl` to live.
    [[nodiscard]] Journal::Record single(const Rule& rule, std::string key, bool owed, Millis old_ttl) const;

private:
    struct Debt {
        Journal::Record record;
        /// Incurred again since the delete that is under way was sent.
        bool renewed = false;
        bool paying = false;
        /// Who waits for the next attempt, and who for the one under way.
        std::vector<Journal::Done> next_in_line{};
        std::vector<Journal::Done> in_line{};
    };
    struct Replay {
        NewContact contact;
        Time began;
    };

    std::shared_ptr<Debt> owe(const Journal::Record& record);
    void collapse_largest();
    [[nodiscard]] bool has_rule(const Key& prefix) const;
    void set_aside(const std::shared_ptr<Debt>& debt);
    void pay(const std::shared_ptr<Debt>& debt, const Journal::Done& done);
    void settle(const std::shared_ptr<Debt>& debt, bool paid);
    void replay(ContactId contact, const Journal::Cursor& cursor);
    void replay_prefix(const NewContact& contact, const Journal::Record& record, const Journal::Done& done);
    void finish_replay(ContactId contact);
    void publish();

    Context& context_;
    Sweeps sweeps_;
    KeyMap<std::shared_ptr<Debt>> keys_;
    std::map<Key, std::shared_ptr<Debt>> prefixes_;
    /// The prefixes that have been owed on the log's word.
    std::set<Key> from_log_;
    std::map<ContactId, Replay> replays_;
    std::map<std::string, std::string> histories_;
    /// Stands in for the lost contact of a primary that has never been reached.
    ContactId unmet_ = last_contact_id + 1;
    std::size_t paying_ = 0;
    /// What `keys_` takes.
    std::size_t owed_bytes_ = 0;
    std::atomic<bool> any_ = false;
    Timer retry_;
    Lifetime lifetime_;
};

}  // namespace snowshed
