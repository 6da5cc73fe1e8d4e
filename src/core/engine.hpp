// The engine: everything that Snowshed decides, with no IO of its own.
//
// It lives on one thread, so its parts need no locks, and a simulation can run it step by step. Hits do not come
// here: `recall` answers them on the caller's thread. Every other call from outside is posted to the engine's
// thread, in order, and is answered through a Callback.
#pragma once

#include <memory>
#include <string>
#include <variant>

#include "core/interface/callback.hpp"
#include "core/interface/contact.hpp"
#include "core/interface/journal.hpp"
#include "core/interface/report.hpp"
#include "core/interface/signal.hpp"
#include "core/interface/store.hpp"
#include "core/interface/write.hpp"
#include "core/memory/copies.hpp"
#include "core/state/filters.hpp"

namespace snowshed {

class Engine final : public ContactListener {
public:
    struct Options {
        std::size_t memory = ShieldOptions{}.memory;
        unsigned nodes = 1;
        std::uint64_t seed = 0;
    };

    struct Read {
        HeldRule rule{};
        std::string key;
        Callback<Answer> done;
    };

    // ---- On the engine's thread.

    Engine(Scheduler& scheduler, const Options& options);
    ~Engine();

    /// Before any rule. Without it, memory is the truth. Both outlive the engine's last call to them.
    void attach(Store& store, Journal& journal, const Journal::Opening& opening);
    /// The options have been checked with `find_fault`. A name that is taken gets the new options.
    OriginId add_origin(std::string name, const OriginOptions& options);
    /// For a reload, which then adds those that stay.
    void remove_origins();
    const Rule& add_rule(RuleSettings settings);
    /// A reload: each is a rule in force, which keeps its memory and counts, or a new one. The keys of the others are
    /// forgotten here and read from Redis again. Fails, changing nothing, past `RuleSet::room`.
    [[nodiscard]] Expected<void> replace_rules(std::vector<std::variant<HeldRule, RuleSettings>> rules);
    /// What the engine needs others to do for it. Each is called on the engine's thread.
    struct Needs {
        /// Redis may have lost its keys. `history` is the new one of the primary that did, or empty after a flush.
        std::function<void(const std::string& history)> warming;
        std::function<void(const Rule&)> filter;
    };
    void on_need(Needs needs);
    /// Ends every read with this cause, now and from now on, and asks the loaders to stop.
    void close(const std::string& cause);

    // ---- From any thread.

    [[nodiscard]] const RuleSet& rules() const { return rules_; }
    [[nodiscard]] std::uint64_t hash(KeyView key) const { return copies_.memory().hash(key); }
    [[nodiscard]] const KeyHash& hasher() const { return copies_.memory().hasher(); }
    /// For prefetching.
    [[nodiscard]] const Index& index() const { return copies_.memory().index(); }

    /// Answers from memory, if it can. `late` is `now_or_later()`, which may serve a short run of calls.
    /// If the hit `starts_refresh`, it is a drop-in key's early nil: see `ask_early`.
    [[nodiscard]] Hit recall(const Pin& /*pin*/, std::string_view key, std::uint64_t key_hash, Time late,
                             bool takes_early_nil = false) {
        return with_refresh_begun(copies_.recall(key, key_hash, late, takes_early_nil));
    }
    /// For a rule with one part: a number if the rule is numbered, and otherwise text.
    template <class Part>
    [[nodiscard, gnu::always_inline]] Hit recall(const Pin& /*pin*/, const Rule& rule, Part part) {
        const auto key_hash = hasher().of_part(rule.index, part);
        index().prefetch_word(key_hash);
        const auto late = now_or_later();
        return with_refresh_begun(copies_.recall(index().find(rule, part, key_hash), key_hash, late, false));
    }

