#include "support/keyspace.hpp"

#include <algorithm>
#include <utility>

namespace snowshed::sim {
namespace {

constexpr Millis span_lasts = Store::mark_lasts / 2;
/// Small, so that sweeps take several pages.
constexpr std::size_t keys_a_page = 3;

}  // namespace

void Keyspace::begin(Millis now, Writes writes) {
    now_ = now;
    writes_ = writes;
}

std::vector<std::string> Keyspace::take_changes() {
    std::ranges::sort(changed_);
    changed_.erase(std::unique(changed_.begin(), changed_.end()), changed_.end());
    return std::exchange(changed_, {});
}

void Keyspace::write(bool takes_room) {
    if (writes_ == Writes::refused || (writes_ == Writes::out_of_memory && takes_room)) throw Refusal{};
    writes_ = Writes::accepted;
}

void Keyspace::note_change(const Key& key, bool of_companion) {
    changed_.push_back(of_companion ? "snowshed:{0}:" + key.name : key.name);
}

const Keyspace::Value* Keyspace::get(const Key& key) {
    const auto found = values_.find(key);
    if (found == values_.end()) return nullptr;
    if (now_ <= found->second.expires) return &found->second;
    note_change(key, false);
    values_.erase(found);
    return nullptr;
}

Keyspace::Companion* Keyspace::companion(const Key& key) {
    const auto found = companions_.find(key);
    if (found == companions_.end()) return nullptr;
    auto& held = found->second;
    if (now_ > held.expires && now_ <= held.mark) held = {State::deleted, held.mark};
    if (now_ <= held.expires) return &held;
    note_change(key, true);
    companions_.erase(found);
    return nullptr;
}

void Keyspace::set(const Key& key, Bytes bytes, Millis expires) {
    write(true);
    values_[key] = {std::move(bytes), expires};
    note_change(key, false);
}

void Keyspace::set_companion(const Key& key, Companion companion) {
    write(true);
    companions_[key] = std::move(companion);
    note_change(key, true);
}

Millis Keyspace::mark_of(const Key& key) {
    const auto* const found = companion(key);
    const auto mark = found == nullptr ? 0ms : found->state == State::deleted ? found->expires : found->mark;
    return mark > now_ ? mark : 0ms;
}

void Keyspace::clear_companion(const Key& key) {
    const auto mark = mark_of(key);
    erase_companion(key);
    if (mark > 0ms) set_companion(key, {State::deleted, mark});
}

bool Keyspace::erase(const Key& key) {
    write(false);
    if (get(key) == nullptr) return false;
    note_change(key, false);
    return values_.erase(key) > 0;
}

bool Keyspace::erase_companion(const Key& key) {
    write(false);
    if (companion(key) == nullptr) return false;
    note_change(key, true);
    return companions_.erase(key) > 0;
}

void Keyspace::flush() {
    write(false);
    values_.clear();
    companions_.clear();
}

void Keyspace::expire() {
    for (auto next = values_.begin(); next != values_.end();) get((next++)->first);
    for (auto next = companions_.begin(); next != companions_.end();) companion((next++)->first);
}

std::optional<Millis> Keyspace::ttl_of(const Value* value) const {
    if (value == nullptr || value->expires == Millis::max()) return std::nullopt;
    return value->expires - now_;
}

Store::Found Keyspace::read(const Key& key) {
    const auto* const value = get(key);
    if (value == nullptr) return {};
    if (!value->bytes) return {.state = State::wrong_type};
    return {State::value, value->bytes, ttl_of(value)};
}

Store::Found Keyspace::why_absent(const Key& key) {
    const auto* const found = companion(key);
    if (found == nullptr) return {};
    return {.state = found->state, .time = found->expires - now_};
}

Store::Found Keyspace::claim(const Key& key, const Store::Claim& claim) {
    auto found = read(key);
    if (found.state == State::wrong_type) return found;
    if (found.time && *found.time > claim.good_above && *found.time <= claim.good_up_to) return found;
    auto reason = why_absent(key);
    if (reason.state == State::leased || reason.state == State::failed) return reason;
    if (reason.state == State::missing && !found.bytes) return reason;
    set_companion(key, {State::leased, now_ + claim.lease, claim.token, found.bytes, now_, {}, mark_of(key)});
    return {.state = State::granted, .time = found.time};
}

Keyspace::Companion* Keyspace::own_lease(const Key& key, Store::Token token) {
    auto* const lease = companion(key);
    return lease != nullptr && lease->state == State::leased && lease->token == token ? lease : nullptr;
}

void Keyspace::renew(const Key& key, Store::Token token, Millis lease) {
    auto* const held = own_lease(key, token);
    if (held == nullptr) return;
    write(false);
    held->expires = now_ + lease;
    note_change(key, true);
}

bool Keyspace::conclude(const Key& key, const Store::Conclusion& conclusion) {
    using Kind = Store::Conclusion::Kind;
    const auto* const held = own_lease(key, conclusion.token);
    if (held == nullptr) return false;
    const auto lease = *held;
    clear_companion(key);
    if (conclusion.kind == Kind::failed) {
        set_companion(key, {.state = State::failed, .expires = now_ + conclusion.lasts, .mark = lease.mark});
    }
    if (conclusion.kind == Kind::failed || conclusion.kind == Kind::released) return true;

    const auto found = read(key);
    if (found.state == State::wrong_type) return false;
    const bool is_as_seen =
        found.bytes ? lease.seen && *lease.seen == *found.bytes : !lease.seen || conclusion.old_value_expired;
    if (!is_as_seen) return false;
    if (conclusion.kind == Kind::value) {
        set(key, std::make_shared<const std::string>(conclusion.bytes), lease.began + conclusion.lasts);
    } else {
        erase(key);
        set_companion(key, {.state = State::missing, .expires = lease.began + conclusion.lasts, .mark = lease.mark});
    }
    return true;
}

void Keyspace::retract_missing(const Key& key) {
    if (get(key) != nullptr && why_absent(key).state == State::missing) clear_companion(key);
}

Keyspace::Tally Keyspace::tally(const Key& key) {
    const auto span = now_ / span_lasts;
    const auto* const found = companion(key);
    auto tally = found != nullptr && found->tally ? *found->tally : Tally{.span = span};
    if (found != nullptr && !found->tally) tally.deleted = mark_of(key);
    if (tally.deleted && *tally.deleted <= now_) tally.deleted.reset();
    if (tally.span != span) {
        tally.old = tally.span == span - 1 ? tally.fresh : 0;
        tally.fresh = 0;
        tally.span = span;
    }
    if (tally.spoiled && (*tally.spoiled < span - 1 || tally.out() == 0)) tally.spoiled.reset();
    return tally;
}

void Keyspace::save(const Key& key, const Tally& tally) {
    if (tally.out() > 0 || tally.early || tally.kept > now_) {
        set_companion(key, {.state = tally.deleted ? State::deleted : State::absent,
                            .expires = now_ + Store::mark_lasts,
                            .tally = tally});
    } else if (tally.deleted) {
        set_companion(key, {State::deleted, *tally.deleted});
    } else if (companion(key) != nullptr) {
        erase_companion(key);
    }
}

Store::Found Keyspace::grant(const Key& key, const Store::Nils& nils) {
    auto counts = tally(key);
    auto found = read(key);
    if (found.state == State::wrong_type) return found;
    if (found.bytes) {
        if (!found.time || *found.time > nils.early_within.value_or(-1ms) || counts.early) return found;
        counts.early = true;
    } else if (counts.last && now_ - *counts.last < nils.spacing && nils.spacing != 0ms) {
        return {.state = State::leased, .time = std::max(0ms, now_ - *counts.last)};
    }
    counts.last = now_;
    counts.fresh += nils.count;
    counts.born = std::min(counts.born, now_);
    save(key, counts);
    return {.state = State::granted, .nil_at = now_};
}

void Keyspace::abandon(const Key& key, Millis ago) {
    auto counts = tally(key);
    if (!counts.last || now_ - *counts.last + 2ms < ago) return;
    counts.last.reset();
    save(key, counts);
}

Store::Changed Keyspace::change(const Key& key, const Store::Change& change) {
    auto counts = tally(key);
    const auto* const old = get(key);
    const auto old_ttl = old == nullptr ? 0ms : ttl_of(old).value_or(Millis::max());
    auto changed = change.value ? fill(key, change, counts) : Store::Changed{.took_effect = erase(key)};
    changed.old_ttl = old_ttl;
    if (change.value || change.is_quiet) return changed;

    counts.deleted = now_ + Store::mark_lasts;
    counts.early = false;
    counts.offered.reset();
    counts.suspects = counts.out();
    if (counts.suspects > 0) counts.spoiled = counts.fresh > 0 ? counts.span : counts.span - 1;
    save(key, counts);
    return changed;
}

Store::Changed Keyspace::fill(const Key& key, const Store::Change& change, Tally& tally) {
    const bool was_fill = tally.out() > 0;
    const bool has_nil = change.nil_at > 0ms;
    const bool is_uncounted = has_nil && change.nil_at < tally.born;
    const bool raced_delete = tally.deleted && (change.doubt == Store::Doubt::unrecorded ||
                                                (has_nil && change.nil_at < *tally.deleted - Store::mark_lasts));
    bool drops = is_uncounted || raced_delete || change.doubt == Store::Doubt::spoiled;
    if (was_fill && !has_nil) tally.kept = now_ + Store::mark_lasts;
    if (tally.spoiled && !drops) {
        tally.alike = tally.offered == change.value ? tally.alike + 1 : 1;
        tally.offered = change.value;
        drops = tally.alike <= tally.suspects;
    }
    const bool took = !change.only_if_absent || get(key) == nullptr || (change.ends_early_nil && tally.early);
    if (took && drops) {
        erase(key);
        if (!was_fill && !tally.deleted) tally.deleted = now_ + Store::mark_lasts;
    } else if (took) {
        const auto from = change.ttl_is_absolute ? 0ms : now_;
        set(key, std::make_shared<const std::string>(*change.value), change.ttl ? from + *change.ttl : Millis::max());
    }
    if (took) tally.early = false;
    if (was_fill && !is_uncounted) --(tally.fresh > 0 ? tally.fresh : tally.old);
    if (!is_uncounted) tally.last.reset();
    save(key, tally);
    return {.took_effect = took, .was_fill = was_fill, .was_dropped = took && drops};
}

void Keyspace::signal(const std::string& name) {
    write(false);
    changed_.emplace_back(name);
}

Store::Page Keyspace::scan(const Key& prefix, bool with_companion, const std::string& cursor) {
    // A companion whose own time is up may still hold a mark.
    if (with_companion) expire();
    const auto page_of = [&](const auto& keys) {
        Store::Page page;
        for (auto next = keys.lower_bound({prefix.db, std::max(prefix.name, cursor)}); next != keys.end(); ++next) {
            const auto& [key, value] = *next;
            if (key.db != prefix.db || !key.name.starts_with(prefix.name)) break;
            if (page.keys.size() == keys_a_page) {
                page.next = key.name;
                break;
            }
            if (now_ <= value.expires) page.keys.push_back(key.name);
        }
        return page;
    };
    return with_companion ? page_of(companions_) : page_of(values_);
}

}  // namespace snowshed::sim
