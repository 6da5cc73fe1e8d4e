#include "drill/demo/caches.hpp"

#include <snowshed/shield.hpp>
#include <unordered_map>

namespace snowshed::drill {
namespace {

class PlainCache final : public ProductCache {
public:
    PlainCache(Shop& shop, Duration ttl) : shop_(shop), ttl_(ttl) {}

    void set(std::int64_t id, const std::string& product) override {
        const std::lock_guard lock(mutex_);
        entries_[id] = {product, Clock::now() + ttl_};
    }

    void get(std::int64_t id, Reply reply) override {
        if (const auto product = look_up(id)) return reply(&*product, false);
        shop_.query({id}, [this, id, reply = std::move(reply)](const Products& found) {
            set(id, found.at(id));
            reply(&found.at(id), false);
        });
    }

private:
    struct Entry {
        std::string product;
        Time expires;
    };

    std::optional<std::string> look_up(std::int64_t id) {
        const std::lock_guard lock(mutex_);
        const auto found = entries_.find(id);
        if (found == entries_.end() || found->second.expires <= Clock::now()) return std::nullopt;
        return found->second.product;
    }

    Shop& shop_;
    Duration ttl_;
    std::mutex mutex_;
    std::unordered_map<std::int64_t, Entry> entries_;
};

class ShieldedCache final : public ProductCache {
public:
    ShieldedCache(Shop& shop, Duration ttl)
        : products_(shield_.cache<std::int64_t, std::string>(
              "product:{}", shield_.origin("shop", {.max_concurrency = demo_max_concurrency}),
              {.ttl = ttl, .stale_if_error = demo_stale_if_error, .max_wait = demo_max_wait},
              [&shop](const ProductIds& ids, const Completion<std::int64_t, std::string>& done) {
                  shop.query(ids, done);
              })) {}

    void set(std::int64_t id, const std::string& product) override {
        if (const auto result = products_.set(id, product); !result) throw std::runtime_error(result.error().message);
    }

    void get(std::int64_t id, Reply reply) override {
        products_.get(id, [reply = std::move(reply)](const Result<std::string>& result) {
            reply(result ? &*result : nullptr, result.outcome() == Outcome::stale);
        });
    }

private:
    Shield shield_;
    Cache<std::int64_t, std::string> products_;
};

}  // namespace

std::unique_ptr<ProductCache> plain_cache(Shop& shop, Duration ttl) {
    return std::make_unique<PlainCache>(shop, ttl);
}

std::unique_ptr<ProductCache> shielded_cache(Shop& shop, Duration ttl) {
    return std::make_unique<ShieldedCache>(shop, ttl);
}

}  // namespace snowshed::drill