    /// For a key that `recall` could not answer. A drop-in key that is absent ends as `missing`: see `ask_all`.
    void read(const Rule& rule, std::string key, Callback<Answer> done);
    /// The keys arrive together, and so can be loaded together. `parent` is the query whose loader blocks on them.
    void read_all(std::vector<Read> reads, LoadId parent = 0);
    void write(Write write, Callback<Expected<Written>> done);
    /// Every rule's key under the prefix, on every node. It takes two scans of Redis, and is answered after them.
    void invalidate_prefix(Key prefix, Callback<Expected<Written>> done);

    /// Every change committed before `as_of` has been invalidated and acknowledged. The other nodes are told.
    void report_feed(const Rule& rule, Time as_of);
    /// Loads, on spare budget, those of the keys that Redis lacks. Calls back with the ones that failed.
    void warm(const Rule& rule, std::vector<std::string> keys, bool into_memory,
              Callback<std::vector<std::string>> done);
    /// A background permit for a query that is no load. Null once the engine is closed. It may be dropped on any
    /// thread, while the engine lives.
    void borrow_permit(const Rule& rule, Callback<std::shared_ptr<void>> done);
    /// Before and after the `exists` query. The filter holds `hash` of each key, and is null if the query failed.
    void begin_filter(const Rule& rule, Callback<Filters::Build> done);
    void finish_filter(const Rule& rule, Filters::Build build, std::shared_ptr<BloomFilter> filter,
                       Callback<bool> done);
    void report(Callback<Report> done);
    /// Reads the key in Redis, and changes nothing.
    void explain(Key key, Callback<Explanation> done);
    /// The most read keys: of the last seconds if `lately`, or else of the last minutes.
    void hottest(std::size_t count, bool lately, Callback<std::vector<HotKey>> done);

    /// Drop-in: the keys were absent and their reply is next in line. Each ends in the value, in `missing` (a nil,
    /// which is leave to load) or in an error. A client that has left may get no answer. No other request comes
    /// between them: two that each got some of the nils would wait for each other's fills.
    void ask_all(std::vector<Read> reads, std::shared_ptr<Request> request);
    void ask_early(const Rule& rule, std::string key, std::shared_ptr<Request> request, Callback<bool> done);
    void on_client_left(std::shared_ptr<Client> client);
    void observe(const Rule& rule, std::string_view key, bool is_write);

    /// After a write that went straight to Redis. Calls back once no reader here can get what it replaced.
    void settle(std::vector<Touch> touches, SideEffects side_effects, bool is_confirmed, std::shared_ptr<Client> client,
                Callback<Expected<void>> done);
    /// Whether Redis may hold something that has been deleted. If so, ask `check_paid` before going straight to it.
    [[nodiscard]] bool has_debts() const;
    /// Says whether these keys are clear of debts, after giving the debts a moment to be paid.
    void check_paid(std::vector<Key> keys, Callback<bool> done);

    // ---- From the Redis tier, on the engine's thread.

    void on_contact(const NewContact& contact) override;
    void on_confirmed(ContactId contact, Time through) override;
    void on_lost(ContactId contact) override;
    void on_ended(ContactId contact) override;
    void on_changed(std::string_view key) override;
    void on_flushed() override;
    void on_nodes_seen(unsigned nodes) override;

private:
    struct Parts;

    [[nodiscard]] Hit with_refresh_begun(Hit hit) {
        if (hit.starts_refresh) [[unlikely]] {
            hit.starts_refresh = !refresh(*hit.entry);
        }
        return hit;
    }
    /// False if the entry's rule has no loader.
    bool refresh(const Entry& entry);
    template <class Job>
    void post(Job job);
    const Rule& make_rule(RuleSettings settings);
    void on_rules_changed();
    void start(Read& read, LoadId parent);
    void on_pushed(KeyView key, bool is_companion);
    void on_signal(const Signal& signal);
    void tick();

    std::unique_ptr<Parts> parts_;
    const RuleSet& rules_;
    const Copies& copies_;
};

}  // namespace snowshed
