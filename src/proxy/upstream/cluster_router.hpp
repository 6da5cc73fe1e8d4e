#pragma once

#include <list>

#include "base/lifetime.hpp"
#include "proxy/upstream/cluster_replies.hpp"
#include "redis/router.hpp"
#include "resp/commands.hpp"

namespace snowshed::proxy {

/// A router that makes a Cluster look like one server: it splits the commands whose keys are independent, and
/// sends those about the whole keyspace to every shard. In front of anything else it only passes commands on.
class ClusterRouter {
public:
    using Route = redis::Router::Route;
    using Done = redis::Router::Done;

    ClusterRouter(net::Loop& loop, redis::Deployment& deployment, Duration timeout);

    /// As `Router::send`, except that it finds the key itself.
    void send(const Route& route, std::string_view command, Done done) {
        if (is_cluster_) return send_to_cluster(route, command, std::move(done));
        router_.send(route, command, std::move(done));
    }
    [[nodiscard]] std::shared_ptr<const redis::Layout> layout() const { return router_.layout(); }

private:
    /// Collects the replies to the parts of one command.
    struct Gather {
        struct Part {
            Gather* whole = nullptr;
            std::size_t at = 0;
            std::size_t size = 0;
        };
        std::vector<Part> parts;
        /// As they arrive.
        std::string replies;
        std::size_t missing = 0;
        Merge merge = Merge::first;
        std::optional<Error> failure;
        Done done;
        std::list<Gather>::iterator place;
    };

    [[nodiscard]] Gather& begin_gather(std::size_t parts, Merge merge, Done&& done);
    [[nodiscard]] Done collector(Gather::Part& part);
    void end_gather(Gather& gather);
    void send_to_cluster(Route route, std::string_view command, Done&& done);
    void split(Route route, resp::Args args, std::size_t step, Merge merge, Done&& done);
    void send_keyless(const Route& route, resp::Args args, std::string_view command, Done&& done);
    void scan(const Route& route, resp::Args args, Done&& done);
    void refuse(std::string_view error, Done&& done);

    net::Loop& loop_;
    std::list<Gather> gathers_;
    redis::Router router_;
    bool is_cluster_;
    resp::RequestParser parser_;
    std::vector<std::string_view> keys_;
    Lifetime lifetime_;
};

/// Like `resp::find_keys`, with what else has a slot. `keys` is empty at first.
void find_slotted(const resp::Command& command, resp::Args args, std::vector<std::string_view>& keys);
/// Whether one shard's answer to the command would be only part of the truth.
[[nodiscard]] bool needs_every_shard(resp::Args args);

}  // namespace snowshed::proxy
