// Change feeds: binlogs, logical replication and queues. They only invalidate; the engine does the reloading.
#pragma once

#include <memory>
#include <vector>

#include "base/sample.hpp"
#include "feeds/source/settings.hpp"
#include "feeds/source/source.hpp"
#include "shield/node.hpp"

namespace snowshed::feeds {

class Feed;

/// A node's feeds, running from construction to destruction. Made and destroyed off the node's thread.
class Feeds {
public:
    /// The node has its rules, and runs on `thread`.
    Feeds(Node& node, net::LoopThread& thread, std::vector<FeedSettings> settings);
    ~Feeds();

    /// Calls back, later and on the node's thread, once every feed has caught up or failed, or after 10 s. A feed that
    /// starts with a gap invalidates its rules, so what is warmed before this may be lost. On the node's thread.
    void when_settled(Task done);
    /// From any thread.
    [[nodiscard]] std::vector<Sample> samples() const;

private:
    struct Running;

    net::LoopThread& thread_;
    std::unique_ptr<Running> running_;
};

/// Tries the server, and says which settings and grants are missing. Blocks, and changes nothing.
[[nodiscard]] Findings check(const FeedSettings& settings);

}  // namespace snowshed::feeds
