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
[[nodiscard]] std::string heading(const Scenario& scenario);
[[nodiscard]] std::vector<std::string> columns(const Scenario& scenario);
[[nodiscard]] std::vector<std::string> cells(const Trial& trial);
/// What the columns do not tell, in sentences.
[[nodiscard]] std::vector<std::string> remarks(const Scenario& scenario, const Trial& trial);

/// One scenario's table, 80 columns wide.
[[nodiscard]] std::string table(const Heat& heat);
[[nodiscard]] std::string json(std::span<const Heat> heats);

}  // namespace snowshed::drill
