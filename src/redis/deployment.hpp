#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/interface/contact.hpp"
#include "net/loop.hpp"
#include "redis/directory.hpp"
#include "redis/url.hpp"

namespace snowshed::redis {

/// Finds the primaries (standalone, by Sentinel or in a Cluster), keeps a pinged tracking connection to each, and
/// tells the listener what it hears. Lives on the engine's loop; only what says so may be used from other threads.
class Deployment {
public:
    /// `node` names this node in heartbeats and in its connections' names, and is the same after a restart.
    /// Fails only for unusable TLS files: Redis itself may be absent.
    [[nodiscard]] static Expected<std::unique_ptr<Deployment>> open(net::Loop& loop, Url url, std::string node,
                                                                    ContactListener& listener);
    ~Deployment();

    /// Tracks these prefixes, which may overlap or be empty, besides Snowshed's own. A change makes new contacts.
    void track(std::vector<std::string> prefixes);
    /// While a first or a broken contact is being made and has not yet failed, the link is `up` and the contact is
    /// one that will never be confirmed.
    [[nodiscard]] Reach reach(std::string_view key) const;
    /// Calls back, later, once every change that any primary made before this call has reached the listener, or the
    /// contact with that primary has been ended or lost.
    void sync(Task done);
    /// Calls back, later, once the first attempt at every primary has succeeded or failed, for the prefixes last given.
    void when_tried(Task done);
    /// The key's primary refused or blocked a write. Its link is read-only until a trial write succeeds.
    void report_refused_write(std::string_view key);

    // The rest is for any thread.

    [[nodiscard]] const Url& url() const { return directory_->url(); }
    /// The layout, and `Directory::Watch` to hear of changes to it.
    [[nodiscard]] Directory& directory() const { return *directory_; }
    /// The key's primary, or with no key any primary. An error once it has been down for over 2 s.
    [[nodiscard]] Expected<Target> target(std::optional<std::string_view> key) const;
    /// Whether that server is no longer a primary. Ask when a `Directory::Watch` fires.
    [[nodiscard]] bool is_replaced(const Target& target) const;
    /// A Cluster node has sent a command on to another.
    void report_redirect(const net::Endpoint& from, const net::Endpoint& to);

private:
    class Shards;
    Deployment() = default;

    std::unique_ptr<Directory> directory_;
    std::unique_ptr<Shards> shards_;
};

}  // namespace snowshed::redis
