// The one way in for every change to a rule's key, from clients and from the library.
//
// The key is forgotten here both before Redis is told and before the writer is answered: the first stops the old
// value at once, the second catches what was read in between. Whatever is not a fill is logged before the answer,
// and what Redis does not confirm becomes a debt.
#pragma once

#include "base/joint.hpp"
#include "core/drop_in/grants.hpp"
#include "core/flights/flights.hpp"
#include "core/interface/write.hpp"
#include "core/state/debts.hpp"

namespace snowshed {

class Writes {
public:
    using Done = Callback<Expected<Written>>;

    Writes(Context& context, Debts& debts, Flights& flights, Grants& grants)
        : context_(context), debts_(debts), flights_(flights), grants_(grants) {}

    void write(Write write, Done done);
    /// After a command that went straight to Redis, and that Redis answered if `is_confirmed`.
    void settle(const std::vector<Touch>& touches, const SideEffects& side_effects, bool is_confirmed,
                const Client* client, Callback<Expected<void>> done);
    /// Deletes every rule's key under the prefix. This node's reads of them bypass Redis until that is done.
    void invalidate_prefix(const Key& prefix, Done done);
    /// This node's part of that, which a signal asks of every node.
    void forget_prefix(KeyView prefix);

private:
    struct Job {
        Write write;
        Done done;
        Grants::Fill fill;

        [[nodiscard]] KeyView key() const { return {write.rule->db, write.key}; }
    };

    bool forget(KeyView key);
    void shape_ttl(Write& write, bool is_fill);
    [[nodiscard]] bool is_present(KeyView key);
    void write_without_store(Job& job, Debts::Way way, bool had_value);
    void send(const std::shared_ptr<Job>& job, bool had_value);
    void on_sent(Job& job, const Store::Changed& changed);
    void owe(Job& job, const Written& written);
    [[nodiscard]] Expected<Written> as_queued(Written written) const;
    void reload(const Job& job);
    void empty(const SideEffects& side_effects, bool is_confirmed, const Joint& joint);

    Context& context_;
    Debts& debts_;
    Flights& flights_;
    Grants& grants_;
};

}  // namespace snowshed
