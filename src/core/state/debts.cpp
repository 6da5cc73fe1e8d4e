#include "core/state/debts.hpp"

#include <algorithm>

#include "base/joint.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace snowshed {
namespace {

/// Past this, the owed keys of the rule that has most give way to one debt for the whole rule.
constexpr std::size_t most_owed_bytes = std::size_t{64} << 20U;
/// Beside its key.
constexpr std::size_t bytes_of_a_debt = 250;
constexpr std::size_t most_at_once = 1000;
/// A replay is usually over in milliseconds. Reads wait this long for it before they go round Redis.
constexpr Duration wait_for_replay = 200ms;
constexpr std::string_view history_note = "history:";

std::size_t cost_of_owing(const Journal::Record& record) {
    return bytes_of_a_debt + record.key.name.size();
}

/// A delete that only the log knows of leaves a mark, which is the safe side.
Journal::Record aloud(Journal::Record record) {
    record.is_quiet = false;
    return record;
}

void ignore(const Expected<void>& /*result*/) {}

}  // namespace

// Keys are hashed as text: the log's are here before the library names its rules, which changes the engine's hashes.
Debts::Debts(Context& context)
    : context_(context), sweeps_(context), keys_(0, KeyHash{context.hasher.seed}), retry_(context.scheduler) {}

void Debts::restore(const Journal::Opening& opening) {
    context_.copies.trust().lose(unmet_);
    for (const auto& [name, value] : opening.notes) {
        if (name.starts_with(history_note)) histories_[name.substr(history_note.size())] = value;
        if (name == Journal::node_note) sweeps_.name_node(value);
    }
    for (const auto& record : opening.owed) {
        owe(aloud(record));
        if (record.is_prefix) from_log_.insert(record.key);
    }
    if (!opening.owed.empty()) log::info("the log holds {} deletes that Redis has yet to confirm", opening.owed.size());
}

Debts::Way Debts::way_to(KeyView key) const {
    if (context_.store == nullptr) return {Access::local, memory_only};
    const auto [link, contact] = context_.store->reach(key.name);
    if (link == Link::down) return {Access::local, contact != 0 ? contact : unmet_};
    if (any()) {
        const auto replay = replays_.find(contact);
        if (replay != replays_.end() && context_.scheduler.now() - replay->second.began < wait_for_replay) {
            return {Access::settling, contact};
        }
        if (covers(key)) return {Access::local, contact};
    }
    // Until a contact is made, its primary's history is unknown, and so is what it may have lost.
    if (context_.copies.trust().is_ended(contact)) return {Access::settling, contact};
    return {link == Link::up ? Access::shared : Access::read_only, contact};
}

bool Debts::has_lasted(KeyView key, ContactId contact) const {
    const auto [link, present] = context_.store->reach(key.name);
    return link != Link::down && present == contact && !context_.copies.trust().is_ended(contact);
}

bool Debts::covers(KeyView key) const {
    const auto has_key = [&](const auto& each) { return key.starts_with(each.first.view()); };
    return any() && (keys_.contains(key) || std::ranges::any_of(prefixes_, has_key) ||
                     replays_.contains(context_.store->reach(key.name).contact));
}

Journal::Record Debts::whole(const Key& prefix, bool owed) const {
    Journal::Record record{.key = prefix, .is_prefix = true, .owed = owed};
    record.prefix_size = static_cast<std::uint16_t>(prefix.name.size());
    for (const auto& rule : context_.rules.all()) {
        if (rule->overlaps(prefix.view()))
            record.keep_until = std::max(record.keep_until, single(*rule, {}, owed, {}).keep_until);
    }
    return record;
}

Journal::Record Debts::single(const Rule& rule, std::string key, bool owed, Millis old_ttl) const {
    // A drop-in key's TTL is the application's: go by the longest seen, within bounds.
    const auto life = rule.is_drop_in() ? std::clamp<Millis>(std::max(old_ttl, context_.habits[rule.index].longest_ttl),
                                                             std::chrono::days(1), std::chrono::days(30))
                                        : std::max(rule.options.ttl.longest + rule.window, rule.options.missing_ttl);
    return {.key = {rule.db, std::move(key)},
            .owed = owed,
            .keep_until = context_.scheduler.unix_time() + life,
            .prefix_size = static_cast<std::uint16_t>(rule.pattern.prefix().size())};
}

void Debts::record(Journal::Record record, Journal::Done done) {
    if (record.owed) {
        const auto debt = owe(record);
        record.is_quiet = debt->record.is_quiet;
        if (context_.store->reach(record.key.name).link != Link::down) pay(debt, ignore);
    } else {
        // The log keeps one record a key, and must not forget a debt that a later write was made over.
        record.owed = record.is_prefix ? prefixes_.contains(record.key) : keys_.contains(record.key.view());
        // Nor may the receipt of a sweep that began before a flush stand for the flush.
        if (record.is_prefix && record.owed) owe(record);
    }
    context_.journal->put(std::move(record), std::move(done));
}

