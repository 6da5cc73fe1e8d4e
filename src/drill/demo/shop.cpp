#include "drill/demo/shop.hpp"

#include <utility>

namespace snowshed::drill {

Shop::Shop(std::uint32_t products, Duration query_time) : query_time_(query_time) {
    sqlite_.script("CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, cents INTEGER)");
    sqlite_.change(
        "WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < ?) "
        "INSERT INTO products SELECT id, 'Snow shovel no. ' || id, 999 + id * 37 % 4000 FROM ids",
        {std::int64_t{products}});
    while (threads_.size() < connections) threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
}

void Shop::query(ProductIds ids, std::function<void(const Products&)> done) {
    const std::lock_guard lock(mutex_);
    if (closed_) return;
    ++load_.queries;
    load_.rows += ids.size();
    load_.most_pending = std::max(load_.most_pending, ++pending_);
    queue_.push_back({std::move(ids), std::move(done)});
    arrived_.notify_one();
}

Products Shop::read(const ProductIds& ids) {
    const std::lock_guard lock(sqlite_mutex_);
    Products products;
    for (const auto id : ids) {
        auto rows = sqlite_.query(
            "SELECT json_object('id', id, 'name', name, 'cents', cents) FROM products WHERE id = ?", {id});
        if (rows.next()) products[id] = rows.bytes(0);
    }
    return products;
}

void Shop::close() {
    std::deque<Query> dropped;
    {
        const std::lock_guard lock(mutex_);
        closed_ = true;
        dropped.swap(queue_);
    }
    threads_.clear();
}

Shop::Load Shop::take_load() {
    const std::lock_guard lock(mutex_);
    const auto load = load_;
    load_.most_pending = pending_;
    return load;
}

void Shop::serve(const std::stop_token& stop) {
    for (;;) {
        std::unique_lock lock(mutex_);
        if (!arrived_.wait(lock, stop, [this] { return !queue_.empty(); })) return;
        const auto query = std::move(queue_.front());
        queue_.pop_front();
        never_.wait_for(lock, stop, query_time_.load() + row_time * std::ssize(query.ids), [] { return false; });
        --pending_;
        lock.unlock();
        if (stop.stop_requested()) return;
        query.done(read(query.ids));
    }
}

}  // namespace snowshed::drill
