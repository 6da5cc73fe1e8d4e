#include "drill/pools.hpp"

#include "drill/database.hpp"
#include "origins/origin.hpp"
#include "resp/writer.hpp"

namespace snowshed::drill {
namespace {

constexpr Millis query_timeout = 60s;

std::string reply_of(const LoadResult& result) {
    if (!result) return resp::error("ERR " + result.error().message);
    const auto& [state, bytes] = result->front();
    if (state == Loaded::State::missing) return std::string(resp::nil(resp::Protocol::resp2));
    return state == Loaded::State::value ? resp::bulk(bytes) : resp::error("ERR " + bytes);
}

}  // namespace

RedisPool::Link::Link(RedisPool& owner)
    : pool(owner),
      connection(owner.loop_, {.endpoint = {.host = "127.0.0.1", .port = owner.port_}, .tls = {}}, *this),
      timer(owner.loop_) {}

void RedisPool::Link::on_frame(const resp::Reply& frame) {
    timer.cancel();
    pool.idle_.splice(pool.idle_.begin(), pool.busy_, place);
    std::exchange(done, {})(frame);
}

void RedisPool::Link::on_closed(const std::string& reason) {
    const auto error = resp::error("ERR " + reason);
    const auto waiting = std::exchange(done, {});
    (waiting ? pool.busy_ : pool.idle_).erase(place);
    if (waiting) waiting(resp::Reply(error));
}

RedisPool::RedisPool(net::Loop& loop, std::uint16_t port, Duration timeout, bool multiplexes)
    : loop_(loop), port_(port), timeout_(timeout) {
    if (!multiplexes) return;
    shared_.emplace(loop, redis::Target{.endpoint = {.host = "127.0.0.1", .port = port}, .tls = {}}, redis::Greeting{},
                    timeout);
}

void RedisPool::send(std::initializer_list<std::string_view> command, Done done) {
    if (shared_) {
        return shared_->send(resp::command(command), [done = std::move(done)](const Expected<resp::Reply>& reply) {
            if (reply) return done(*reply);
            done(resp::Reply(resp::error("ERR " + reply.error().message)));
        });
    }
    if (idle_.empty()) idle_.emplace_front(*this);
    busy_.splice(busy_.begin(), idle_, idle_.begin());
    auto& link = busy_.front();
    link.place = busy_.begin();
    link.done = std::move(done);
    link.timer.after(timeout_, [&link] { link.on_closed("Redis timed out"); });
    link.connection.send(resp::command(command));
}

DatabasePool::DatabasePool(net::Loop& loop, const std::string& url, unsigned connections)
    : loop_(loop), idle_(connections) {
    const auto origin = origins::open("shop", url, {.max_concurrency = connections, .timeout = query_timeout}).value();
    const auto pattern = KeyPattern::parse(std::string(key_prefix) + "{id:int}").value();
    loader_ = origin->loader(pattern, {.query = std::string(Database::query), .value = "body"}).value();
}

void DatabasePool::query(std::string key, Done done) {
    queue_.emplace_back(std::move(key), std::move(done));
    start_queued();
}

void DatabasePool::start_queued() {
    for (; idle_ > 0 && !queue_.empty(); queue_.pop_front()) {
        --idle_;
        const auto finish = lifetime_.guard([this, done = std::move(queue_.front().second)](std::string reply) {
            ++idle_;
            start_queued();
            done(std::move(reply));
        });
        loader_->load(
            {.keys = {queue_.front().first}, .deadline = loop_.now() + query_timeout, .stop = {}, .id = ++last_id_},
            [&loop = loop_, finish](const LoadResult& result) {
                loop.post([finish = finish, reply = reply_of(result)]() mutable { finish(std::move(reply)); });
            });
    }
}

}  // namespace snowshed::drill
