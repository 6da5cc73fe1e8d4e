#include "cli/command.hpp"

namespace snowshed::cli {

// Each is defined in the file of its name.

std::vector<Command> all_commands() {
    return {};
}

}  // namespace snowshed::cli
