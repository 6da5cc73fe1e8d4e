#include "cli/commands/command.hpp"
#include "cli/settings/reference.hpp"

namespace snowshed::cli {

Command settings_command() {
    return {"settings", "Print the reference of the settings file", {}, [](const Arguments&) -> Expected<Exit> {
                fmt::print("{}", reference_page());
                return Exit::success;
            }};
}

}  // namespace snowshed::cli
