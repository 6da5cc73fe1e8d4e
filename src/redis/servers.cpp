#include "redis/servers.hpp"

#include <algorithm>

namespace snowshed::redis {

Server::Server(net::Loop& loop, Directory& directory, net::Endpoint endpoint, Duration timeout)
    : loop_(loop), directory_(directory), endpoint_(std::move(endpoint)), timeout_(timeout) {}

void Server::send(Database db, resp::Protocol protocol, std::string_view command, Pipeline::Done&& done) {
    if (!outage_ || loop_.now() - outage_->since <= timeout_) [[likely]] {
        return pipeline_for(db, protocol).send(command, std::move(done));
    }
    ++calls_due_;
    loop_.post(lifetime_.guard([this, done = std::move(done), error = outage_->error] {
        --calls_due_;
        done(fail(error));
    }));
}

Pipeline& Server::pipeline_for(Database db, resp::Protocol protocol) {
    for (const auto& lane : lanes_) {
        if (lane.db == db && lane.protocol == protocol) return *lane.pipeline;
    }
    auto pipeline = std::make_unique<Pipeline>(loop_, directory_.target(endpoint_),
                                               directory_.data_greeting(db, protocol), timeout_);
    return *lanes_.emplace_back(Lane{db, protocol, std::move(pipeline)}).pipeline;
}

void Server::abort(Time made_before) {
    for (const auto& lane : lanes_) {
        if (!lane.pipeline->is_older_than(made_before)) continue;
        ++calls_due_;
        loop_.post(lifetime_.guard([this, pipeline = lane.pipeline.get(), made_before] {
            --calls_due_;
            if (pipeline->is_older_than(made_before)) pipeline->abort(Fault::redis, "it is no longer the primary");
        }));
    }
}

void Server::close_idle() {
    for (const auto& lane : lanes_) {
        if (lane.pipeline->ready() && lane.pipeline->idle()) lane.pipeline->close();
    }
}

bool Server::idle() const {
    return calls_due_ == 0 && std::ranges::all_of(lanes_, [](const Lane& lane) { return lane.pipeline->idle(); });
}

Servers::Servers(net::Loop& loop, Directory& directory, Duration timeout)
    : loop_(loop), directory_(directory), timeout_(timeout) {
    read_layout();
}

Server& Servers::at(const net::Endpoint& endpoint) {
    return servers_.try_emplace(endpoint, loop_, directory_, endpoint, timeout_).first->second;
}

void Servers::read_layout() {
    version_ = directory_.version();
    layout_ = directory_.layout();
    std::vector<Server*> primaries;
    for (const auto& primary : layout_->primaries) {
        auto& server = *primaries.emplace_back(&at(primary.endpoint));
        if (server.is_down() && !primary.outage) server.close_idle();
        server.set_outage(primary.outage);
    }
    any_ = primaries.empty() ? nullptr : &at(layout_->any()->endpoint);
    owners_.clear();
    if (!layout_->owners) return;
    // Any node can say that a slot is not served.
    for (const auto owner : *layout_->owners) owners_.push_back(owner == no_owner ? any_ : primaries[owner]);
}

void Servers::tidy() {
    read_layout();
    for (auto each = servers_.begin(); each != servers_.end();) {
        auto& server = each->second;
        if (const auto* const primary = layout_->find(server.endpoint())) {
            server.abort(primary->server_changed);
            ++each;
        } else if (server.idle()) {
            each = servers_.erase(each);
        } else {
            // A Cluster node that is alive redirects what it should not run. Any other would run it, and lose it.
            if (!directory_.is_cluster() || server.is_down()) server.abort(Time::max());
            server.set_outage({});
            ++each;
        }
    }
}

}  // namespace snowshed::redis
