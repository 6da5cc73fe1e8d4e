#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "cli/commands/command.hpp"
#include "wording/spelling.hpp"

namespace snowshed::cli {
namespace {

constexpr auto description = "Snowshed keeps a database alive when the Redis cache in front of it fails.";
constexpr auto footer =
    "snowshed COMMAND --help describes a command.\n"
    "Exit status: 0 for success, 1 for a fault, 2 for a wrong command line.";

void declare(CLI::App& parser, const Option& option) {
    if (option.value_name.empty()) {
        parser.add_flag(option.names, option.help)->disable_flag_override();
        return;
    }
    auto* const added = parser.add_option(option.names)->description(option.help)->type_name(option.value_name);
    added->required(option.required)->default_str(option.default_value);
    if (option.repeats) added->expected(1, -1)->allow_extra_args()->take_all();
}

Arguments arguments_of(const CLI::App& parser) {
    Arguments::Values values;
    for (const auto* option : parser.get_options()) {
        auto& given = values[option->get_single_name()] = option->results();
        if (given.empty() && !option->get_default_str().empty()) given = {option->get_default_str()};
    }
    return Arguments(std::move(values));
}

Exit run(int count, char** words) {
    CLI::App parser(description, "snowshed");
    parser.footer(footer)->require_subcommand(0, 1)->set_version_flag("--version", "snowshed " SNOWSHED_VERSION);
    parser.get_formatter()->label("SUBCOMMAND", "COMMAND");
    const auto commands = all_commands();
    std::vector<std::string_view> names;
    for (const auto& command : commands) {
        names.emplace_back(command.name);
        auto* const subcommand = parser.add_subcommand(command.name, command.summary)->group("Commands")->footer("");
        for (const auto& option : command.options) declare(*subcommand, option);
    }

    if (count > 1 && words[1][0] != '-' && std::ranges::count(names, words[1]) == 0) {
        return complain_of_usage(fmt::format("{} is not a command{}", words[1], suggestion(words[1], names)));
    }
    try {
        parser.parse(count, words);
    } catch (const CLI::Success& request) {
        parser.exit(request);
        return Exit::success;
    } catch (const CLI::ParseError& error) {
        return complain_of_usage(error.what());
    }

    for (const auto& command : commands) {
        if (!parser.got_subcommand(command.name)) continue;
        const auto exit = command.run(arguments_of(*parser.get_subcommand(command.name)));
        return exit ? *exit : complain(command.on_error, exit.error().message);
    }
    fmt::print(stderr, "{}", parser.help());
    return Exit::usage;
}

}  // namespace
}  // namespace snowshed::cli

int main(int count, char** words) {
    using namespace snowshed::cli;
    std::signal(SIGPIPE, SIG_IGN);  // a peer that leaves is an error to handle, not the end of the program
    std::signal(SIGXFSZ, SIG_IGN);  // and so is a file that may not grow
    try {
        return static_cast<int>(run(count, words));
    } catch (const std::exception& error) {
        return static_cast<int>(complain(Exit::fault, error.what()));
    }
}
