// The two ways of caching that the demo compares.
#pragma once

#include <memory>

#include "drill/demo/shop.hpp"

namespace snowshed::drill {

class ProductCache {
public:
    /// The product or null, and whether it is past its TTL. Called from any thread.
    using Reply = std::function<void(const std::string* product, bool stale)>;

    virtual ~ProductCache() = default;
    virtual void set(std::int64_t id, const std::string& product) = 0;
    /// Never blocks.
    virtual void get(std::int64_t id, Reply reply) = 0;
};

/// Look it up; on a miss, query and store with a fixed TTL. The shop is closed before the cache is destroyed.
[[nodiscard]] std::unique_ptr<ProductCache> plain_cache(Shop& shop, Duration ttl);
/// The library, as any application would use it.
[[nodiscard]] std::unique_ptr<ProductCache> shielded_cache(Shop& shop, Duration ttl);

inline constexpr unsigned demo_max_concurrency = 8;
inline constexpr Millis demo_max_wait = 250ms;
inline constexpr std::chrono::minutes demo_stale_if_error = 1min;

}  // namespace snowshed::drill
