#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "core/interface/callback.hpp"
#include "core/interface/client.hpp"
#include "core/interface/store.hpp"
#include "core/rules/rule.hpp"

namespace snowshed {

struct Vacancy;

/// One of a drop-in rule's `max_concurrency` places. It is free again when its last grant ends, or after a while.
class Turn {
public:
    Turn(Scheduler& scheduler, const Rule& its_rule, Duration lasts, std::function<void(bool lapsed)> on_free)
        : rule(&its_rule), on_free_(std::move(on_free)), lapse_(scheduler) {
        lapse_.after(lasts, [this] { std::exchange(on_free_, {})(true); });
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
        if (on_free_) on_free_(false);
    }

    const HeldRule rule;

private:
    std::function<void(bool)> on_free_;
    Timer lapse_;
};

/// A nil that has been handed out and not yet answered by a write.
struct Grant {
    Vacancy& vacancy;
    std::shared_ptr<Client> client;
    Time at;
    std::shared_ptr<Turn> turn;
    /// Others park behind it.
    bool is_lease = false;
    /// The key was still there.
    bool is_early = false;
    /// The store's time for it. 0 if the store does not know of it.
    Millis recorded_at{};
    ContactId contact = 0;
    /// The key has been deleted since, or its companion has changed in a way that could be a delete.
    bool is_disturbed = false;
};

/// A drop-in key that is absent, or about to be: who has been told so, and who waits.
struct Vacancy : std::enable_shared_from_this<Vacancy> {
    struct Asker {
        std::shared_ptr<Request> request;
        Callback<Answer> done;
        bool is_parked = false;
    };
    /// The nil that others wait behind, here or on another node.
    struct Lease {
        Time began;
        Time last_nil;
        unsigned extra_nils = 0;
    };
    /// Whether a delete has come since some outstanding nil, which makes every fill suspect until all have ended.
    enum class Taint : std::uint8_t { none, known_to_store, known_only_here };

    Vacancy(Scheduler& scheduler, const Rule& its_rule, std::string name, std::uint64_t name_hash)
        : rule(&its_rule), key(std::move(name)), hash(name_hash), wake(scheduler) {}

    [[nodiscard]] KeyView view() const { return {rule->db, key}; }

    /// Forgets the nils whose fills are no longer expected.
    void forget_old_grants(Time now);
    /// The next read gets a nil as if it were the first.
    void start_afresh();
    /// False if that wait has been given up.
    bool end_wait(unsigned wait);
    void disturb_grants();
    /// The store may have lost its tally. That alone is no reason to drop a fill, unless a flush raced it.
    void excuse_grants(bool was_flushed);
    /// A delete or a flush.
    void taint_grants(Taint how);
    /// Takes the grant that a write from this client most likely answers. Null if none is out.
    [[nodiscard]] std::shared_ptr<Grant> end_grant(const Client* client);

    HeldRule rule;
    const std::string key;
    const std::uint64_t hash;
    std::list<Asker> askers;
    /// Oldest first.
    std::list<std::shared_ptr<Grant>> grants;

    std::optional<Lease> lease;
    /// Since when nils have gone out without a fill, whoever has come and gone.
    std::optional<Time> unfilled_since;
    /// Nobody fills this key, so nobody parks for it. Counted from `hollow_since`.
    Time hollow_until;
    Time hollow_since;

    Taint taint = Taint::none;
    Time taint_until;
    /// Some outstanding nil went out without the store's knowing.
    bool has_unrecorded = false;

    /// Waiting for the store.
    bool is_busy = false;
    /// How many such waits have ended, which is the number of the present one.
    unsigned waits = 0;
    Task if_late;
    bool step_planned = false;
    bool is_blocked = false;
    /// The key, or the lease, may have changed in Redis.
    bool must_look = false;
    bool must_ask = false;
    unsigned echoes_due = 0;
    Timer wake;
    /// Its place among all vacancies, least recently used first.
    std::list<Vacancy*>::iterator age;
};

}  // namespace snowshed
