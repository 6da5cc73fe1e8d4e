// A contact is one unbroken spell of hearing about changes from one Redis primary. Every memory entry carries the
// contact under which it was read, and is trusted only as far as that contact is.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace snowshed {

/// Each is new: counted from 1 to `last_contact_id`, and round again. 0 is no contact.
using ContactId = std::uint16_t;
/// The numbers above are the engine's, for copies made before their primary has ever been reached.
inline constexpr ContactId last_contact_id = 0xf000;

enum class Link : std::uint8_t {
    up,
    read_only,  ///< Answers reads but refuses or blocks writes: out of memory, paused, short of replicas.
    down,
};

/// How a key's primary stands.
struct Reach {
    Link link = Link::down;
    /// The present contact; while the link is down, the lost one; 0 if there has been none.
    ContactId contact = 0;
};

struct NewContact {
    ContactId id = 0;
    /// The primary's place in the deployment: empty for standalone and Sentinel, its address in a Cluster.
    std::string shard;
    /// Differs whenever acknowledged writes may have been lost: after a restart or a promotion.
    std::string history;
    Duration uptime{};
    /// Some database has been emptied or swapped since the primary started.
    bool was_flushed = false;
};

/// What the Redis tier tells the engine, on the engine's thread.
class ContactListener {
public:
    /// Tracking is on, and connections that this node abandoned earlier have been killed. Every earlier contact
    /// has been ended or lost, unless it is with another shard.
    virtual void on_contact(const NewContact& contact) = 0;
    /// Every change that the primary made before this time has been reported.
    virtual void on_confirmed(ContactId contact, Time through) = 0;
    /// The contact broke, and the primary cannot be reached. Its entries are served as unconfirmed.
    virtual void on_lost(ContactId contact) = 0;
    /// The contact broke or was replaced, or was lost and its keys have a primary again. Its entries must be checked.
    virtual void on_ended(ContactId contact) = 0;
    /// A tracked key was written, deleted, evicted or has expired, in some database.
    virtual void on_changed(std::string_view key) = 0;
    /// Some database was flushed.
    virtual void on_flushed() = 0;
    /// How many nodes, this one included, have been heard in the last few seconds. Only while all shards are up.
    virtual void on_nodes_seen(unsigned nodes) = 0;

protected:
    ~ContactListener() = default;
};

}  // namespace snowshed
