#pragma once

#include "base/random.hpp"
#include "drill/application.hpp"
#include "drill/pools.hpp"

namespace snowshed::drill {

/// The caching code that an application writes for itself. A caller never waits for the write that fills the cache.
class CacheAside {
public:
    /// Gets an encoded reply.
    using Done = std::function<void(std::string)>;

    CacheAside(net::Loop& loop, const ApplicationSettings& settings);

    void get(const std::string& key, const Done& done);
    void remove(const std::string& key, const Done& done);

private:
    void get_plainly(const std::string& key, const Done& done);
    void get_by_recipe(const std::string& key, const Done& done);
    void load_under_mutex(const std::string& key, const Done& done);
    void get_stale(const std::string& key, const Done& done, Task otherwise);
    void after_a_wait(Task task);
    void set(const std::string& key, std::string_view value, Duration ttl, Task then = [] {});

    net::Loop& loop_;
    ApplicationSettings settings_;
    Random random_{Random::fresh_seed()};
    RedisPool redis_;
    DatabasePool database_;
    std::list<Timer> waits_;
};

}  // namespace snowshed::drill
