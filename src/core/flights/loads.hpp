// One query from its permit to its end: claim each key's lease, load those won, store what still stands.
//
// The lease is short and is renewed while the query runs, so a node that dies holds the others up for a second at
// most. When Redis cannot give a lease the load goes ahead for this node alone.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "core/flights/flight.hpp"
#include "core/state/debts.hpp"

namespace snowshed {

class Flights;

class Loads {
public:
    Loads(Context& context, const Debts& debts, Flights& flights);
    ~Loads();

    void launch(const std::vector<Ticket*>& tickets, std::shared_ptr<Permit> permit);
    void stop_all();

    /// Whether the flight's load is the given one, or waits for it through any chain of loaders.
    [[nodiscard]] bool waits_for(const Flight& flight, LoadId load) const;
    /// The load's permit, if it is running on this origin.
    [[nodiscard]] std::shared_ptr<Permit> permit_of(LoadId load, OriginId origin) const;

private:
    struct Batch;
    /// Lets a loader that ends after the engine find nobody home.
    struct Doorway {
        std::mutex mutex;
        Scheduler* scheduler = nullptr;
    };

    void claim(Batch& batch, const std::shared_ptr<Flight>& flight);
    void on_claims_made(Batch& batch);
    void renew_leases(Batch& batch);
    void on_timeout(Batch& batch);
    void on_result(LoadId id, LoadResult result);
    void ask_again(const std::vector<std::shared_ptr<Flight>>& undecided, std::size_t batch_size);
    void end(Batch& batch);

    void conclude(Flight& flight, Loaded loaded);
    void store(Flight& flight, const Copy& copy);
    void deliver(Flight& flight, const Copy& copy, Arrival through, bool uncacheable = false);
    void keep_locally(Flight& flight, Copy copy);
    void fail(Flight& flight, Outcome outcome, const std::string& cause);
    void release(Flight& flight, Store::Conclusion::Kind kind);

    Context& context_;
    const Debts& debts_;
    Flights& flights_;
    std::map<LoadId, std::unique_ptr<Batch>> batches_;
    LoadId last_id_ = 0;
    bool stopped_ = false;
    std::shared_ptr<Doorway> doorway_ = std::make_shared<Doorway>();
    Lifetime lifetime_;
};

}  // namespace snowshed
