#include "redis/deployment.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "redis/finder.hpp"
#include "redis/heartbeat.hpp"
#include "redis/tracker.hpp"
#include "resp/slots.hpp"

namespace snowshed::redis {
namespace {

constexpr Duration tolerated_outage = 2s;

/// Redis refuses a prefix that begins with another.
std::vector<std::string> without_overlaps(std::vector<std::string> prefixes) {
    prefixes.emplace_back(own_prefix);
    std::ranges::sort(prefixes);
    std::vector<std::string> kept;
    for (auto& prefix : prefixes) {
        if (kept.empty() || !prefix.starts_with(kept.back())) kept.push_back(std::move(prefix));
    }
    return kept;
}

std::size_t owner_of(const ShardMap& map, std::uint16_t slot) {
    return map.owners.empty() ? 0 : map.owners[slot];
}

std::uint16_t first_slot(const ShardMap& map, std::size_t owner) {
    const auto found = std::ranges::find(map.owners, owner);
    return found == map.owners.end() ? 0 : static_cast<std::uint16_t>(found - map.owners.begin());
}

bool loses_slots(const ShardMap& before, const ShardMap& after, const net::Endpoint& primary) {
    const auto index = [&](const ShardMap& map) {
        return std::ranges::find(map.primaries, primary) - map.primaries.begin();
    };
    const auto was = index(before);
    const auto is = index(after);
    for (std::size_t slot = 0; slot < before.owners.size(); ++slot) {
        if (before.owners[slot] == was && after.owners[slot] != is) return true;
    }
    return false;
}

}  // namespace

/// One tracker for each primary that the finder names.
class Deployment::Shards {
public:
    Shards(net::Loop& loop, Directory& directory, std::string node, ContactListener& listener)
        : context_{loop, directory, listener, without_overlaps({}), [this] { on_tried(); }},
          node_(std::move(node)),
          finder_(Finder::start(loop, directory, [this](const Expected<ShardMap>& map) { on_found(map); })) {}

    void track(std::vector<std::string> prefixes) {
        prefixes = without_overlaps(std::move(prefixes));
        if (std::exchange(context_.prefixes, prefixes) == prefixes) return;
        for (const auto& tracker : trackers_) tracker->retrack();
    }

    [[nodiscard]] Reach reach(std::string_view key) const {
        if (trackers_.empty()) return {.link = search_outage_ ? Link::down : Link::up};
        const auto index = index_of(key);
        if (index >= trackers_.size()) return {};
        return {trackers_[index]->link(), trackers_[index]->contact()};
    }

    void sync(Task done) {
        if (trackers_.empty()) return context_.loop.post(std::move(done));
        if (trackers_.size() == 1) return trackers_.front()->sync(std::move(done));
        const auto barrier = std::make_shared<std::pair<std::size_t, Task>>(trackers_.size(), std::move(done));
        for (const auto& tracker : trackers_) {
            tracker->sync([barrier] {
                if (--barrier->first == 0) barrier->second();
            });
        }
    }

    void when_tried(Task done) {
        awaiting_attempts_.push_back(std::move(done));
        announce_attempts();
    }

    void report_refused_write(std::string_view key) {
        const auto index = index_of(key);
        if (index < trackers_.size()) trackers_[index]->suspect_writes(tags_[index]);
    }

    void report_redirect(const net::Endpoint& from, const net::Endpoint& to) {
        context_.loop.post(lifetime_.guard([this, from, to] {
            finder_->hurry();
            // What was read there is held under this primary's contact, and nobody would report a change to it.
            const auto* const destination = find(to);
            if (destination != nullptr && destination->in_contact()) return;
            if (auto* const source = find(from)) source->renew();
        }));
    }

private:
    [[nodiscard]] std::size_t index_of(std::string_view key) const {
        return map_.owners.empty() ? 0 : map_.owners[resp::slot_of(key)];
    }

    [[nodiscard]] Tracker* find(const net::Endpoint& primary) const {
        const auto found = std::ranges::find(map_.primaries, primary);
        return found == map_.primaries.end()
                   ? nullptr
                   : trackers_[static_cast<std::size_t>(found - map_.primaries.begin())].get();
    }

    void on_found(const Expected<ShardMap>& map) {
        if (map) {
            if (search_outage_ && !trackers_.empty()) log::info("Failovers of Redis can be followed again");
            search_outage_.reset();
            if (*map != map_) adopt(*map);
        } else if (!search_outage_) {
            log::warning("{}: {}", trackers_.empty() ? "Redis cannot be found" : "A failover of Redis would go unseen",
                         map.error().message);
            search_outage_ = Outage{context_.loop.now(), map.error()};
            publish();
        }
    }

