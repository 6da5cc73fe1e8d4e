// A product cache in front of a pretend database. Give it a Redis URL to share the cache with other processes.
#include <atomic>
#include <iostream>
#include <map>
#include <snowshed/shield.hpp>

using namespace std::chrono_literals;

struct Product {
    std::string name;
    int cents = 0;
};

template <>
struct snowshed::Codec<Product> {
    static std::string encode(const Product& product) { return std::to_string(product.cents) + " " + product.name; }

    static Product decode(std::string_view bytes) {
        const auto space = bytes.find(' ');
        return {std::string(bytes.substr(space + 1)), Codec<int>::decode(bytes.substr(0, space))};
    }
};

int main(int argc, char** argv) {
    std::atomic<int> lamp_cents = 2500;
    std::atomic<int> queries = 0;
    // SELECT ... WHERE id IN (ids). An id that is left out is missing.
    const auto load_products = [&](const std::vector<std::int64_t>& ids) {
        ++queries;
        std::map<std::int64_t, Product> rows;
        for (const auto id : ids) {
            if (id == 42) rows[id] = {"Lamp", lamp_cents};
        }
        return rows;
    };

    snowshed::Shield shield({.redis = argc > 1 ? argv[1] : ""});
    auto db = shield.origin("shop", {.max_concurrency = 32, .max_rate = 5000});
    auto products = shield.cache<std::int64_t, Product>("product:detail:{}", db, {.ttl = 30min, .stale_if_error = 2h},
                                                        load_products);

    for (const auto id : {42, 7}) {
        if (const auto product = products.get(id)) {
            std::cout << product->name << " costs " << product->cents << '\n';
        } else if (product.error()) {
            std::cout << "try later: " << product.error()->message << '\n';
        } else {
            std::cout << "no product " << id << '\n';
        }
    }

    lamp_cents = 1900;  // UPDATE, COMMIT, and only then:
    if (const auto invalidated = products.invalidate(42); !invalidated)
        std::cout << invalidated.error().message << '\n';
    if (const auto lamp = products.get(42)) std::cout << lamp->name << " now costs " << lamp->cents << '\n';
    std::cout << queries << " queries\n";
}
