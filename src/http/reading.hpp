// How the outcome of a read is put in HTTP, so that no cache further on keeps a value longer than Snowshed would.
#pragma once

#include <snowshed/outcome.hpp>
#include <string_view>

#include "base/clock.hpp"
#include "http/response.hpp"

namespace snowshed::http {

struct Reading {
    Outcome outcome = Outcome::missing;
    /// The value, or the cause of an error.
    std::string_view bytes{};
    /// Of the bytes alone, so that every node gives the same tag.
    std::uint64_t digest = 0;
    Duration age{};
    /// Negative once it is stale.
    Duration fresh_for{};
    bool loaded = false;
    bool uncacheable = false;
};

/// What the rule and the port say about those who read.
struct Audience {
    Duration max_age{};
    bool is_json = false;
    bool needs_token = false;
};

/// Allocates only for a response that has no value.
void write_reading(Response response, const Reading& reading, const Audience& audience, std::string_view if_none_match);

}  // namespace snowshed::http
