#include "cli/command.hpp"

namespace snowshed::cli {

// Each is defined in the file of its name.
Command demo_command();
Command drill_command();

std::vector<Command> all_commands() {
    return {demo_command(), drill_command()};
}

}  // namespace snowshed::cli
