#pragma once

#include <memory>
#include <string>
#include <vector>

#include "audit/scan.hpp"

namespace snowshed::monitor {

/// What a node knows of the expiries to come.
struct Outlook {
    /// A mass expiry that is not over yet.
    struct Coming {
        const audit::Moment* moment = nullptr;
        /// Zero once it has begun.
        Millis in{};
    };

    /// The last scan. Null before the first, and once another node has made a later one.
    std::shared_ptr<const audit::Audit> audit;
    /// Why the last attempt failed, if it did.
    std::string error;

    /// In order of time. They point into `audit`.
    [[nodiscard]] std::vector<Coming> coming(Millis unix_time) const {
        std::vector<Coming> all;
        if (!audit) return all;
        for (const auto& moment : audit->forecast.moments) {
            const auto in = audit->scan.started + moment.start - unix_time;
            if (in + moment.length > 0ms) all.push_back({&moment, std::max(in, 0ms)});
        }
        return all;
    }
};

}  // namespace snowshed::monitor