    void adopt(const ShardMap& next) {
        // The listener is told only while the trackers and the map agree, since it may ask about a key.
        std::vector<ContactId> lost(trackers_.size());
        for (std::size_t index = 0; index < trackers_.size(); ++index) {
            if (std::ranges::find(next.primaries, map_.primaries[index]) != next.primaries.end()) continue;
            log::warning("Redis at {} is no longer a primary", map_.primaries[index].to_string());
            lost[index] = trackers_[index]->retire();
        }
        std::vector<std::unique_ptr<Tracker>> trackers;
        std::vector<Tracker*> shrunk;
        tags_.clear();
        for (const auto& primary : next.primaries) {
            const auto slot = first_slot(next, trackers.size());
            tags_.push_back(next.owners.empty() ? "trial" : resp::tag_of_slot(slot));
            if (const auto kept = std::ranges::find(map_.primaries, primary); kept != map_.primaries.end()) {
                trackers.push_back(std::move(trackers_[static_cast<std::size_t>(kept - map_.primaries.begin())]));
                if (loses_slots(map_, next, primary)) shrunk.push_back(trackers.back().get());
                continue;
            }
            const auto previous = owner_of(map_, slot);
            const ContactId inherited = previous < lost.size() ? std::exchange(lost[previous], 0) : 0;
            trackers.push_back(std::make_unique<Tracker>(context_, primary, published_, inherited));
        }
        trackers_ = std::move(trackers);
        map_ = next;
        owners_ = next.owners.empty() ? nullptr : std::make_shared<const SlotOwners>(next.owners);
        publish();
        for (const auto contact : lost) {
            if (contact != 0) context_.listener.on_ended(contact);
        }
        for (auto* const tracker : shrunk) tracker->renew();
    }

    void on_tried() {
        if (!std::ranges::all_of(trackers_, &Tracker::in_contact)) finder_->hurry();
        publish();
    }

    void publish() {
        auto layout = std::make_shared<Layout>(Layout{.owners = owners_});
        if (trackers_.empty()) layout->outage = search_outage_;
        for (std::size_t index = 0; index < trackers_.size(); ++index) {
            const auto& tracker = *trackers_[index];
            layout->primaries.push_back({tracker.primary(), tracker.outage(), tracker.server_changed()});
        }
        context_.directory.publish(std::move(layout));
        published_ = true;
        place_heartbeat();
        announce_attempts();
    }

    void place_heartbeat() {
        if (trackers_.empty() || !std::ranges::all_of(trackers_, &Tracker::in_contact)) return heartbeat_.reset();
        if (heartbeat_ && find(heartbeat_->primary()) != nullptr) return;
        // A Cluster passes messages between its nodes, so the fleet can spread over them.
        const auto& primary = map_.primaries[std::hash<std::string>()(node_) % trackers_.size()];
        heartbeat_.emplace(context_.loop, context_.directory, primary, node_, context_.listener);
    }

    void announce_attempts() {
        if (!published_ || !std::ranges::all_of(trackers_, &Tracker::tried)) return;
        for (auto& done : std::exchange(awaiting_attempts_, {})) context_.loop.post(std::move(done));
    }

    Tracker::Context context_;
    std::string node_;
    ShardMap map_;
    std::shared_ptr<const SlotOwners> owners_;
    // Both in the order of the map's primaries.
    std::vector<std::unique_ptr<Tracker>> trackers_;
    std::vector<std::string_view> tags_;
    std::optional<Outage> search_outage_;
    bool published_ = false;
    std::vector<Task> awaiting_attempts_;
    std::optional<Heartbeat> heartbeat_;
    std::unique_ptr<Finder> finder_;
    Lifetime lifetime_;
};

Expected<std::unique_ptr<Deployment>> Deployment::open(net::Loop& loop, Url url, std::string node,
                                                       ContactListener& listener) {
    auto directory = Directory::open(std::move(url), node);
    if (!directory) return fail(directory.error());
    std::unique_ptr<Deployment> deployment(new Deployment);
    deployment->directory_ = std::move(*directory);
    deployment->shards_ = std::make_unique<Shards>(loop, *deployment->directory_, std::move(node), listener);
    return deployment;
}

Deployment::~Deployment() = default;

void Deployment::track(std::vector<std::string> prefixes) {
    shards_->track(std::move(prefixes));
}

Reach Deployment::reach(std::string_view key) const {
    return shards_->reach(key);
}

void Deployment::sync(Task done) {
    shards_->sync(std::move(done));
}

void Deployment::when_tried(Task done) {
    shards_->when_tried(std::move(done));
}

void Deployment::report_refused_write(std::string_view key) {
    shards_->report_refused_write(key);
}

void Deployment::report_redirect(const net::Endpoint& from, const net::Endpoint& to) {
    shards_->report_redirect(from, to);
}

Expected<Target> Deployment::target(std::optional<std::string_view> key) const {
    const auto layout = directory_->layout();
    const auto* primary = key ? layout->owner_of(*key) : nullptr;
    if (primary == nullptr) primary = layout->any();
    if (primary == nullptr) return fail(layout->why_empty());
    if (primary->outage && Clock::now() - primary->outage->since > tolerated_outage)
        return fail(primary->outage->error);
    return directory_->target(primary->endpoint);
}

bool Deployment::is_replaced(const Target& target) const {
    return directory_->layout()->find(target.endpoint) == nullptr;
}

}  // namespace snowshed::redis
