#pragma once

#include <span>
#include <string>

#include "drill/trial.hpp"

namespace snowshed::drill {

struct Heat {
    Scenario scenario;
    std::vector<Trial> trials;
};

/// What the columns mean.
[[nodiscard]] std::string_view legend();
/// One scenario's table, 80 columns wide.
[[nodiscard]] std::string table(const Heat& heat);
[[nodiscard]] std::string json(std::span<const Heat> heats);

}  // namespace snowshed::drill
