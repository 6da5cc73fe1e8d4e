#pragma once

#include <functional>
#include <optional>
#include <string>

#include "redis/router.hpp"

namespace snowshed::feeds {

/// The hash `snowshed:feed:NAME`, which says who reads a feed, how far they have got and how current they are.
/// Two readers at once only repeat each other's work, so the lease has to be quick rather than strict.
class Lease {
public:
    static constexpr Millis term = 1500ms;

    struct Offer {
        /// False gives the lease up.
        bool wants_lease = true;
        /// The rest is stored only by the holder.
        std::string bookmark{};
        std::optional<Time> as_of{};
        /// `as_of` holds for every watched table.
        bool sees_all = false;
    };
    struct Standing {
        bool is_held = false;
        std::string bookmark;
        std::optional<Time> as_of;
        bool sees_all = false;
    };

    Lease(Scheduler& scheduler, redis::Router& router, Database db, std::string_view feed);

    /// Takes or renews the lease if it can, and says how things stand.
    void visit(const Offer& offer, std::function<void(const Expected<Standing>&)> done);

private:
    Scheduler& scheduler_;
    redis::Router& router_;
    Database db_;
    std::string key_;
    std::string token_;
    /// Times pass between nodes on Redis's clock. This is what it showed no later than our clock's zero.
    std::optional<Millis> redis_epoch_;
    bool is_refused_ = false;
};

}  // namespace snowshed::feeds
