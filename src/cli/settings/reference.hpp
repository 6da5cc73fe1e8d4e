#pragma once

#include <string>

#include "cli/settings/config.hpp"

namespace snowshed::cli {

/// The text of docs/settings.md.
[[nodiscard]] std::string reference_page();

/// The settings that apply, defaults included and secrets hidden, a line each.
[[nodiscard]] std::string settings_in_force(const Config& config);
[[nodiscard]] std::string settings_in_force(const OriginConfig& origin);
[[nodiscard]] std::string settings_in_force(const FeedConfig& feed);
[[nodiscard]] std::string settings_in_force(const Config& config, RuleConfig rule);

}  // namespace snowshed::cli
