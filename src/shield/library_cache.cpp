#include "shield/library_cache.hpp"

#include <array>

#include "base/log.hpp"
#include "base/text.hpp"
#include "shield/user_loader.hpp"
#include "shield/waiting.hpp"
#include "shield/warm_up.hpp"

namespace snowshed {
namespace {

using detail::KeyParts;
using detail::RawResult;

RawResult failure(Outcome outcome, Error error) {
    return {outcome, std::make_shared<const Error>(std::move(error))};
}

/// Whether different parts could join into one key, as ("a:b", "c") and ("a", "b:c") do.
bool may_be_ambiguous(const KeyPattern& pattern, const std::vector<bool>& part_is_integer) {
    for (std::size_t next = 1; next < part_is_integer.size(); ++next) {
        const auto separator = pattern.literals()[next].front();
        if (!part_is_integer[next - 1] || is_digit(separator)) return true;
    }
    return false;
}

WriteResult write_result_of(const Expected<Written>& written) {
    using Status = WriteResult::Status;
    if (!written) return WriteResult(Status::failed, written.error());
    return WriteResult(written->is_queued ? Status::queued : Status::applied);
}

}  // namespace

LibraryCache::LibraryCache(Engine& engine, Scheduler& callbacks, const Rule& rule, const detail::RawTypes& types)
    : engine_(engine),
      callbacks_(callbacks),
      rule_(rule),
      decode_(types.decode),
      may_be_ambiguous_(may_be_ambiguous(rule.pattern, types.part_is_integer)),
      is_numbered_(rule.is_numbered()) {}

Expected<std::string> LibraryCache::spell(KeyParts key) const {
    auto name = rule_.pattern.spell(key);
    if (!name) return name;
    const Pin pin;
    if (const auto* const owner = engine_.rules().find(pin, {rule_.db, *name}); owner != &rule_) {
        return fail(Fault::input, "\"{}\" belongs to {}", printable(*name),
                    owner != nullptr ? "the earlier cache " + owner->pattern.text() : "Snowshed itself");
    }
    return name;
}

[[gnu::always_inline]] inline Hit LibraryCache::recall_whole(const Pin& pin, KeyParts key) {
    std::array<char, 256> small;
    char* text = small.data();
    const auto size = rule_.pattern.joined_size(key);
    if (size > small.size()) [[unlikely]] {
        if (size > KeyPattern::longest_key) return {};
        static thread_local std::string large;
        large.resize(size);
        text = large.data();
    }
    rule_.pattern.join(key, text);
    const std::string_view name(text, size);
    if (may_be_ambiguous_ && !rule_.pattern.reads_back(name, key)) return {};

    const auto hash = engine_.hasher().of_whole({rule_.db, name});
    engine_.index().prefetch_word(hash);
    const auto hit = engine_.recall(pin, name, hash, now_or_later());
    return hit && hit.entry->rule() == rule_.index ? hit : Hit();
}

[[gnu::always_inline]] inline RawResult LibraryCache::result_of(const Pin& pin, const Hit& hit) const {
    const auto& decoded = hit.entry->decoded();
    const auto* const value = decoded.value.load(std::memory_order_acquire);
    if (value == nullptr || value == decoded.begun()) [[unlikely]] {
        return hit.outcome == Outcome::missing ? RawResult() : decode_entry(hit);
    }
    __builtin_prefetch(value);
    if (auto* const mark = pin.mark(hit.entry)) [[likely]] {
        return {hit.outcome, value, decoded.owner, *mark};
    }
    return {hit.outcome, decoded.owner};
}

template <class Part>
[[gnu::always_inline]] inline RawResult LibraryCache::peek_part(Part part) {
    const Pin pin;
    if (const auto hit = engine_.recall(pin, rule_, part)) [[likely]] {
        return result_of(pin, hit);
    }
    return {not_in_memory, nullptr};
}

RawResult LibraryCache::peek(std::int64_t key) {
    return peek_part(key);
}

RawResult LibraryCache::peek(std::string_view key) {
    if (!is_numbered_) return peek_part(key);
    const auto number = parse_integer(key);
    return number ? peek(*number) : RawResult(not_in_memory, nullptr);
}

RawResult LibraryCache::peek(KeyParts key) {
    if (key.size() == 1) return peek(key.front());
    const Pin pin;
    const auto hit = recall_whole(pin, key);
    return hit ? result_of(pin, hit) : RawResult(not_in_memory, nullptr);
}

void LibraryCache::prefetch(std::span<const std::int64_t> keys) {
    const Pin pin;
    const auto hash_of = [this](std::int64_t key) { return engine_.hasher().of_part(rule_.index, key); };
    for (const auto key : keys) engine_.index().prefetch_word(hash_of(key));
    for (const auto key : keys) engine_.index().prefetch_typed_entry(hash_of(key));
}

RawResult LibraryCache::decode_entry(const Hit& hit) const {
    auto& decoded = hit.entry->decoded();
    // A reader that comes while another decodes makes a copy of its own rather than wait.
    const void* none = nullptr;
    const bool is_first = decoded.value.compare_exchange_strong(none, decoded.begun());
    auto result = decode(hit.outcome, hit.entry->value());
    if (is_first && has_value(result.outcome())) {
        decoded.owner = result.owner();
        decoded.value.store(result.object(), std::memory_order_release);
    } else if (is_first) {
        decoded.value.store(nullptr);
    }
    return result;
}

RawResult LibraryCache::decode(Outcome outcome, std::string_view bytes) const {
    try {
        return {outcome, decode_(bytes)};
    } catch (const std::exception& error) {
        return failure(Outcome::failed, {Fault::input, fmt::format("cannot decode the value: {}", error.what())});
    }
}

RawResult LibraryCache::result_of(std::string_view name, const Answer& answer) const {
    if (has_value(answer.outcome)) {
        // The reads that waited share the entry's decoded value, if memory holds the same bytes.
        const Pin pin;
        const auto* const entry = engine_.index().find(name, engine_.hash({rule_.db, name}));
        const bool is_held = entry != nullptr && entry->rule() == rule_.index && entry->has(Entry::typed) &&
                             entry->value() == *answer.bytes;
        return is_held ? result_of(pin, {entry, answer.outcome}) : decode(answer.outcome, *answer.bytes);
    }
    if (answer.outcome == Outcome::missing) return {};
    auto fault = answer.wrong_type ? Fault::input : Fault::origin;
    if (answer.outcome != Outcome::failed) fault = answer.outcome == Outcome::shed ? Fault::overload : Fault::timeout;
    return failure(answer.outcome, {fault, *answer.bytes});
}

std::vector<RawResult> LibraryCache::read(KeyParts parts, std::size_t keys) {
    const auto width = rule_.pattern.placeholders().size();
    std::vector<RawResult> results(keys);
    std::vector<Engine::Read> reads;
    std::vector<std::tuple<std::size_t, std::string, std::future<Answer>>> waits;
    for (std::size_t i = 0; i < keys; ++i) {
        auto name = spell(parts.subspan(i * width, width));
        if (!name) {
            results[i] = failure(Outcome::failed, name.error());
            continue;
        }
        auto [done, answer] = awaitable<Answer>();
        reads.push_back({&rule_, *name, std::move(done)});
        waits.emplace_back(i, std::move(*name), std::move(answer));
    }
    if (!reads.empty()) engine_.read_all(std::move(reads), UserLoader::current_load(engine_));
    for (auto& [position, name, answer] : waits) results[position] = result_of(name, answer.get());
    return results;
}

void LibraryCache::start(KeyParts key, std::function<void(RawResult)> done) {
    const auto call = [done = std::move(done)](RawResult result) {
        try {
            done(std::move(result));
        } catch (const std::exception& error) {
            log::error("a callback threw: {}", error.what());
        }
    };
    auto name = spell(key);
    if (!name) return callbacks_.post([call, error = name.error()] { call(failure(Outcome::failed, error)); });
    engine_.read(rule_, *name,
                 {&callbacks_, [this, call, name = *name](const Answer& answer) { call(result_of(name, answer)); }});
}

WriteResult LibraryCache::write(KeyParts key, std::optional<std::string> value) {
    auto name = spell(key);
    if (!name) return write_result_of(fail(name.error()));
    return write_result_of(*await<Expected<Written>>({}, [&](auto done) {
        engine_.write({.rule = &rule_, .key = std::move(*name), .value = std::move(value)}, std::move(done));
    }));
}

WriteResult LibraryCache::invalidate_prefix(std::optional<std::string_view> prefix) {
    return write_result_of(*await<Expected<Written>>({}, [&](auto done) {
        engine_.invalidate_prefix({rule_.db, std::string(prefix.value_or(rule_.pattern.prefix()))}, std::move(done));
    }));
}

WarmResult LibraryCache::warm(const std::function<void(const std::function<void(KeyParts)>&)>& each_key,
                              const std::function<void(std::size_t, std::size_t)>& on_progress) {
    const auto keys = [&](const std::stop_token&, const TakeKey& take) {
        Expected<void> listed;
        each_key([&](KeyParts key) {
            if (listed) listed = spell(key).map([&](const std::string& name) { take(name); });
        });
        return listed;
    };
    auto warmed = warm_up(engine_, {.rule = &rule_, .keys = keys}, {}, [&](const WarmProgress& progress) {
        if (on_progress && !progress.is_listing) on_progress(progress.warmed, progress.listed);
    });
    if (!warmed) return {.error = warmed.error()};
    return {warmed->warmed, warmed->failed, std::move(warmed->failed_keys)};
}

std::vector<std::pair<std::string_view, std::uint64_t>> LibraryCache::counters() const {
    std::vector<std::pair<std::string_view, std::uint64_t>> counts;
    counts.reserve(counter_table.size());
    for (const auto& info : counter_table) counts.emplace_back(info.name, rule_.counters.total(info.counter));
    return counts;
}

}  // namespace snowshed
