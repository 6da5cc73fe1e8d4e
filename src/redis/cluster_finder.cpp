#include "redis/cluster_finder.hpp"

#include "base/random.hpp"
#include "base/text.hpp"
#include "redis/fields.hpp"

namespace snowshed::redis {

ClusterFinder::ClusterFinder(net::Loop& loop, const Directory& directory, Found found)
    : Finder(loop),
      loop_(loop),
      directory_(directory),
      found_(std::move(found)),
      candidates_(directory.url().seeds),
      turn_(Random::fresh_seed() % candidates_.size()) {}  // so that a fleet does not all ask one node

void ClusterFinder::ask() {
    if (!informant_) {
        const auto& next = candidates_[turn_++ % candidates_.size()];
        informant_.emplace(loop_, directory_.target(next), directory_.greeting("slots"), patience);
    }
    if (!informant_->idle()) return;
    informant_->send(resp::command({"CLUSTER", "INFO"}), [this](const auto& reply) {
        if (!reply) return;
        informant_is_well_ = reply->is_error("NOPERM") || info_field(reply->text(), "cluster_state") == "ok";
        informant_epoch_ = parse_integer(info_field(reply->text(), "cluster_current_epoch")).value_or(0);
    });
    informant_->send(resp::command({"CLUSTER", "SLOTS"}), [this](const auto& reply) { on_slots(reply); });
}

void ClusterFinder::on_slots(const Expected<resp::Reply>& reply) {
    if (!reply) return move_on(reply.error());
    const auto informant = informant_->server();
    const auto distrust = [&](std::string_view cause) { move_on(server_error(informant, Fault::redis, cause)); };
    if (reply->is_error()) return distrust(printable(reply->text()));
    if (informant_epoch_ < epoch_ && (!informant_is_well_ || loop_.now() < last_believed_ + epoch_memory)) {
        return distrust("its slot map is out of date");
    }
    auto nodes = directory_.url().seeds;
    const auto map = read_slot_map(*reply, informant, nodes);
    if (map.primaries.empty()) return distrust("its cluster has no slots assigned");
    candidates_ = std::move(nodes);
    failures_ = 0;
    epoch_ = informant_epoch_;
    last_believed_ = loop_.now();
    if (!informant_is_well_) informant_.reset();
    found_(map);
}

void ClusterFinder::move_on(const Error& error) {
    informant_.reset();
    if (++failures_ < candidates_.size()) return ask();
    failures_ = 0;
    hurry();
    found_(fail(Fault::redis, "no node gives the slot map: {}", error.message));
}

}  // namespace snowshed::redis