void Debts::clear(const Key& prefix, const std::function<void(Expected<bool>)>& done) {
    const auto logged = whole(prefix, true);
    const auto paid = std::make_shared<bool>(false);
    const Joint joint([paid, done](const Expected<void>& result) { done(result.map([&] { return *paid; })); });
    const auto debt = owe(logged);
    debt->next_in_line.emplace_back([paid, part = joint.part()](const Expected<void>& swept) {
        *paid = swept.has_value();
        part(Expected<void>());
    });
    context_.journal->put(logged, joint.part());
    pay(debt, ignore);
    joint.close();
}

std::shared_ptr<Debts::Debt> Debts::owe(const Journal::Record& record) {
    if (!record.is_prefix && !keys_.contains(record.key.view())) {
        if (owed_bytes_ >= most_owed_bytes) collapse_largest();
        owed_bytes_ += cost_of_owing(record);
    }
    auto debt = std::make_shared<Debt>(Debt{.record = record});
    const auto& kept = record.is_prefix ? prefixes_.try_emplace(record.key, debt).first->second
                                        : keys_.try_emplace(debt->record.key.view(), debt).first->second;
    kept->renewed = kept->paying;
    kept->record.receipt = 0;
    kept->record.is_quiet = kept->record.is_quiet && record.is_quiet;
    kept->record.owed = kept->record.owed || record.owed;
    kept->record.keep_until = std::max(kept->record.keep_until, record.keep_until);
    publish();
    return kept;
}

void Debts::collapse_largest() {
    KeyMap<std::size_t> bytes_by_rule(0, keys_.hash_function());
    for (const auto& [key, debt] : keys_)
        bytes_by_rule[{key.db, key.name.substr(0, debt->record.prefix_size)}] += cost_of_owing(debt->record);
    const auto largest =
        std::max_element(bytes_by_rule.begin(), bytes_by_rule.end(), [](const auto& one, const auto& other) {
            return one.second < other.second;
        })->first;
    Journal::Record prefix{.key = {largest.db, std::string(largest.name)}, .is_prefix = true};
    prefix.prefix_size = static_cast<std::uint16_t>(largest.name.size());
    if (!prefixes_.contains(prefix.key)) {
        log::warning("too many deletes wait for Redis; every key under \"{}\" will be deleted", prefix.key.name);
    }
    boost::unordered::erase_if(keys_, [&](const auto& each) {
        const auto& record = each.second->record;
        if (!record.key.view().starts_with(prefix.key.view())) return false;
        prefix.owed = prefix.owed || record.owed;
        prefix.keep_until = std::max(prefix.keep_until, record.keep_until);
        owed_bytes_ -= cost_of_owing(record);
        return true;
    });
    owe(prefix);
}

void Debts::pay_first(KeyView key) {
    const auto debt = keys_.find(key);
    if (debt != keys_.end()) pay(std::shared_ptr(debt->second), ignore);
}

void Debts::pay() {
    std::vector<std::shared_ptr<Debt>> payable;
    for (const auto& [key, debt] : keys_) {
        if (paying_ + payable.size() >= most_at_once) break;
        const auto [link, contact] = context_.store->reach(key.name);
        if (!debt->paying && link != Link::down && !replays_.contains(contact)) payable.push_back(debt);
    }
    for (const auto& [key, debt] : prefixes_) payable.push_back(debt);
    const Joint joint([this, before = keys_.size()](const Expected<void>&) {
        if (keys_.size() < before) pay();
    });
    for (const auto& debt : payable) pay(debt, joint.part());
    joint.close();
    publish();
}

// Which keys a prefix stands for is for its rule to say. The library may not have named that yet, or a reload may have
// removed it.
bool Debts::has_rule(const Key& prefix) const {
    return std::ranges::any_of(context_.rules.all(), [&](const auto& rule) { return rule->overlaps(prefix.view()); });
}

void Debts::set_aside(const std::shared_ptr<Debt>& debt) {
    if (context_.scheduler.unix_time() > debt->record.keep_until) prefixes_.erase(debt->record.key);
    for (const auto& tell : std::exchange(debt->next_in_line, {}))
        tell(fail(Fault::input, "no rule has keys that begin with \"{}\"", printable(debt->record.key.name)));
}

void Debts::on_rule_added(const Rule& rule) {
    for (const auto& prefix : from_log_) {
        const auto debt = prefixes_.find(prefix);
        const bool is_yet_to_begin = debt != prefixes_.end() && !debt->second->paying;
        if (is_yet_to_begin || rule.observe || !rule.overlaps(prefix.view())) continue;
        record(whole({prefix.db, std::max(prefix.name, rule.pattern.prefix())}, true), ignore);
    }
}

