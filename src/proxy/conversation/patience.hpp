#pragma once

#include "base/clock.hpp"

namespace snowshed::proxy {

/// How long the daemon waits for a client.
struct Patience {
    /// To sign in, to send more of a request, or to read when nothing else can happen.
    Millis stall = 60s;
    /// Between requests; 0 for ever.
    Millis idle = 0s;
};

}  // namespace snowshed::proxy
