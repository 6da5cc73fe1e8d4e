// A command of the program, as plain data. Only main.cpp knows the parser of the command line.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace snowshed::cli {

enum class Exit : int {
    success = 0,
    fault = 1,       ///< The command ran and found, or met, something wrong.
    usage = 2,       ///< The command line is wrong.
    unfinished = 2,  ///< An error, in a command that keeps 1 for what it finds.
};

struct Option {
    /// "--json", "-c,--config", or "scenario" for words that follow the command.
    std::string names;
    std::string help;
    /// What the help calls its value, such as "FILE". Empty for a flag.
    std::string value_name{};
    std::string default_value{};
    bool required = false;
    bool repeats = false;
};

inline const Option config_option{
    .names = "-c,--config", .help = "The settings file", .value_name = "FILE", .required = true};

/// What was given, by each option's long name without its dashes.
class Arguments {
public:
    using Values = std::map<std::string, std::vector<std::string>>;

    explicit Arguments(Values values) : values_(std::move(values)) {}

    /// Whether it was given or has a default.
    [[nodiscard]] bool has(const std::string& name) const { return !all(name).empty(); }
    [[nodiscard]] std::string text(const std::string& name) const { return has(name) ? all(name).back() : ""; }
    [[nodiscard]] const std::vector<std::string>& all(const std::string& name) const { return values_.at(name); }

private:
    Values values_;
};

struct Command {
    std::string name;
    std::string summary;
    std::vector<Option> options;
    /// An error, or an exception, is printed and ends the program.
    Expected<Exit> (*run)(const Arguments&);
    Exit on_error = Exit::fault;
};

/// In the order of the help.
[[nodiscard]] std::vector<Command> all_commands();

/// These print the message on standard error, safe for a terminal, and return how the program is to end.
Exit complain(Exit exit, std::string_view message);
[[nodiscard]] Exit complain_of_usage(std::string_view message);

/// To the hard limit. Each connection takes a descriptor, and the usual soft limit is 1,024.
void raise_descriptor_limit();

}  // namespace snowshed::cli
