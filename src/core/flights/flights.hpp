// The reads that memory could not answer: one flight for each key, from the look in Redis to the answer.
//
// A result goes only to reads that it is right for (see Attempt), and into memory only if nothing has happened to
// the key since it was asked for. Every read ends by its deadline. A drop-in key's flight ends with the look: an
// absent one is answered `missing`, and whether that becomes a nil is for Grants to say.
#pragma once

#include <deque>

#include "core/flights/flight.hpp"
#include "core/flights/loads.hpp"
#include "core/memory/recent_hashes.hpp"
#include "core/state/debts.hpp"

namespace snowshed {

class Flights {
public:
    /// After a failed load, the key is not loaded again for this long, on any node.
    static constexpr Millis back_off = 100ms;

    Flights(Context& context, const Debts& debts);
    ~Flights();

    void add_origin(Budget& budget);

    void read(const Rule& rule, std::string key, Waiter waiter);
    void refresh(const Rule& rule, std::string key);
    /// Loads the key unless Redis has it.
    void warm(const Rule& rule, std::string key, bool into_memory, std::function<void(const Flight&)> on_end);
    /// Reads back what this node has stored, since the push that echoes a store could hide another's write.
    void verify(const Rule& rule, std::string key, Time born);

    /// The key was written or deleted through this node.
    void overtake(KeyView key);
    void overtake_prefix(KeyView prefix);
    void overtake_all();
    void on_key_pushed(KeyView key);
    void on_companion_pushed(KeyView key);
    /// Redis has been lost or found: nobody should go on waiting for a push.
    void wake_all();
    /// After a reload: what a replaced rule is loading is not stored.
    void overtake_disowned();
    /// Nothing holds this replaced rule any more.
    void forget(const Rule& rule);
    void describe(Report& report) const;
    void describe(KeyView key, Explanation& explanation);

    /// Ends every read with this cause, and stops the loads.
    void close(const std::string& cause);

private:
    friend class Loads;
    using Phase = Flight::Phase;
    /// How long a read waits for a permit or a load, when there is a copy within its TTL to answer it with.
    static constexpr Duration patience_with_copy = 200ms;

    [[nodiscard]] bool is_ruled_out(KeyView key, const Rule& rule) const;
    Flight* find(KeyView key);
    void join(const Rule& rule, std::string key, Waiter waiter);
    void join_after(Flight& flight, const HeldRule& rule, Waiter waiter);
    /// Ends the refresh, or the wait for a permit, if a reload has made it needless.
    bool give_way(Flight& flight);
    Flight& find_or_start(const Rule& rule, std::string key);
    [[nodiscard]] Attempt begin_attempt(ContactId contact) const;
    void disturb(Flight& flight);
    void for_each(const std::function<void(Flight&)>& visit);

    /// Takes the flight's next step, or ends it.
    void advance(Flight& flight);
    void look(Flight& flight);
    bool answer_from_memory(Flight& flight);
    void on_looked(Flight& flight, const Attempt& attempt, const Store::Found& found);
    void on_value(Flight& flight, const Attempt& attempt, const Store::Found& found);
    void on_nothing(Flight& flight, Arrival through);
    void await(Flight& flight, Duration longest);
    void enqueue(Flight& flight);
    void shed(Flight& flight, const std::string& cause);

    void answer(Flight& flight, Arrival through, const Answer& answer);
    [[nodiscard]] std::optional<Answer> last_resort(Flight& flight);
    void give_up(Flight& flight, Arrival through, Outcome outcome, const std::string& cause);
    void on_deadline(Flight& flight);
    void watch_deadline(Flight& flight);

    [[nodiscard]] LoadQueue& queue_of(const Rule& rule) { return queues_[*rule.origin]; }

    Context& context_;
    const Debts& debts_;
    std::deque<LoadQueue> queues_;
    KeyMap<std::shared_ptr<Flight>> flights_;
    Loads loads_;
    Arrival arrivals_ = 0;
    /// Keys that have had a value, and keys that were shed: one that is asked for twice is likelier to exist.
    RecentHashes existing_{std::size_t{1} << 17U};
    RecentHashes asked_before_{std::size_t{1} << 15U};
};

}  // namespace snowshed
