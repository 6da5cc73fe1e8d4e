// Makes one reply, such as a standalone Redis would give, from the replies of a Cluster's shards. No IO.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "redis/layout.hpp"
#include "resp/reply.hpp"

namespace snowshed::proxy {

/// An error in any part is the whole reply, except in `any_success`.
enum class Merge {
    first,
    any_success,
    sum,
    concatenate,
    all_true,  ///< Element by element.
    random,    ///< One that is not nil.
};

[[nodiscard]] std::string merge_replies(Merge merge, std::span<const std::string_view> parts);

/// An answer to INFO that makes no mention of a Cluster.
[[nodiscard]] std::string standalone_info(const resp::Reply& info);

/// A place in a SCAN of every shard. The client holds it as one number, which any node can read.
struct ScanCursor {
    std::size_t shard = 0;
    std::uint64_t within = 0;

    /// A cursor means nothing to another server, so one from before the primaries changed starts the scan again.
    [[nodiscard]] static std::optional<ScanCursor> read(std::string_view text, const redis::Layout& layout);
    /// Puts the next cursor into this shard's answer.
    [[nodiscard]] std::string answer(const resp::Reply& reply, const redis::Layout& layout) const;
};

}  // namespace snowshed::proxy
