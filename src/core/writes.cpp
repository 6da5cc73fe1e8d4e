#include "core/writes.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "core/interface/signal.hpp"

namespace snowshed {

bool Writes::forget(KeyView key) {
    flights_.overtake(key);
    if (!context_.filters.empty()) context_.filters.note_change(key, context_.hasher(key));
    return context_.copies.forget(key);
}

void Writes::write(Write write, Done done) {
    const auto job = std::make_shared<Job>(Job{std::move(write), std::move(done)});
    const auto key = job->key();
    const auto& rule = *job->write.rule;
    const auto way = debts_.way_to(key);
    const auto link = context_.store != nullptr ? context_.store->reach(key.name).link : Link::down;
    const bool is_delete = !job->write.value;
    if (is_delete) {
        grants_.begin_delete(key);
    } else {
        job->fill = grants_.begin_fill(key, job->write.client.get());
        shape_ttl(job->write, job->fill.ends_grant);
    }

    if (job->write.only_if_absent && link != Link::up) {
        if (job->fill.ends_grant) grants_.on_changed(key);
        if (context_.store != nullptr) {
            return job->done(fail(Fault::redis, "Redis is {}, and only Redis can tell whether the key exists",
                                  link == Link::down ? "unreachable" : "refusing writes"));
        }
        if (is_present(key) && !job->fill.ends_early_nil) return job->done(Written{});
    }
    if (!job->fill.ends_grant) rule.counters.add(Counter::invalidations);
    // An NX that Redis turns down changes nothing, and must not cost the readers their copy.
    const bool had_value = job->write.only_if_absent && link == Link::up ? false : forget(key);
    // A Redis that is out of memory still deletes.
    if (link == Link::up || (link == Link::read_only && is_delete)) return send(job, had_value);
    write_without_store(*job, way, had_value);
}

void Writes::shape_ttl(Write& write, bool is_fill) {
    const auto& rule = *write.rule;
    const auto draw = context_.random.fraction();
    const auto start = write.ttl_is_absolute ? context_.scheduler.unix_time() : 0ms;
    // An NX that answers no nil is a lock more likely than not.
    const bool is_lock = rule.is_drop_in() && write.only_if_absent && !is_fill;
    if (write.ttl && !is_lock) write.ttl = start + rule.shape_ttl(*write.ttl - start, draw);
    if (!write.ttl && !rule.is_drop_in()) write.ttl = rule.draw_ttl(draw) + rule.window;
    auto& longest = context_.habits[rule.index].longest_ttl;
    longest = std::max(longest, write.ttl ? *write.ttl - start : for_ever);
}

bool Writes::is_present(KeyView key) {
    const auto* const entry = context_.copies.memory().find(key);
    return entry != nullptr && !entry->has(Entry::missing) && context_.scheduler.now() < entry->validity().fresh_until;
}

void Writes::write_without_store(Job& job, Debts::Way way, bool had_value) {
    const auto& write = job.write;
    const auto& rule = *write.rule;
    const auto now = context_.scheduler.now();
    if (write.value && job.fill.is_tainted) rule.counters.add(Counter::fills_dropped);
    if (write.value && !job.fill.is_tainted) {
        const auto start = write.ttl_is_absolute ? context_.scheduler.unix_time() : 0ms;
        const auto life = std::min(write.ttl ? *write.ttl - start : for_ever, for_ever) - rule.window;
        const Copy copy{std::make_shared<const std::string>(*write.value),
                        now,
                        {now + life, way.contact, context_.store != nullptr}};
        context_.copies.keep(rule, write.key, copy, context_.refresh_lead(rule, life));
    }
    if (write.value) grants_.on_changed(job.key());

    const Written written{.took_effect = write.value || had_value, .was_fill = job.fill.ends_grant};
    // Redis has just said that it lacks this key, so there is nothing there to delete.
    const bool fills_known_gap = way.access == Access::read_only && job.fill.ends_grant && !had_value;
    context_.store == nullptr || fills_known_gap ? job.done(written) : owe(job, written);
    reload(job);
}

void Writes::reload(const Job& job) {
    const auto& write = job.write;
    if (!write.value && context_.copies.is_worth_reloading(*write.rule, write.key))
        flights_.refresh(*write.rule, write.key);
}

void Writes::send(const std::shared_ptr<Job>& job, bool had_value) {
    const auto& write = job->write;
    debts_.pay_first(job->key());
    const Store::Change change{.value = write.value,
                               .ttl = write.ttl,
                               .ttl_is_absolute = write.ttl_is_absolute,
                               .only_if_absent = write.only_if_absent,
                               .ends_early_nil = job->fill.ends_early_nil,
                               .doubt = job->fill.doubt,
                               .nil_at = job->fill.nil_at};
    context_.store->change(job->key(), change, [this, job, had_value](const Expected<Store::Changed>& changed) {
        if (changed) return on_sent(*job, *changed);
        forget(job->key());
        if (job->write.value) grants_.on_changed(job->key());
        if (job->write.only_if_absent || changed.error().fault == Fault::input) return job->done(fail(changed.error()));
        owe(*job, {.took_effect = job->write.value || had_value, .was_fill = job->fill.ends_grant});
    });
}

void Writes::on_sent(Job& job, const Store::Changed& changed) {
    const auto& rule = *job.write.rule;
    const bool is_delete = !job.write.value;
    const Written written{.took_effect = changed.took_effect, .was_fill = changed.was_fill};
    if (is_delete || changed.took_effect) forget(job.key());
    if (changed.was_dropped) rule.counters.add(Counter::fills_dropped);
    if (is_delete) {
        grants_.confirm_delete(job.key());
        reload(job);
    } else {
        grants_.on_changed(job.key());
    }
    // Replaying fills would delete the hot set. One that replaces a value unbidden is a writer's, and is logged.
    const bool is_fill = changed.was_fill && (changed.old_ttl == 0ms || job.fill.ends_early_nil);
    if (!is_delete && (is_fill || !changed.took_effect)) return job.done(written);
    debts_.record(debts_.single(rule, job.write.key, false, changed.old_ttl),
                  [done = std::move(job.done), written](const Expected<void>& logged) mutable {
                      done(logged.map([&] { return written; }));
                  });
}

Expected<Written> Writes::as_queued(Written written) const {
    if (!context_.journal->is_durable()) {
        return fail(
            Fault::redis,
            "Redis has not confirmed the change, and without a state_dir it is repeated only while this process lives");
    }
    written.is_queued = true;
    return written;
}

void Writes::owe(Job& job, const Written& written) {
    const auto on_logged = [done = std::move(job.done), queued = as_queued(written)](
                               const Expected<void>& logged) mutable { done(logged ? queued : fail(logged.error())); };
    auto record = debts_.single(*job.write.rule, job.write.key, true, {});
    record.is_quiet = job.fill.ends_grant;
    debts_.record(std::move(record), on_logged);
}

void Writes::settle(const std::vector<Touch>& touches, const SideEffects& side_effects, bool is_confirmed,
                    const Client* client, Callback<Expected<void>> done) {
    const Joint joint(std::move(done));
    for (const auto& [rule, name, kind] : touches) {
        const KeyView key{rule->db, name};
        forget(key);
        if (kind == Touch::Kind::expiry) continue;
        Grants::Fill fill;
        if (kind == Touch::Kind::erase) {
            grants_.begin_delete(key);
            if (is_confirmed) grants_.confirm_delete(key);
        } else {
            fill = grants_.begin_fill(key, client);
            grants_.on_changed(key);
        }
        // Redis cannot know that this fill raced a flush, and has kept it.
        const bool is_spoiled = kind == Touch::Kind::fill && fill.doubt == Store::Doubt::spoiled;
        if (fill.ends_grant && kind == Touch::Kind::fill && is_confirmed && !is_spoiled) continue;
        rule->counters.add(is_spoiled ? Counter::fills_dropped : Counter::invalidations);
        debts_.record(debts_.single(*rule, name, !is_confirmed || is_spoiled, {}), joint.part());
    }
    if (side_effects.empties()) {
        empty(side_effects, is_confirmed, joint);
    } else if (side_effects.is_opaque) {
        context_.store->sync([part = joint.part()] { part(Expected<void>()); });
    }
    joint.close();
}

void Writes::empty(const SideEffects& side_effects, bool is_confirmed, const Joint& joint) {
    std::vector<Database> databases;
    for (const auto& rule : context_.rules.all()) {
        if (rule->observe || (!side_effects.emptied_all && std::ranges::count(side_effects.emptied, rule->db) == 0))
            continue;
        debts_.record(debts_.whole({rule->db, rule->pattern.prefix()}, !is_confirmed), joint.part());
        if (std::ranges::count(databases, rule->db) == 0) databases.push_back(rule->db);
    }
    for (const auto db : databases) {
        forget_prefix({db, ""});
        // Redis pushes nothing for a swap, and nothing that would spoil the fills under way on other nodes.
        context_.store->signal(Signal{.subject = {db, ""}}.name(), [this, part = joint.part()](const Expected<void>&) {
            context_.store->sync([part] { part(Expected<void>()); });
        });
    }
}

void Writes::forget_prefix(KeyView prefix) {
    flights_.overtake_prefix(prefix);
    context_.copies.forget_prefix(prefix);
    grants_.on_cleared(prefix);
    context_.filters.lose(prefix);
}

void Writes::invalidate_prefix(const Key& prefix, Done done) {
    const auto overlaps = [&](const auto& rule) { return !rule->observe && rule->overlaps(prefix.view()); };
    if (std::ranges::none_of(context_.rules.all(), overlaps) || prefix.name.size() > KeyPattern::longest_key) {
        return done(fail(Fault::input, "no rule has keys that begin with \"{}\"", printable(prefix.name)));
    }
    forget_prefix(prefix.view());
    if (context_.store == nullptr) return done(Written{.took_effect = true});
    debts_.clear(prefix, [done = std::move(done),
                          queued = as_queued({.took_effect = true})](const Expected<bool>& paid) mutable {
        done(!paid ? fail(paid.error()) : *paid ? Written{.took_effect = true} : queued);
    });
}

}  // namespace snowshed
