// What becomes of one key when its query has ended.
#include "core/flights/flights.hpp"
#include "core/flights/loads.hpp"

namespace snowshed {

using Kind = Store::Conclusion::Kind;

void Loads::conclude(Flight& flight, Loaded loaded) {
    using State = Loaded::State;
    if (loaded.state == State::undecided) return fail(flight, Outcome::failed, "the origin gave no clear answer");
    if (loaded.state == State::failed) return fail(flight, Outcome::failed, loaded.bytes);

    const auto& rule = *flight.rule;
    const auto& attempt = flight.load;
    const bool missing = loaded.state == State::missing || loaded.state == State::unshared_missing;
    const auto ttl = missing ? rule.options.missing_ttl : rule.draw_ttl(context_.random.fraction());
    const Copy copy{missing ? nullptr : std::make_shared<const std::string>(std::move(loaded.bytes)),
                    attempt.began,
                    {attempt.began + ttl, attempt.contact}};
    const auto hash = static_cast<std::uint32_t>(flight.hash);
    if (missing) {
        flights_.existing_.remove(hash);
    } else {
        flights_.existing_.add(hash);
    }

    // One push may be the old value's expiry. Two are a write, though the key may look as it did.
    const bool outdated = attempt.is_overtaken() || attempt.key_pushes > 1;
    if (loaded.state == State::unshared || loaded.state == State::unshared_missing) {
        release(flight, Kind::released);
        const auto first = flight.waiters.empty() ? 0 : flight.waiters.front().arrival;
        deliver(flight, copy, std::min(first, attempt.began_after), true);
    } else if (outdated || loaded.state == State::alias) {
        release(flight, Kind::released);
        // Redis is not asked, so another node may have deleted the key at any time since the load began.
        const auto unaware =
            std::max(attempt.began_after, flight.arrived_by(attempt.began + Trust::confirmation_lasts));
        deliver(flight, copy, attempt.key_pushes > 0 ? attempt.began_after : std::min(attempt.overtaken_after, unaware),
                true);
    } else if (flight.lease == 0 || !debts_.is_shared(flight.view())) {
        keep_locally(flight, copy);
    } else if (attempt.key_pushes == 0) {
        store(flight, copy);
    } else {
        // The one push may instead be a write whose value has run out, which Redis reports only once it is looked at.
        const auto on_looked = [this, kept = flight.shared_from_this(), copy](const Expected<Store::Found>& found) {
            const bool is_unsure = !found || found->time.value_or(for_ever) < Trust::confirmation_lasts;
            context_.store->sync(lifetime_.guard([this, kept, copy, is_unsure] {
                const bool is_unwritten = !is_unsure && kept->load.key_pushes == 1 && !kept->load.is_overtaken();
                if (is_unwritten && kept->lease != 0 && debts_.is_shared(kept->view())) {
                    return store(*kept, copy);
                }
                release(*kept, Kind::released);
                deliver(*kept, copy, kept->load.began_after, true);
            }));
        };
        context_.store->fetch(flight.view(), false, on_looked);
    }
}

void Loads::store(Flight& flight, const Copy& copy) {
    const auto& rule = *flight.rule;
    // The old value may run out while the new one travels, and that would cost a second load.
    constexpr Duration on_the_way = 20ms;
    const Store::Conclusion conclusion{
        .token = flight.lease,
        .kind = copy.bytes ? Kind::value : Kind::missing,
        .bytes = copy.bytes ? std::string_view(*copy.bytes) : std::string_view(),
        .lasts = to_millis(copy.validity.fresh_until - copy.born) + (copy.bytes ? rule.window : 0ms),
        .old_value_expired = flight.old_value_ends && context_.scheduler.now() + on_the_way >= *flight.old_value_ends &&
                             !context_.copies.trust().is_ended(flight.load.contact)};
    const auto on_stored = [this, kept = flight.shared_from_this(), copy, before = flight.load](Expected<bool> stored) {
        auto& ended = *kept;
        const auto& attempt = ended.load;
        if (!stored) return keep_locally(ended, copy);
        if (!*stored) return deliver(ended, copy, attempt.began_after, true);

        const bool echoed =
            copy.bytes ? attempt.key_pushes != before.key_pushes : attempt.companion_pushes != before.companion_pushes;
        const auto& its_rule = *ended.rule;
        const bool keeps = !attempt.is_overtaken() && !ended.passes_memory_by;
        if (keeps && !echoed) {
            context_.copies.keep(its_rule, ended.key, copy, context_.refresh_lead(its_rule, {}), Entry::awaits_echo);
        }
        deliver(ended, copy, attempt.overtaken_after);
        if (keeps && echoed) flights_.verify(its_rule, ended.key, copy.born);
    };
    context_.store->conclude(flight.view(), conclusion, on_stored);
}

void Loads::keep_locally(Flight& flight, Copy copy) {
    const auto& attempt = flight.load;
    const bool undisturbed = !attempt.is_overtaken() && attempt.key_pushes == 0 && attempt.companion_pushes <= 0 &&
                             !context_.copies.trust().is_ended(attempt.contact);
    copy.validity.is_local = context_.store != nullptr;
    if (undisturbed) context_.copies.keep(*flight.rule, flight.key, copy, context_.refresh_lead(*flight.rule, {}));
    deliver(flight, copy, undisturbed ? everyone : attempt.began_after, !undisturbed);
}

void Loads::deliver(Flight& flight, const Copy& copy, Arrival through, bool uncacheable) {
    const auto& rule = *flight.rule;
    // A load that outlasts the TTL is too old for a read that came after the TTL's end. A strict rule's read takes
    // nothing that Redis has not confirmed and that began over a second before it.
    auto serves_until = copy.bytes ? copy.validity.fresh_until + rule.options.stale_while_refresh : Time::max();
    if (rule.options.strict && copy.validity.is_local) {
        serves_until = std::min(serves_until, copy.born + Trust::confirmation_lasts);
    }
    through = std::min(through, flight.arrived_by(serves_until));
    auto answer = answer_from(copy, Outcome::fresh);
    answer.loaded = true;
    answer.uncacheable = uncacheable;
    flights_.answer(flight, through, answer);

    flight.phase = Flight::Phase::idle;
    flight.lease = 0;
    flight.refreshing = std::exchange(flight.refreshes_again, false);
    flight.failing = false;
    flight.stale.reset();
    flights_.advance(flight);
}

void Loads::fail(Flight& flight, Outcome outcome, const std::string& cause) {
    release(flight, Kind::failed);
    // After a timeout, the reads that were not told then have time left for another attempt.
    if (!flight.failing) flights_.give_up(flight, flight.load.overtaken_after, outcome, cause);
    flight.failing = true;
    flight.refreshing = false;
    flights_.await(flight, Flights::back_off);
}

void Loads::release(Flight& flight, Kind kind) {
    const auto token = std::exchange(flight.lease, 0);
    if (token == 0 || !debts_.is_shared(flight.view())) return;
    context_.store->conclude(flight.view(), {.token = token, .kind = kind, .lasts = Flights::back_off},
                             [](const Expected<bool>&) {});
}

}  // namespace snowshed