void Debts::pay(const std::shared_ptr<Debt>& debt, const Journal::Done& done) {
    const auto& key = debt->record.key;
    if (debt->paying) return done({});
    if (debt->record.is_prefix) {
        if (!has_rule(key)) {
            set_aside(debt);
            return done({});
        }
        // A sweep that began just before its contact would earn no receipt.
        const auto [link, contact] = context_.store->reach(key.name);
        if (link != Link::down && context_.copies.trust().is_ended(contact)) return done({});
    }
    debt->paying = true;
    ++paying_;
    debt->in_line = std::exchange(debt->next_in_line, {});
    const auto ended = [this, debt, done](const auto& paid) {
        settle(debt, paid.has_value());
        for (const auto& tell : std::exchange(debt->in_line, {})) tell(paid ? Expected<void>() : fail(paid.error()));
        done({});
    };
    if (!debt->record.is_prefix) return context_.store->change(key.view(), {.is_quiet = debt->record.is_quiet}, ended);
    sweeps_.run(debt->record, [this, debt, ended](const Expected<Sweeps::Receipt>& receipt) {
        if (!has_rule(debt->record.key)) debt->renewed = true;
        if (receipt && !debt->renewed) debt->record.receipt = *receipt;
        ended(receipt);
    });
}

void Debts::settle(const std::shared_ptr<Debt>& debt, bool paid) {
    --paying_;
    debt->paying = false;
    if (std::exchange(debt->renewed, false) || !paid) return publish();
    auto& record = debt->record;
    if (record.is_prefix) {
        prefixes_.erase(record.key);
    } else if (const auto found = keys_.find(record.key.view()); found != keys_.end() && found->second == debt) {
        keys_.erase(found);
        owed_bytes_ -= cost_of_owing(record);
    } else {
        return;
    }
    if (std::exchange(record.owed, false) || record.receipt != 0) context_.journal->put(record, ignore);
    publish();
}

void Debts::on_contact(const NewContact& contact) {
    context_.copies.trust().end(unmet_);
    if (unmet_ < std::numeric_limits<ContactId>::max()) context_.copies.trust().lose(++unmet_);
    sweeps_.on_contact(contact);
    if (knows_history(contact)) return pay();
    replays_[contact.id] = {contact, context_.scheduler.now()};
    publish();
    replay(contact.id, {});
}

void Debts::on_contact_over(ContactId contact) {
    replays_.erase(contact);
    publish();
}

void Debts::replay(ContactId contact, const Journal::Cursor& cursor) {
    context_.journal->scan(cursor, lifetime_.guard([this, contact](Expected<Journal::Page> page) {
        if (!replays_.contains(contact)) return;
        if (!page) {
            log::error("{}; every rule's keys will be deleted instead", page.error().message);
            for (const auto& rule : context_.rules.all()) owe(whole({rule->db, rule->pattern.prefix()}, true));
            return finish_replay(contact);
        }
        const Joint joint([this, contact, next = page->next](const Expected<void>&) {
            next.empty() ? finish_replay(contact) : replay(contact, next);
        });
        const auto made = replays_.at(contact).contact;
        for (const auto& record : page->records) {
            if (record.is_prefix) {
                replay_prefix(made, record, joint.part());
            } else if (context_.store->reach(record.key.name).contact == contact) {
                pay(owe(keys_.contains(record.key.view()) ? record : aloud(record)), joint.part());
            }
        }
        joint.close();
    }));
}

void Debts::replay_prefix(const NewContact& contact, const Journal::Record& record, const Journal::Done& done) {
    sweeps_.check(record, contact, [=, this](bool is_swept) {
        if (!is_swept) {
            owe(record);
            from_log_.insert(record.key);
        }
        done({});
    });
}

void Debts::finish_replay(ContactId contact) {
    const auto replay = replays_.extract(contact);
    if (replay.empty()) return;
    // What the replay could not delete must be owed in the log before the log calls this history settled.
    const auto log_as_owed = [&](Debt& debt) {
        if (!std::exchange(debt.record.owed, true)) context_.journal->put(debt.record, ignore);
    };
    for (const auto& [key, debt] : keys_) log_as_owed(*debt);
    for (const auto& [key, debt] : prefixes_) log_as_owed(*debt);
    const auto& made = replay.mapped().contact;
    histories_[made.shard] = made.history;
    context_.journal->note(std::string(history_note) + made.shard, made.history);
    pay();
}

void Debts::publish() {
    const bool owes = !keys_.empty() || !prefixes_.empty();
    any_.store(owes || !replays_.empty());
    if (owes) retry_.by(context_.scheduler.now() + 100ms, [this] { pay(); });
}

}  // namespace snowshed
