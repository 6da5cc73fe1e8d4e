#pragma once

#include <list>
#include <span>
#include <string>
#include <vector>

#include "redis/directory.hpp"
#include "redis/pipeline.hpp"

namespace snowshed::audit {

/// Blocking calls to one server. Once its connection has broken it fails for good, since a cursor means nothing to
/// a server that has restarted.
class Shard {
public:
    Shard(net::LoopThread& thread, const redis::Directory& directory, const net::Endpoint& server);
    Shard(const Shard&) = delete;
    Shard& operator=(const Shard&) = delete;
    ~Shard();

    /// Sends encoded commands in one write, and gives each one's reply frame.
    [[nodiscard]] Expected<std::vector<std::string>> ask(std::span<const std::string> commands);
    [[nodiscard]] Expected<std::string> ask(const std::string& command);
    /// An error that names this server and quotes its reply.
    [[nodiscard]] Error refusal(std::string_view command, const resp::Reply& reply) const;

    [[nodiscard]] bool is_in_cluster() const { return in_cluster_; }
    /// The time spent in `ask` so far.
    [[nodiscard]] Duration waited() const { return waited_; }

private:
    net::LoopThread& thread_;
    net::Endpoint server_;
    bool in_cluster_;
    Duration waited_{};
    // These two belong to the loop's thread.
    std::optional<redis::Pipeline> pipeline_;
    std::optional<Error> broken_;
};

/// Whether a Cluster node answered that the key lies, or is on its way, elsewhere.
[[nodiscard]] bool has_moved(const resp::Reply& reply);

/// The server that the URL names, the primary that its Sentinels name, or every primary of its Cluster.
[[nodiscard]] Expected<std::list<Shard>> find_shards(net::LoopThread& thread, const redis::Directory& directory);

}  // namespace snowshed::audit
