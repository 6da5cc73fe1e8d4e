#pragma once

#include <algorithm>
#include <deque>
#include <ranges>
#include <snowshed/codec.hpp>
#include <snowshed/detail/key_text.hpp>
#include <snowshed/outcome.hpp>

namespace snowshed {

/// A value or none, and how the read ended. The value never changes and lives as long as the result, which may be
/// copied, kept and handed to other threads, also after the Shield is gone.
template <class Value>
class Result {
public:
    Result() = default;
    explicit Result(detail::RawResult raw) : raw_(std::move(raw)) {}

    [[nodiscard]] Outcome outcome() const { return raw_.outcome(); }
    /// False for a missing row and for an error alike: tell them apart by `outcome` or `error`.
    [[nodiscard]] bool has_value() const { return snowshed::has_value(outcome()); }
    explicit operator bool() const { return has_value(); }

    const Value& operator*() const { return *static_cast<const Value*>(raw_.object()); }
    const Value* operator->() const { return &**this; }

    /// Null unless the read was shed, timed out or failed.
    [[nodiscard]] const Error* error() const {
        return is_error(outcome()) ? static_cast<const Error*>(raw_.object()) : nullptr;
    }

private:
    template <class, class>
    friend class Cache;
    Result(detail::RawCache& cache, auto key) : raw_(cache.peek(key)) {}
    [[nodiscard]] bool is_answer() const { return outcome() != detail::RawCache::not_in_memory; }

    detail::RawResult raw_;
};

/// The keys of one pattern. `Key` is an integer, a `std::string` or a tuple of those; `Value` has a `Codec`.
/// A handle: copy it freely and call it from any thread.
template <class Key, class Value>
class Cache {
public:
    explicit Cache(std::shared_ptr<detail::RawCache> raw) : raw_(std::move(raw)) {}

    /// Waits at most `max_wait`. A hit takes no lock and does not allocate.
    [[nodiscard]] Result<Value> get(const Key& key) const {
        auto result = peek(key);
        if (!result.is_answer()) [[unlikely]] {
            read_misses({&key, 1}, {&result, 1});
        }
        return result;
    }

    /// Never blocks. A hit calls back at once, on this thread; anything else later, on the Shield's one callback
    /// thread, where a slow callback delays the next. The callback takes a `Result<Value>` and may be move-only.
    template <std::invocable<Result<Value>> Callback>
    void get(const Key& key, Callback callback) const {
        if (auto hit = peek(key); hit.is_answer()) [[likely]] {
            callback(std::move(hit));
            return;
        }
        raw_->start(Text(key).parts(), [kept = std::make_shared<Callback>(std::move(callback))](detail::RawResult raw) {
            (*kept)(Result<Value>(std::move(raw)));
        });
    }

    /// One result for each key, in order. The misses are loaded together, within one `max_wait`.
    [[nodiscard]] std::vector<Result<Value>> get_many(std::span<const Key> keys) const {
        std::vector<Result<Value>> results;
        results.reserve(keys.size());
        bool has_misses = false;
        for (auto rest = keys; !rest.empty();) {
            const auto some = rest.first(std::min(rest.size(), prefetched_at_once));
            rest = rest.subspan(some.size());
            if constexpr (detail::Numbered<Key>) {
                std::array<std::int64_t, prefetched_at_once> numbers{};
                std::ranges::copy(some, numbers.begin());
                raw_->prefetch({numbers.data(), some.size()});
            }
            for (const auto& key : some) has_misses |= !results.emplace_back(peek(key)).is_answer();
        }
        if (has_misses) read_misses(keys, results);
        return results;
    }

    [[nodiscard]] std::vector<Result<Value>> get_many(std::initializer_list<Key> keys) const {
        return get_many(std::span(keys.begin(), keys.size()));
    }

    /// Stores a value with the cache's TTL, ahead of every earlier load. If Redis is down, it is deleted there later.
    WriteResult set(const Key& key, const Value& value) const {
        auto encoded = detail::encode(value);
        if (auto* const error = std::get_if<Error>(&encoded))
            return WriteResult(WriteResult::Status::failed, std::move(*error));
        return raw_->write(Text(key).parts(), std::get<std::string>(std::move(encoded)));
    }

    /// Call it after the database has committed. No later read on this node gets a value loaded earlier.
    WriteResult invalidate(const Key& key) const { return raw_->write(Text(key).parts(), std::nullopt); }

    /// Invalidates, on every node, the keys of all caches that begin as this one's pattern does, or with `prefix`.
    /// It scans Redis twice and returns after that; the keys are then loaded again as they are read, within the budget.
    WriteResult invalidate_all() const { return raw_->invalidate_prefix(std::nullopt); }
    WriteResult invalidate_prefix(std::string_view prefix) const { return raw_->invalidate_prefix(prefix); }

    /// Loads those of the keys that Redis lacks, in order, in batches and on at most half the budget, and tries
    /// failures again. Blocks. The keys may be a lazy range of any length.
    template <std::ranges::input_range Keys>
    WarmResult warm(Keys&& keys,
                    const std::function<void(std::size_t warmed, std::size_t of)>& on_progress = {}) const {
        const auto each_key = [&](const std::function<void(detail::KeyParts)>& take) {
            for (const Key& key : keys) take(Text(key).parts());
        };
        return raw_->warm(each_key, on_progress);
    }

    /// This cache's counts so far, by name.
    [[nodiscard]] std::vector<std::pair<std::string_view, std::uint64_t>> counters() const { return raw_->counters(); }

private:
    using Text = detail::KeyText<Key>;
    static constexpr std::size_t prefetched_at_once = 32;

    [[nodiscard]] Result<Value> peek(const Key& key) const {
        if constexpr (detail::Numbered<Key>) {
            return Result<Value>(*raw_, std::int64_t{key});
        } else if constexpr (std::same_as<Key, std::string>) {
            return Result<Value>(*raw_, std::string_view(key));
        } else {
            return Result<Value>(*raw_, Text(key).parts());
        }
    }

    [[gnu::noinline]] void read_misses(std::span<const Key> keys, std::span<Result<Value>> results) const {
        std::deque<Text> texts;
        std::vector<std::string_view> parts;
        for (std::size_t i = 0; i < keys.size(); ++i) {
            if (results[i].is_answer()) continue;
            for (const auto part : texts.emplace_back(keys[i]).parts()) parts.push_back(part);
        }
        auto answers = raw_->read(parts, texts.size());
        for (auto next = answers.begin(); auto& result : results) {
            if (!result.is_answer()) result.raw_ = std::move(*next++);
        }
    }

    std::shared_ptr<detail::RawCache> raw_;
};

}  // namespace snowshed
