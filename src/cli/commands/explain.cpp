#include "cli/commands/admin_client.hpp"

namespace snowshed::cli {
namespace {

Expected<Exit> run_explain(const Arguments& arguments) {
    return AdminClient::open(arguments)
        .and_then([&](AdminClient daemon) { return daemon.get("/explain", form_of(arguments, {"key", "db"})); })
        .map([](const std::string& text) {
            print_lines(text);
            return Exit::success;
        });
}

}  // namespace

Command explain_command() {
    return {"explain",
            "Say where the running daemon has a key, and how a read of it would end",
            {config_option, {.names = "key", .help = "The key", .value_name = "KEY", .required = true}, db_option},
            run_explain};
}

}  // namespace snowshed::cli
