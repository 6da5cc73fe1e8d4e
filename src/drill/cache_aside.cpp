#include "drill/cache_aside.hpp"

#include "resp/writer.hpp"

namespace snowshed::drill {
namespace {

constexpr double jitter = 0.1;
constexpr Duration mutex_wait = 80ms;
constexpr std::string_view mutex_seconds = "10";
constexpr Duration absence_ttl = 30s;

bool is_hit(const resp::Reply& reply) {
    return !reply.is_nil() && !reply.is_error();
}

/// An absence is stored as the empty string.
std::string reply_of(const resp::Reply& stored) {
    return std::string(stored.text().empty() ? resp::nil(resp::Protocol::resp2) : stored.frame());
}

}  // namespace

CacheAside::CacheAside(net::Loop& loop, const ApplicationSettings& settings)
    : loop_(loop),
      settings_(settings),
      redis_(loop, settings.redis_port, settings.redis_timeout, settings.multiplexes),
      database_(loop, settings.database_url, settings.connections) {}

void CacheAside::get(const std::string& key, const Done& done) {
    if (settings_.habit == Habit::plain) return get_plainly(key, done);
    get_by_recipe(key, done);
}

void CacheAside::remove(const std::string& key, const Done& done) {
    redis_.send({"DEL", key}, [done](const resp::Reply& reply) { done(std::string(reply.frame())); });
}

void CacheAside::get_plainly(const std::string& key, const Done& done) {
    redis_.send({"GET", key}, [this, key, done](const resp::Reply& cached) {
        if (is_hit(cached)) return done(std::string(cached.frame()));
        database_.query(key, [this, key, done](std::string row) {
            if (is_hit(resp::Reply(row))) set(key, resp::Reply(row).text(), settings_.ttl);
            done(std::move(row));
        });
    });
}

// Without Redis there is no mutex, and so no query.
void CacheAside::get_by_recipe(const std::string& key, const Done& done) {
    redis_.send({"GET", key}, [this, key, done](const resp::Reply& cached) {
        if (cached.is_error()) return done(std::string(cached.frame()));
        if (is_hit(cached)) return done(reply_of(cached));
        redis_.send({"SET", "mutex:" + key, "1", "NX", "EX", mutex_seconds}, [this, key, done](const resp::Reply& won) {
            if (won.is_error()) return done(std::string(won.frame()));
            if (!won.is_nil()) return load_under_mutex(key, done);
            get_stale(key, done, [this, key, done] { after_a_wait([this, key, done] { get_by_recipe(key, done); }); });
        });
    });
}

void CacheAside::load_under_mutex(const std::string& key, const Done& done) {
    database_.query(key, [this, key, done](const std::string& reply) {
        const auto unlock = [this, key] { redis_.send({"DEL", "mutex:" + key}, [](const resp::Reply&) {}); };
        const resp::Reply row(reply);
        if (row.is_error()) {
            unlock();
            return get_stale(key, done, [done, reply] { done(reply); });
        }
        if (row.is_nil()) {
            set(key, "", absence_ttl, unlock);
        } else {
            set(key, row.text(), scaled(settings_.ttl, 1 - jitter * random_.fraction()), unlock);
            set("stale:" + key, row.text(), settings_.ttl + settings_.stale_window);
        }
        done(reply);
    });
}

void CacheAside::get_stale(const std::string& key, const Done& done, Task otherwise) {
    redis_.send({"GET", "stale:" + key}, [done, otherwise = std::move(otherwise)](const resp::Reply& stale) {
        if (!is_hit(stale)) return otherwise();
        done(std::string(stale.frame()));
    });
}

void CacheAside::after_a_wait(Task task) {
    waits_.emplace_front(loop_);
    waits_.front().after(mutex_wait, [this, place = waits_.begin(), task = std::move(task)] {
        task();
        waits_.erase(place);
    });
}

void CacheAside::set(const std::string& key, std::string_view value, Duration ttl, Task then) {
    redis_.send({"SET", key, value, "PX", std::to_string(to_millis(ttl).count())},
                [then = std::move(then)](const resp::Reply&) { then(); });
}

}  // namespace snowshed::drill
