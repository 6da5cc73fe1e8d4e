// Snowshed as a library.
//
//     snowshed::Shield shield({.redis = "redis://127.0.0.1"});
//     auto db = shield.origin("shop", {.max_concurrency = 32, .max_rate = 5000});
//     auto products = shield.cache<std::int64_t, Product>("product:detail:{}", db, {.ttl = 30min}, load_products);
//
//     if (auto product = products.get(42)) show(*product);
#pragma once

#include <memory>
#include <snowshed/cache.hpp>
#include <snowshed/loader.hpp>
#include <snowshed/options.hpp>
#include <string_view>

namespace snowshed {

namespace detail {
class Runtime;
}

/// One database's budget, shared by the caches that name it.
class Origin {
private:
    friend class Shield;
    Origin(const detail::Runtime* owner, std::size_t id) : owner_(owner), id_(id) {}

    const detail::Runtime* owner_;
    std::size_t id_;
};

/// One node: a memory tier, a link to Redis and their threads. Safe to call from any thread.
///
/// Its destructor fails the waiting reads, asks the running loaders to stop, waits for them and destroys them, so it
/// must not run inside a loader. A cache that outlives it loads nothing more.
class Shield {
public:
    /// Throws SetupError for a bad setting or an unusable `state_dir`. It starts without Redis and joins later.
    explicit Shield(const ShieldOptions& options = {});
    Shield(const Shield&) = delete;
    Shield& operator=(const Shield&) = delete;
    ~Shield();

    /// Throws SetupError for a bad setting or a name that is taken.
    [[nodiscard]] Origin origin(std::string_view name, const OriginOptions& options = {});

    /// `pattern` has one `{}` for each part of the key. See loader.hpp for the forms of `load`.
    /// Throws SetupError for a bad setting or pattern.
    template <class Key, class Value, class Load>
    [[nodiscard]] Cache<Key, Value> cache(std::string_view pattern, Origin origin, const CacheOptions& options,
                                          Load load) {
        return Cache<Key, Value>(add_cache(pattern, origin, options, detail::erase_types<Key, Value>(std::move(load))));
    }

private:
    std::shared_ptr<detail::RawCache> add_cache(std::string_view pattern, Origin origin, const CacheOptions& options,
                                                const detail::RawTypes& types);

    std::shared_ptr<detail::Runtime> runtime_;
};

}  // namespace snowshed
