// The kinds of value that only feeds take, in the manner of value_types.hpp.
#pragma once

#include "cli/settings/setting_table.hpp"

namespace snowshed::cli::types {

/// One text, or a list of them.
struct Texts {
    static Expected<std::vector<std::string>> read(const Value& value);
    static std::string show(const std::vector<std::string>& texts);
};

/// A table's name, `{ table = "NAME", PLACEHOLDER = "COLUMN" }`, or a list of either.
struct Watches {
    static Expected<std::vector<feeds::Watch>> read(const Value& value);
    static std::string show(const std::vector<feeds::Watch>& watches);
};

/// librdkafka's. Only their names are shown.
struct Properties {
    static Expected<std::map<std::string, std::string>> read(const Value& value);
    static std::string show(const std::map<std::string, std::string>& properties);
};

}  // namespace snowshed::cli::types
