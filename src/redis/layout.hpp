#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "net/endpoint.hpp"

namespace snowshed::redis {

/// For each hash slot, an index into the list of primaries.
using SlotOwners = std::vector<std::uint16_t>;
inline constexpr std::uint16_t no_owner = UINT16_MAX;

struct Outage {
    Time since;
    Error error;

    bool operator==(const Outage& other) const { return since == other.since && error.message == other.error.message; }
};

struct Primary {
    net::Endpoint endpoint;
    std::optional<Outage> outage;
    /// A name or a floating address can come to mean another server. Connections older than this lead to the former.
    Time server_changed;

    bool operator==(const Primary&) const = default;
};

/// Where the keys are at one moment. Never changed once it is shared.
struct Layout {
    /// In the order of their first slots. Empty until they have been found.
    std::vector<Primary> primaries;
    /// Only in a Cluster.
    std::shared_ptr<const SlotOwners> owners;
    /// Why there are no primaries, once a search has failed.
    std::optional<Outage> outage;

    /// Null when nobody serves the key.
    [[nodiscard]] const Primary* owner_of(std::string_view key) const;
    /// The first that is up, or else the first. Null when there is none.
    [[nodiscard]] const Primary* any() const;
    [[nodiscard]] const Primary* find(const net::Endpoint& endpoint) const;
    [[nodiscard]] Error why_empty() const;

    bool operator==(const Layout&) const = default;
};

}  // namespace snowshed::redis
