#pragma once

#include "cli/settings/setting_table.hpp"

namespace snowshed::cli::types {

struct WarmFrom {
    static Expected<WarmConfig> read(const Value& value);
    static std::string show(const WarmConfig& warm);
};

}  // namespace snowshed::cli::types
