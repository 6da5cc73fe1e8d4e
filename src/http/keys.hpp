#pragma once

#include "core/engine.hpp"
#include "http/connection.hpp"
#include "http/gate.hpp"

namespace snowshed::http {

/// The HTTP face: GET, HEAD and DELETE of /keys/KEY, for read-through rules. A `Service`; the engine outlives it.
class Keys {
public:
    Keys(Engine& engine, Gate gate) : engine_(engine), gate_(std::move(gate)) {}

    void operator()(const Request& request, Connection& connection) const;

private:
    [[nodiscard]] const Rule* rule_of(const Pin& pin, std::string_view key) const;
    void read(const Pin& pin, const Rule& rule, const std::string& key, const Request& request,
              Connection& connection) const;
    void remove(const Rule& rule, const std::string& key, Connection& connection) const;

    Engine& engine_;
    Gate gate_;
};

}  // namespace snowshed::http
