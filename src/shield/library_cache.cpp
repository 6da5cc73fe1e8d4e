#include "shield/library_cache.hpp"

#include <algorithm>
#include <array>
#include <future>

#include "base/log.hpp"
#include "base/text.hpp"
#include "shield/user_loader.hpp"

namespace snowshed {
namespace {

using detail::KeyParts;
using detail::RawResult;

RawResult failure(Outcome outcome, Error error) {
    return {outcome, std::make_shared<const Error>(std::move(error))};
}

/// A callback for the engine, and the future to wait on.
template <class T>
std::pair<Callback<T>, std::future<T>> awaitable() {
    const auto promise = std::make_shared<std::promise<T>>();
    return {Callback<T>{.call = [promise](T result) { promise->set_value(std::move(result)); }}, promise->get_future()};
}

std::size_t joined_size(const KeyPattern& pattern, KeyParts key) {
    std::size_t size = pattern.prefix().size();
    for (std::size_t i = 0; i < key.size(); ++i) size += key[i].size() + pattern.literals()[i + 1].size();
    return size;
}

void join(const KeyPattern& pattern, KeyParts key, char* out) {
    out = std::ranges::copy(pattern.prefix(), out).out;
    for (std::size_t i = 0; i < key.size(); ++i) {
        out = std::ranges::copy(key[i], out).out;
        if (const auto& literal = pattern.literals()[i + 1]; !literal.empty())
            out = std::ranges::copy(literal, out).out;
    }
}

}  // namespace

LibraryCache::LibraryCache(Engine& engine, Scheduler& callbacks, const Rule& rule, Decode decode)
    : engine_(engine),
      callbacks_(callbacks),
      rule_(rule),
      decode_(decode),
      may_be_ambiguous_(rule.pattern.placeholders().size() > 1) {}

bool LibraryCache::reads_back(std::string_view name, KeyParts key) const {
    std::array<std::string_view, KeyPattern::most_placeholders> parts;
    return rule_.pattern.match(name, parts) && std::equal(key.begin(), key.end(), parts.begin());
}

Expected<std::string> LibraryCache::spell(KeyParts key) const {
    std::string name(joined_size(rule_.pattern, key), '\0');
    join(rule_.pattern, key, name.data());
    if (name.size() > KeyPattern::longest_key) {
        return fail(Fault::input, "a key may have at most {} bytes", KeyPattern::longest_key);
    }
    if (!reads_back(name, key)) {
        return fail(Fault::input, "\"{}\" does not read back as its parts by {}: one is empty, or holds the separator",
                    printable(name), rule_.pattern.text());
    }
    if (const auto* const owner = engine_.rules().find({rule_.db, name}); owner != &rule_) {
        return fail(Fault::input, "\"{}\" belongs to {}", printable(name),
                    owner != nullptr ? "the earlier cache " + owner->pattern.text() : "Snowshed itself");
    }
    return name;
}

bool LibraryCache::peek(KeyParts key, RawResult& result) {
    std::array<char, 256> small;
    char* text = small.data();
    const auto size = joined_size(rule_.pattern, key);
    if (size > small.size()) [[unlikely]] {
        if (size > KeyPattern::longest_key) return false;
        static thread_local std::string large;
        large.resize(size);
        text = large.data();
    }
    join(rule_.pattern, key, text);
    const std::string_view name(text, size);
    if (may_be_ambiguous_ && !reads_back(name, key)) return false;

    const auto hash = engine_.hash({rule_.db, name});
    const Pin pin;
    engine_.index().prefetch_word(hash);
    const auto hit = engine_.recall(pin, name, hash, now_or_later());
    if (!hit || hit.entry->rule() != rule_.index) return false;
    result = result_of(pin, hit);
    return true;
}

inline RawResult LibraryCache::result_of(const Pin& pin, const Hit& hit) const {
    if (hit.outcome == Outcome::missing) return {};
    const auto& decoded = hit.entry->decoded();
    if (!decoded.ready.load(std::memory_order_acquire)) [[unlikely]] {
        return decode_entry(hit);
    }
    if (auto* const mark = pin.mark(hit.entry)) return {hit.outcome, decoded.owner, *mark};
    return {hit.outcome, decoded.owner};
}

RawResult LibraryCache::decode_entry(const Hit& hit) const {
    auto& decoded = hit.entry->decoded();
    // A reader that comes while another decodes makes a copy of its own rather than wait.
    const bool is_first = !decoded.begun.exchange(true);
    auto result = decode(hit.outcome, hit.entry->value());
    if (is_first && has_value(result.outcome())) {
        decoded.owner = result.owner();
        decoded.ready.store(true, std::memory_order_release);
    } else if (is_first) {
        decoded.begun.store(false);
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

RawResult LibraryCache::result_of(const Answer& answer) const {
    if (has_value(answer.outcome)) return decode(answer.outcome, *answer.bytes);
    if (answer.outcome == Outcome::missing) return {};
    auto fault = answer.wrong_type ? Fault::input : Fault::origin;
    if (answer.outcome != Outcome::failed) fault = answer.outcome == Outcome::shed ? Fault::overload : Fault::timeout;
    return failure(answer.outcome, {fault, *answer.bytes});
}

RawResult LibraryCache::get(KeyParts key) {
    RawResult result;
    if (!peek(key, result)) [[unlikely]] {
        result = std::move(get_many(key, 1).front());
    }
    return result;
}

std::vector<RawResult> LibraryCache::get_many(KeyParts parts, std::size_t keys) {
    const auto width = rule_.pattern.placeholders().size();
    std::vector<RawResult> results(keys);
    std::vector<Engine::Read> reads;
    std::vector<std::pair<std::size_t, std::future<Answer>>> waits;
    for (std::size_t i = 0; i < keys; ++i) {
        const auto key = parts.subspan(i * width, width);
        if (peek(key, results[i])) continue;
        auto name = spell(key);
        if (!name) {
            results[i] = failure(Outcome::failed, name.error());
            continue;
        }
        auto [done, answer] = awaitable<Answer>();
        reads.push_back({&rule_, std::move(*name), std::move(done)});
        waits.emplace_back(i, std::move(answer));
    }
    if (!reads.empty()) engine_.read_all(std::move(reads), UserLoader::current_load(engine_));
    for (auto& [position, answer] : waits) results[position] = result_of(answer.get());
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
    engine_.read(rule_, std::move(*name),
                 {&callbacks_, [this, call](const Answer& answer) { call(result_of(answer)); }});
}

WriteResult LibraryCache::write(KeyParts key, std::optional<std::string> value) {
    using Status = WriteResult::Status;
    auto name = spell(key);
    if (!name) return WriteResult(Status::failed, name.error());
    auto [done, ending] = awaitable<Expected<Written>>();
    engine_.write({.rule = &rule_, .key = std::move(*name), .value = std::move(value)}, std::move(done));
    const auto written = ending.get();
    if (!written) return WriteResult(Status::failed, written.error());
    return WriteResult(written->is_queued ? Status::queued : Status::applied);
}

std::vector<std::pair<std::string_view, std::uint64_t>> LibraryCache::counters() const {
    std::vector<std::pair<std::string_view, std::uint64_t>> counts;
    counts.reserve(counter_table.size());
    for (const auto& info : counter_table) counts.emplace_back(info.name, rule_.counters.total(info.counter));
    return counts;
}

}  // namespace snowshed
