#include "cli/commands/command.hpp"

#include <sys/resource.h>

#include <cstdio>

#include "base/log.hpp"
#include "base/text.hpp"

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

Exit complain(Exit exit, std::string_view message) {
    fmt::print(stderr, "snowshed: {}\n", printable(message));
    return exit;
}

Exit complain_of_usage(std::string_view message) {
    complain(Exit::usage, message);
    fmt::print(stderr, "Run with --help for the commands and their options.\n");
    return Exit::usage;
}

void raise_descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0) log::warning("cannot raise the limit on open files");
}

}  // namespace snowshed::cli
