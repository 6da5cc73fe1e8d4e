#pragma once

#include <string>
#include <vector>

#include "proxy/conversation/conversation.hpp"

namespace snowshed::proxy {

/// The keys of one forwarded command that belong to rules in observe mode.
class Observation {
public:
    Observation() = default;
    /// Counts the writes at once, and remembers the reads.
    Observation(Desk& desk, Database db, const Call& call);

    /// Counts the reads that got nil.
    void finish(Engine& engine, const resp::Reply& reply) const;

private:
    struct Read {
        HeldRule rule;
        std::string key;
        std::size_t position;
    };
    std::vector<Read> reads_;
};

}  // namespace snowshed::proxy
