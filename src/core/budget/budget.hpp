#pragma once

#include <map>
#include <memory>
#include <snowshed/options.hpp>
#include <string>

#include "base/scheduler.hpp"
#include "core/budget/breaker.hpp"
#include "core/budget/rate_limit.hpp"
#include "core/interface/report.hpp"

namespace snowshed {

class Budget;

/// The right to run one query. The destructor gives it back.
class Permit {
public:
    /// With a lender, the query runs in that permit's place while its loader waits, and spends only the rate.
    Permit(Budget& budget, bool is_background, std::shared_ptr<Permit> lender);
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit();

    /// The query goes out. A permit that is never used costs no rate.
    void use() { used_ = true; }
    [[nodiscard]] bool is_lent() const { return lent_; }

private:
    Budget& budget_;
    std::shared_ptr<Permit> lender_;
    bool is_background_;
    bool used_ = false;
    bool lent_ = false;
};

/// This node's share of what one origin may be asked.
class Budget {
public:
    using RuleIndex = std::uint16_t;

    Budget(Scheduler& scheduler, std::string name, const OriginOptions& options);

    void share_among(unsigned nodes);
    void configure(const OriginOptions& options, unsigned nodes);
    /// Until it is configured again. It still bounds the queries that are under way.
    void mark_removed() { is_removed_ = true; }
    [[nodiscard]] OriginReport report() const;
    /// Called whenever there may be room again.
    void on_room(Task task) { on_room_ = std::move(task); }
    void announce_room() const {
        if (on_room_) on_room_();
    }

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const OriginOptions& options() const { return options_; }
    [[nodiscard]] unsigned concurrency_share() const { return share_; }
    [[nodiscard]] RateLimit& rate() { return rate_; }
    /// The one that rules on this rule's queries: the origin's if that is open to all, or else the rule's own. So one
    /// rule whose query is broken does not take its origin from the others.
    [[nodiscard]] Breaker& breaker(RuleIndex rule) {
        return breaker_.is_open_to_all() ? breaker_ : rules_[rule].breaker;
    }

    /// When a permit can next be taken. Time::max() if that takes the end of a running query.
    /// Background work gets at most half of the concurrency and of the rate.
    [[nodiscard]] Time next_permit(RuleIndex rule, bool is_background, Time now);
    /// Whether a query behind this many others can be expected to end in time.
    [[nodiscard]] bool can_meet(RuleIndex rule, std::size_t queries_ahead, Duration time_left);

    void record_success(RuleIndex rule, std::uint64_t subject, Duration took);
    void record_failure(RuleIndex rule, std::uint64_t subject, Duration took, std::string_view cause);
    /// A reload has replaced the rule. Its breaker still guards its last queries, but is no longer reported.
    void retire(RuleIndex rule) { rules_[rule].is_retired = true; }
    /// Its index is free for another rule.
    void forget(RuleIndex rule);

private:
    friend class Permit;
    struct RuleHealth {
        Breaker breaker;
        Time closed_at;
        bool is_retired = false;
    };

    void learn(Duration took);
    [[nodiscard]] unsigned limit(RuleIndex rule);

    Scheduler& scheduler_;
    std::string name_;
    OriginOptions options_;
    bool is_removed_ = false;
    unsigned share_ = 1;
    unsigned running_ = 0;
    RateLimit rate_;
    RateLimit background_rate_;
    Breaker breaker_;
    std::map<RuleIndex, RuleHealth> rules_;
    Duration usual_time_{};
    Histogram query_time_;
    std::uint64_t failures_ = 0;
    std::string last_failure_;
    Task on_room_;
};

}  // namespace snowshed
