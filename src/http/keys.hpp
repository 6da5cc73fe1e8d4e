#pragma once

#include <vector>

#include "core/engine.hpp"
#include "http/connection.hpp"
#include "http/gate.hpp"

namespace snowshed::http {

/// The HTTP face: GET, HEAD and DELETE of /keys/KEY, for read-through rules. A `Service`; the engine outlives it.
class Keys {
public:
    /// `is_json` says of each rule, in order, whether its values are JSON.
    Keys(Engine& engine, Gate gate, std::vector<bool> is_json);

    void operator()(const Request& request, Connection& connection) const;

private:
    [[nodiscard]] const Rule* rule_of(std::string_view key) const;
    void read(const Rule& rule, const std::string& key, const Request& request, Connection& connection) const;
    void remove(const Rule& rule, const std::string& key, Connection& connection) const;

    Engine& engine_;
    Gate gate_;
    std::vector<bool> is_json_;
    std::vector<Database> databases_;
};

}  // namespace snowshed::http
