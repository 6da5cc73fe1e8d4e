#include "feeds/lease.hpp"

#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace snowshed::feeds {
namespace {

// The key of a feed that nobody runs any more expires after 30 days. An `until` too far ahead is from another clock.
constexpr std::string_view lease_script = R"lua(
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local token, term = ARGV[1], tonumber(ARGV[2])
local lease = redis.call('HMGET', KEYS[1], 'holder', 'until')
local left = (tonumber(lease[2]) or 0) - now
local held = lease[1] == token or (term > 0 and (left <= 0 or left > 2 * term))
if held then
    redis.call('HSET', KEYS[1], 'holder', term > 0 and token or '', 'until', string.format('%d', now + term))
    if ARGV[3] ~= '' then redis.call('HSET', KEYS[1], 'bookmark', ARGV[3]) end
    if ARGV[4] ~= '' then redis.call('HSET', KEYS[1], 'as_of', ARGV[4], 'sees_all', ARGV[5]) end
    redis.call('EXPIRE', KEYS[1], 2592000)
end
local kept = redis.call('HMGET', KEYS[1], 'bookmark', 'as_of', 'sees_all')
return {held and term > 0 and 1 or 0, now, kept[1] or '', kept[2] or '', kept[3] or ''})lua";

}  // namespace

Lease::Lease(Scheduler& scheduler, redis::Router& router, Database db, std::string_view feed)
    : scheduler_(scheduler),
      router_(router),
      db_(db),
      key_(fmt::format("{}feed:{}", own_prefix, feed)),
      token_(fmt::format("{:016x}", Random::fresh_seed())) {}

void Lease::visit(const Offer& offer, std::function<void(const Expected<Standing>&)> done) {
    const auto as_of = offer.as_of && redis_epoch_
                           ? std::to_string((*redis_epoch_ + to_millis(offer.as_of->time_since_epoch())).count())
                           : "";
    const auto millis = std::to_string(offer.wants_lease ? term.count() : 0);
    const auto command = resp::command(
        {"EVAL", lease_script, "1", key_, token_, millis, offer.bookmark, as_of, offer.sees_all ? "1" : "0"});
    auto on_reply = [this, sent = scheduler_.now(), done = std::move(done)](const Expected<resp::Reply>& reply) {
        redis_epoch_.reset();
        if (!reply) return done(fail(reply.error()));
        if (!std::exchange(is_refused_, reply->is_error()) && is_refused_) {
            log::warning("Redis refuses the lease {}, so each node reads for itself: {}", key_,
                         printable(reply->text()));
        }
        const auto parts = reply->elements();
        if (parts.size() != 5) return done(fail(Fault::redis, "{}", reply->text()));
        const Millis redis_now(parts[1].integer());
        redis_epoch_ = redis_now - std::chrono::ceil<Millis>(scheduler_.now().time_since_epoch());
        Standing standing{parts[0].integer() == 1, std::string(parts[2].text()), {}, parts[4].integer() == 1};
        const Millis current(parse_integer(parts[3].text()).value_or(0));
        if (current > 0ms && current <= redis_now) standing.as_of = sent - (redis_now - current) - 1ms;
        done(standing);
    };
    router_.send({.db = db_, .key = key_}, command, std::move(on_reply));
}

}  // namespace snowshed::feeds
