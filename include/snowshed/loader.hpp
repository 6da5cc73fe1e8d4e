// Where a cache's values come from. A loader is any callable of one of these forms:
//
//     std::optional<Value> load(const Key&);                         // blocking, one key
//     std::map<Key, Value> load(const std::vector<Key>&);            // blocking, a batch; any range of pairs
//     void load(const Key&, snowshed::Completion<Key, Value>);       // asynchronous, one key
//     void load(const std::vector<Key>&, Completion<Key, Value>);    // asynchronous, a batch
//
// A key with no value is missing. An exception fails the load. Loaders are called on Shield's own threads, several
// at once, and belong to the cache: a refresh or a batch outlives the read that began it.
//
// A loader that calls `get` on the thread that it was called on lends its permit to that read, and waiting for a
// key whose load waits for this one is an error.
#pragma once

#include <algorithm>
#include <exception>
#include <ranges>
#include <snowshed/codec.hpp>
#include <snowshed/detail/key_text.hpp>

namespace snowshed {

/// Inside a loader: stopped when the origin's timeout has passed or the Shield is closing. The load keeps its
/// permit until it ends, so cancel the query.
[[nodiscard]] std::stop_token load_stop_token();

/// Ends an asynchronous load, from any thread. The first call counts; if every copy is dropped first, it fails.
template <class Key, class Value>
class Completion {
public:
    explicit Completion(std::shared_ptr<detail::RawLoad> load) : load_(std::move(load)) {}

    /// The value of a single key.
    void operator()(const std::optional<Value>& value) const {
        std::vector<Row> rows(load_->size());
        if (rows.size() != 1) return fail("a batch must be answered with pairs of key and value");
        if (value) rows.front() = detail::encode<Value>(*value);
        load_->finish(std::move(rows));
    }

    /// Pairs of key and value, in any order.
    template <std::ranges::range Pairs>
        requires(!std::convertible_to<Pairs, std::optional<Value>>)
    void operator()(const Pairs& pairs) const {
        const auto asked = keys();
        std::vector<Row> rows(asked.size());
        for (const auto& [key, value] : pairs) {
            const auto position = static_cast<std::size_t>(std::ranges::find(asked, key) - asked.begin());
            if (position < rows.size()) rows[position] = detail::encode<Value>(value);
        }
        load_->finish(std::move(rows));
    }

    void fail(std::string message) const { load_->fail(std::move(message)); }

    [[nodiscard]] std::stop_token stop_token() const { return load_->stop_token(); }

    [[nodiscard]] std::vector<Key> keys() const {
        std::vector<Key> asked;
        asked.reserve(load_->size());
        while (asked.size() < load_->size()) asked.push_back(detail::KeyText<Key>::read(load_->key(asked.size())));
        return asked;
    }

private:
    using Row = detail::RawLoad::Row;

    std::shared_ptr<detail::RawLoad> load_;
};

namespace detail {

template <class Key, class Value, class Load>
RawTypes erase_types(Load load) {
    using Done = Completion<Key, Value>;
    constexpr bool single = std::invocable<Load&, const Key&> || std::invocable<Load&, const Key&, Done>;
    using Asked = std::conditional_t<single, const Key&, const std::vector<Key>&>;
    static_assert(std::invocable<Load&, Asked> || std::invocable<Load&, Asked, Done>,
                  "the loader has none of the forms in snowshed/loader.hpp");

    const auto run = [shared = std::make_shared<Load>(std::move(load))](Asked asked, const Done& done) {
        if constexpr (std::invocable<Load&, Asked>) {
            done((*shared)(asked));
        } else {
            (*shared)(asked, done);
        }
    };
    RawTypes types;
    types.part_is_integer = KeyText<Key>::part_is_integer();
    types.decode = [](std::string_view bytes) -> std::shared_ptr<const void> {
        return std::make_shared<const Value>(Codec<Value>::decode(bytes));
    };
    types.load = [run](const std::shared_ptr<RawLoad>& raw) {
        const Done done(raw);
        if constexpr (single) {
            run(done.keys().front(), done);
        } else {
            run(done.keys(), done);
        }
    };
    types.loads_batches = !single;
    return types;
}

}  // namespace detail
}  // namespace snowshed
