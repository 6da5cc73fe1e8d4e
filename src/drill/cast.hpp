#pragma once

#include <map>
#include <stop_token>

#include "drill/contender.hpp"

namespace snowshed::drill {

/// One trial's Redis and nodes, and the plain things to do with them. Each throws if it cannot be done, or when
/// stopped.
class Cast {
public:
    Cast(const Scenario& scenario, const Contender& contender, Database& database, std::stop_token stop);

    [[nodiscard]] Stage stage() const { return stage_; }
    [[nodiscard]] Fleet& fleet() { return fleet_; }
    [[nodiscard]] std::vector<std::uint16_t> ports() const;

    /// Reads the ids in one pipeline, and those that are refused again. Returns the ones that gave an early value.
    Ids read(lab::RedisClient& client, Ids ids) const;
    /// Deletes the ids' keys through the last node. Returns how many of the deletes it refused.
    std::size_t remove(const Ids& ids) const;

    /// Meanwhile it watches the nodes' processes.
    void wait_until(Time end);
    void wait_for(std::string_view what, const std::function<bool()>& condition) const;
    /// The most that a process's resident memory has grown since the first `wait_until`.
    [[nodiscard]] std::optional<std::size_t> memory_growth() const { return memory_growth_; }

private:
    void check_stop() const;

    std::string name_;
    std::stop_token stop_;
    lab::RedisServer redis_;
    Stage stage_;
    Fleet fleet_;
    std::map<pid_t, std::size_t> resident_before_;
    std::optional<std::size_t> memory_growth_;
};

}  // namespace snowshed::drill
