#include "cli/commands/command.hpp"

namespace snowshed::cli {

// Each is defined in the file of its name.
Command serve_command();
Command check_command();
Command status_command();
Command explain_command();
Command invalidate_command();
Command warm_command();
Command settings_command();
Command demo_command();
Command drill_command();
Command audit_command();
Command respread_command();
Command manual_command();

std::vector<Command> all_commands() {
    return {serve_command(),      check_command(), status_command(),   explain_command(),
            invalidate_command(), warm_command(),  settings_command(), demo_command(),
            drill_command(),      audit_command(), respread_command(), manual_command()};
}

}  // namespace snowshed::cli
