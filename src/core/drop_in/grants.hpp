// Drop-in: a nil is permission to query the database, and this decides who gets one. docs/drop-in.md has the rules.
//
// Redis keeps the fleet's view in the key's companion: when the last nil went out, how many are unanswered, and
// whether a delete has come since. This node keeps who holds them, who waits, and enough to go on alone.
#pragma once

#include <deque>
#include <map>

#include "core/drop_in/vacancy.hpp"
#include "core/flights/flights.hpp"
#include "core/state/debts.hpp"

namespace snowshed {

class Grants {
public:
    /// What is known here about a write as it sets out.
    struct Fill {
        bool ends_grant = false;
        bool ends_early_nil = false;
        /// It may carry data from before a delete, so it is not kept unless the store vouches for it.
        bool is_tainted = false;
        Store::Doubt doubt = Store::Doubt::none;
        Millis nil_at{};
    };

    Grants(Context& context, const Debts& debts, Flights& flights);
    ~Grants();

    /// Ends in the value, in `missing` for a nil, or in an error.
    void ask(const Rule& rule, std::string key, std::shared_ptr<Request> request, Callback<Answer> done);
    /// Says whether this reader of a key that will soon expire gets the early nil.
    void ask_early(const Rule& rule, std::string key, std::shared_ptr<Request> request, Callback<bool> done);

    Fill begin_fill(KeyView key, const Client* client);
    void begin_delete(KeyView key);
    /// The store has confirmed the delete, and so knows which fills it spoils.
    void confirm_delete(KeyView key);
    /// The key was written, here or elsewhere.
    void on_changed(KeyView key);
    void on_companion_pushed(KeyView key);
    void on_client_left(Client& client);
    /// A connection's own flush is taken to come after the loads that it was granted.
    void forget_grants_of(Client& client);
    void on_cleared(KeyView prefix);
    void on_flushed();
    /// Redis may have lost the companions.
    void on_contact();

    void describe(KeyView key, Explanation& explanation);
    /// A few times a second.
    void forget_old();
    /// Nothing holds this replaced rule any more.
    void forget(const Rule& rule) { paces_.erase(order_of(rule)); }
    void close(const std::string& cause);

private:
    using Askers = std::list<Vacancy::Asker>;
    struct Pace {
        unsigned turns_out = 0;
        /// Vacancies that wait for a turn, and those that wait only for the rate.
        std::deque<std::shared_ptr<Vacancy>> for_turn;
        std::deque<std::shared_ptr<Vacancy>> for_rate;
    };
    /// Nils that are being asked for, with the rate that they have spent.
    struct Offer {
        Askers askers;
        std::shared_ptr<Turn> turn;
        Store::Nils nils;
        bool is_lease = true;
        /// Under which Redis was asked.
        ContactId contact = 0;
    };

    Vacancy* find(KeyView key);
    Vacancy& find_or_make(const Rule& rule, std::string key);
    void follow_reload(Vacancy& vacancy) const;
    void drop_if_idle(Vacancy& vacancy);
    [[nodiscard]] Duration overdue_after(const Rule& rule) const;
    [[nodiscard]] Duration lease_lasts(const Rule& rule) const;

    void plan_step(Vacancy& vacancy);
    void step(Vacancy& vacancy);
    /// For the store's answer. `if_late` runs instead when an asker can wait no longer.
    static void begin_wait(Vacancy& vacancy, Task if_late);
    static void limit_wait(Vacancy& vacancy, const Request& request);
    void look(Vacancy& vacancy);
    /// A key whose nils have gone unfilled for a whole lease becomes hollow: see `Vacancy::hollow_until`.
    void turn_hollow_if_due(Vacancy& vacancy, Time now) const;
    [[nodiscard]] bool is_stuck(const Vacancy& vacancy, const Client& client, Time now) const;
    [[nodiscard]] Offer offer_without_waiting(Vacancy& vacancy, Time now);
    [[nodiscard]] Offer offer_lease(Vacancy& vacancy, Time now);
    void park(Vacancy& vacancy, Time now);
    void make_offer(Vacancy& vacancy, Offer offer);
    void on_offer_answered(Vacancy& vacancy, Offer& offer, const Expected<Store::Found>& found);
    void hand_out(Vacancy& vacancy, Offer& offer, Millis recorded_at);
    void abandon(Grant& grant);
    static void answer(const Rule& rule, Askers& askers, const Answer& answer);

    // The budget, in grant_pacing.cpp.
    [[nodiscard]] bool take_rate(const Rule& rule, Time now);
    void settle_rate(const Rule& rule, std::size_t nils, bool spent);
    /// Whether others already wait for what a nil of this rule would take.
    [[nodiscard]] bool has_rivals(const Rule& rule) const;
    [[nodiscard]] bool has_free_turn(const Rule& rule);
    [[nodiscard]] std::shared_ptr<Turn> take_turn(const Rule& rule, Request& request);
    void block(Vacancy& vacancy, bool needs_turn);
    void plan_pump();
    void pump();

    Context& context_;
    const Debts& debts_;
    Flights& flights_;
    /// By priority, highest first, then by rule.
    using Order = std::pair<int, std::uint16_t>;
    static Order order_of(const Rule& rule) { return {-static_cast<int>(rule.options.priority), rule.index}; }
    std::map<Order, Pace> paces_;
    Pace& pace_of(const Rule& rule) { return paces_[order_of(rule)]; }
    KeyMap<std::shared_ptr<Vacancy>> vacancies_;
    std::list<Vacancy*> by_age_;
    std::size_t key_bytes_ = 0;
    std::size_t blocked_ = 0;
    bool pump_planned_ = false;
    bool pumping_ = false;
    Timer pump_timer_;
    Lifetime lifetime_;
};

}  // namespace snowshed
