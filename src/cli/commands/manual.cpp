#include "cli/commands/command.hpp"

namespace snowshed::cli {
namespace {

constexpr std::string_view opening = R"(.TH SNOWSHED 1
.SH NAME
snowshed \- keep a database alive when the Redis cache in front of it fails
.SH SYNOPSIS
.B snowshed
.I COMMAND
.RI [ OPTION ...]
.SH DESCRIPTION
Snowshed is a daemon that speaks the Redis protocol and HTTP.
It stands between applications and Redis, and bounds the load that reaches the database when keys expire together,
when one key takes most of the traffic, and when Redis or the database is slow or down.
.SH COMMANDS
)";

constexpr std::string_view closing = R"(.SH EXIT STATUS
0 for success, 1 for a fault and 2 for a wrong command line.
.B audit
exits with 1 when it finds a mass expiry, and with 2 when it could not finish.
.SH FILES
.TP
.I /etc/snowshed/snowshed.toml
The settings of
.BR snowshed.service .
.B snowshed settings
describes them all.
.TP
.I /etc/snowshed/environment
Lines of NAME=VALUE, for ${NAME} in the service's settings.
.TP
.I /var/lib/snowshed
The service's log of invalidations, which has to outlast restarts.
.TP
.I /usr/share/doc/snowshed
The manual.
.SH SEE ALSO
.BR redis\-server (1),
.BR systemctl (1)
)";

std::string roff(std::string_view text) {
    std::string escaped = "\\&";  // so that no line is taken for a request
    for (const char letter : text) {
        if (letter == '-' || letter == '\\') escaped += '\\';
        escaped += letter;
    }
    return escaped;
}

Expected<Exit> run_manual(const Arguments& /*arguments*/) {
    fmt::print("{}", opening);
    for (const auto& command : all_commands()) {
        fmt::print(".SS {}\n{}.\n", command.name, roff(command.summary));
        for (const auto& option : command.options) {
            fmt::print(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n", roff(option.names), roff(option.value_name),
                       roff(option.help));
            if (option.required) fmt::print("Required.\n");
            if (!option.default_value.empty()) fmt::print("Default: {}\n", roff(option.default_value));
        }
    }
    fmt::print("{}", closing);
    return Exit::success;
}

}  // namespace

Command manual_command() {
    return {"manual", "Print the source of the man page", {}, run_manual};
}

}  // namespace snowshed::cli
