#include "cli/command.hpp"
#include "cli/reference.hpp"

namespace snowshed::cli {

Command settings_command() {
    return {"settings", "Print the reference of the settings file", {}, [](const Arguments&) -> Expected<Exit> {
                fmt::print("{}", reference_page());
                return Exit::success;
            }};
}

}  // namespace snowshed::cli
