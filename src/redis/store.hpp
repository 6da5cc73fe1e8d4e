#pragma once

#include "base/spares.hpp"
#include "core/interface/store.hpp"
#include "redis/router.hpp"

namespace snowshed::redis {

/// The engine's Store, on Redis. A hit is two plain commands; only a miss or a write runs Lua.
class RedisStore final : public Store {
public:
    RedisStore(net::Loop& loop, Deployment& deployment);

    [[nodiscard]] Reach reach(std::string_view key) const override { return deployment_.reach(key); }
    void sync(Task done) override { deployment_.sync(std::move(done)); }
    void fetch(KeyView key, bool why_absent, Done<Found> done) override;
    void claim(KeyView key, const Claim& claim, Done<Found> done) override;
    void renew(KeyView key, Token token, Millis lease) override;
    void conclude(KeyView key, const Conclusion& conclusion, Done<bool> done) override;
    void retract_missing(KeyView key) override;
    void grant(KeyView key, const Nils& nils, Done<Found> done) override;
    void abandon(KeyView key, Millis ago) override;
    void change(KeyView key, const Change& change, Done<Changed> done) override;
    void signal(const std::string& name, Done<void> done) override;
    void scan(KeyView prefix, bool with_companion, const std::string& cursor, Done<Page> done) override;

private:
    /// Like the router's, but Redis's error replies are failures too.
    using Replied = Router::Done;

    /// A PTTL and a GET.
    struct Fetch {
        Key key;
        bool why_absent = false;
        Done<Found> done;
        std::int64_t ttl = 0;
        int replies_due = 0;
    };

    void on_fetched(Fetch& fetch, const Expected<resp::Reply>& reply);
    void end_part(Fetch& fetch);
    void find_reason(KeyView key, Done<Found> done);
    void write(KeyView key, std::string_view command, Replied done);

    Deployment& deployment_;
    Spares<Fetch> fetches_;
    std::string command_;
    Router router_;
    /// For deletes while the link is read-only: Redis may hold them, and reads must not wait behind.
    Router side_router_;
};

}  // namespace snowshed::redis
