// Reads that memory can answer. The others are in readings.cpp.
#include "proxy/commands/reads.hpp"

#include <algorithm>
#include <array>

#include "proxy/commands/set_form.hpp"
#include "proxy/replies/bulk_writer.hpp"
#include "resp/plain_get.hpp"

namespace snowshed::proxy {
namespace {

/// A larger one is written as the client reads it.
constexpr std::size_t largest_reply_at_once = std::size_t{4} << 20U;

void write_hit(Conversation& conversation, BulkWriter& writer, const Hit& hit) {
    auto& replies = conversation.replies;
    if (hit.outcome == Outcome::missing) [[unlikely]] {
        replies.send(resp::nil(conversation.protocol));
    } else if (replies.is_direct()) [[likely]] {
        writer.write(hit.entry->value());
    } else {
        resp::write_bulk(replies.out(), hit.entry->value());
    }
}

}  // namespace

bool Reads::must_wait(std::uint64_t key_bits) {
    if (!conversation_.replies.has(effect::engine_write)) conversation_.keys_being_written = 0;
    const bool is_being_written = (conversation_.keys_being_written & key_bits) != 0;
    return conversation_.must_wait(effect::sent_rule_write | (is_being_written ? effect::engine_write : 0));
}

std::size_t Reads::take_gets(std::string_view input, bool may_forward) {
    constexpr std::size_t most_at_once = 32;
    std::array<resp::PlainGet, most_at_once> gets;
    std::array<std::uint64_t, most_at_once> hashes;
    auto& engine = conversation_.desk.engine;
    auto& replies = conversation_.replies;
    gets[0] = resp::read_plain_get(input);
    if (gets[0].size == 0) return 0;

    const Pin pin;
    std::size_t count = 0;
    for (auto rest = input; gets[count].size != 0;) {
        hashes[count] = engine.hash({conversation_.db, gets[count].key});
        engine.index().prefetch_word(hashes[count]);
        rest.remove_prefix(gets[count].size);
        if (++count == most_at_once) break;
        gets[count] = resp::read_plain_get(rest);
    }
    const auto late = now_or_later();
    for (std::size_t i = 0; i < count; ++i) engine.index().prefetch_entry(hashes[i]);

    BulkWriter writer(replies.stream(), count);
    std::vector<Engine::Read> reads;
    std::optional<Time> began;
    const auto now = [&] { return began ? *began : *(began = conversation_.desk.loop.now()); };
    std::size_t taken = 0;
    bool is_full = false;
    for (std::size_t i = 0; i < count && !is_full; taken += gets[i++].size) {
        const auto key = gets[i].key;
        const bool is_behind = !replies.empty();
        if (is_behind && replies.has(effect::all & ~effect::on_shared)) {
            conversation_.note_queued(hashes[i], now());
            if (must_wait(bit_of(hashes[i]))) break;
        }
        const auto hit = engine.recall(pin, key, hashes[i], late, !is_behind);
        if (hit && !hit.starts_refresh) [[likely]] {
            write_hit(conversation_, writer, hit);
            if (hit.entry->value().size() <= 65536) continue;
            writer.send();
            is_full = replies.is_full();
            continue;
        }
        writer.send();
        const auto* const rule = engine.rules().find(pin, {conversation_.db, key});
        if (rule != nullptr ? rule->observe : !may_forward) break;
        if (rule == nullptr) {
            forwarder_.forward_get(key, input.substr(taken, gets[i].size));
            is_full = replies.is_full();
        } else if (hit) {
            get_one(*rule, key, hashes[i], hit);
        } else {
            reads.reserve(count);
            reads.push_back(look_for(*rule, key, hashes[i], now()));
        }
    }
    if (!reads.empty()) engine.read_all(std::move(reads));
    return taken;
}

Step Reads::get(const Call& call) {
    const Pin pin;
    const auto* const rule = call.args.size() == 2 ? conversation_.rule_of(pin, call.args[1]) : nullptr;
    if (rule == nullptr) return Step::not_mine;
    auto& engine = conversation_.desk.engine;
    const auto key = call.args[1];
    const auto hash = engine.hash({rule->db, key});
    if (must_wait(bit_of(hash))) return Step::wait;
    const auto hit = engine.recall(pin, key, hash, now_or_later(), takes_early_nil());
    if (hit && !hit.starts_refresh) {
        BulkWriter writer(conversation_.replies.stream(), 1);
        if (conversation_.replies.are_wanted()) write_hit(conversation_, writer, hit);
    } else {
        get_one(*rule, key, hash, hit);
    }
    return Step::taken;
}

Step Reads::get_and_expire(const Call& call) {
    if (call.args.size() == 2) return get(call);
    const auto form = SetForm::parse(call.command, call.args);
    const auto rule = form ? conversation_.rule_of(call.args[1]) : nullptr;
    // A time that has passed makes it a delete.
    if (rule == nullptr || (form->ttl_is_absolute && *form->ttl <= conversation_.desk.loop.unix_time()))
        return Step::not_mine;
    // A loaded value's age is read from its TTL, so renewing that at every read would keep it fresh for ever.
    if (!rule->is_drop_in()) return get({call.command, call.args.first(2), call.encoded});
    const auto hash = conversation_.desk.engine.hash({rule->db, call.args[1]});
    if (must_wait(bit_of(hash)) || conversation_.must_wait(effect::sent_rule_read)) return Step::wait;
    get_one(*rule, call.args[1], hash, {}, std::string(call.encoded));
    return Step::taken;
}

Step Reads::get_many(const Call& call) {
    if (call.args.size() < 2) return Step::not_mine;
    auto& engine = conversation_.desk.engine;
    const auto keys = call.args.subspan(1);
    static thread_local std::vector<std::uint64_t> hashes;
    static thread_local std::vector<Hit> hits;
    hashes.clear();
    hits.clear();

    const Pin pin;
    std::uint64_t key_bits = 0;
    for (const auto key : keys) {
        key_bits |= bit_of(hashes.emplace_back(engine.hash({conversation_.db, key})));
        engine.index().prefetch_word(hashes.back());
    }
    const auto is_ours = [&](std::string_view key) { return conversation_.rule_of(pin, key) != nullptr; };
    if (std::ranges::none_of(keys, is_ours)) return Step::not_mine;
    if (must_wait(key_bits)) return Step::wait;
    const bool has_others = conversation_.replies.has(effect::on_pinned) && !std::ranges::all_of(keys, is_ours);
    if (has_others && conversation_.must_wait(effect::on_pinned)) return Step::wait;

    constexpr std::size_t look_ahead = 8;
    const auto late = now_or_later();
    bool all_hit = true;
    std::size_t bytes = 0;
    for (std::size_t i = 0; i < keys.size(); ++i) {
        if (i + look_ahead < keys.size()) engine.index().prefetch_entry(hashes[i + look_ahead]);
        const auto& hit = hits.emplace_back(engine.recall(pin, keys[i], hashes[i], late, takes_early_nil()));
        all_hit = all_hit && hit && !hit.starts_refresh;
        if (hit) bytes += hit.entry->value().size();
    }
    if (!all_hit || bytes > largest_reply_at_once) {
        get_several(pin, keys, hits, key_bits);
        return Step::taken;
    }
    resp::write_array(conversation_.replies.out(), keys.size());
    BulkWriter writer(conversation_.replies.stream(), keys.size());
    for (const auto& hit : hits) write_hit(conversation_, writer, hit);
    return Step::taken;
}

}  // namespace snowshed::proxy
