#pragma once

#include <atomic>
#include <limits>
#include <vector>

#include "core/memory/entry.hpp"

namespace snowshed {

/// How far each contact, and so each copy made under it, can be trusted. The engine's thread writes; any reads.
class Trust {
public:
    /// The longest that a node may go on serving what another has deleted.
    static constexpr Duration confirmation_lasts = 1s;

    void confirm(ContactId contact, Time through) { set(contact, through + confirmation_lasts); }
    /// With no Redis, memory is the truth.
    void confirm_for_ever(ContactId contact) { set(contact, Time::max()); }
    void lose(ContactId contact) { set(contact, lost); }
    void end(ContactId contact) { set(contact, ended); }

    [[nodiscard]] bool is_confirmed(ContactId contact, Time now) const { return now < until(contact); }
    /// Of a contact that is confirmed.
    [[nodiscard]] Time confirmed_through(ContactId contact) const { return until(contact) - confirmation_lasts; }
    [[nodiscard]] bool is_ended(ContactId contact) const { return until(contact) == ended; }

    /// What a copy may be served as, when a value may be this far past its TTL.
    [[nodiscard]] std::optional<Outcome> judge(const Rule& rule, const Validity& copy, Duration grace, Time now) const {
        const auto trusted_until = until(copy.contact);
        const bool heard = now < trusted_until;
        const bool confirmed = heard && !copy.is_local;
        // While the primary can be reached, a copy that it has not confirmed is checked, not served.
        if (!heard && trusted_until != lost) return std::nullopt;
        if (!confirmed && rule.options.strict) return std::nullopt;
        if (now < copy.fresh_until) return confirmed ? Outcome::fresh : Outcome::unconfirmed;
        if (now - copy.fresh_until < grace) return Outcome::stale;
        return std::nullopt;
    }

private:
    static constexpr Time ended{};
    static constexpr Time lost = Time::min();

    [[nodiscard]] Time until(ContactId contact) const {
        return Time(Duration(until_[contact].load(std::memory_order_acquire)));
    }
    void set(ContactId contact, Time time) {
        until_[contact].store(time.time_since_epoch().count(), std::memory_order_release);
    }

    using Times = std::vector<std::atomic<Duration::rep>>;
    Times until_ = Times(std::size_t{std::numeric_limits<ContactId>::max()} + 1);
};

}  // namespace snowshed
