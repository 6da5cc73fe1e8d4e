// A paced walk over the keys of a Redis and their TTLs. It sends only DBSIZE, SCAN and PTTL, and TIME if asked to.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "audit/forecast.hpp"
#include "audit/shard.hpp"

namespace snowshed::audit {

struct ScanOptions {
    redis::Url url;
    std::string match = "*";
    /// If set, only the matching keys that it accepts are read.
    std::function<bool(std::string_view key)> is_wanted{};
    /// Keys a second on each server. With or without it, a server rests for as long as it was kept busy.
    std::optional<std::uint64_t> rate{};
    /// Called after each batch with the keys read so far, and a guess from 0 to 1 at how much is done.
    std::function<void(std::uint64_t keys, std::optional<double> done)> on_progress{};
    /// Ends the scan with an error.
    std::stop_token stop{};
};

struct ScanSummary {
    /// Since 1970. The forecast's times count from here.
    Millis started{};
    Duration took{};
    std::size_t servers = 0;
    /// Those that matched and were read. Snowshed's own are left out.
    std::uint64_t keys = 0;
    /// Listed, but the user's ACL does not cover them.
    std::uint64_t forbidden = 0;
    /// Listed, but gone to another node of the Cluster.
    std::uint64_t moved = 0;
};

struct Batch {
    struct Key {
        std::string_view name;
        std::optional<Millis> ttl;
    };

    std::vector<Key> keys;
    /// When the TTLs were read, from the start of the scan.
    Millis read_at{};
    /// The server's clock just before and just after, if it was asked for.
    Millis server_before{};
    Millis server_after{};
};

enum class ServerClock { unread, read };
using Visitor = std::function<Expected<void>(Shard&, const Batch&)>;

/// Blocks, and calls back on the caller's thread.
[[nodiscard]] Expected<ScanSummary> scan(const ScanOptions& options, ServerClock clock, const Visitor& visit);

struct Audit {
    ScanSummary scan;
    Forecast forecast;
};

/// Scans and forecasts. Blocks, and writes nothing.
[[nodiscard]] Expected<Audit> audit(const ScanOptions& options, std::uint64_t threshold = default_threshold);

}  // namespace snowshed::audit
