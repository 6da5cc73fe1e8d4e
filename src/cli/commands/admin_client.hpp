#pragma once

#include <memory>

#include "cli/commands/command.hpp"
#include "cli/settings/config.hpp"
#include "http/form.hpp"

namespace snowshed::cli {

inline const Option db_option{
    .names = "--db", .help = "The Redis database; by default that of the redis URL", .value_name = "N"};

/// A command's connection to the admin port of the daemon that a file describes.
class AdminClient {
public:
    /// A form may grow to this, and one more key, and still fit a request.
    static constexpr std::size_t roomy_form = 8192;

    /// Reads the file that --config names. Sends nothing yet.
    [[nodiscard]] static Expected<AdminClient> open(const Arguments& arguments);

    /// The body of a 200. An error says which address it tried and why it failed, or gives the daemon's words.
    [[nodiscard]] Expected<std::string> get(std::string_view path, const http::Form& form = {});
    [[nodiscard]] Expected<std::string> post(std::string_view path, const http::Form& form,
                                             Millis timeout = usual_timeout);

    [[nodiscard]] const net::Endpoint& endpoint() const { return access_.endpoint; }

private:
    static constexpr Millis usual_timeout = 15s;

    explicit AdminClient(AdminAccess access);
    [[nodiscard]] Expected<std::string> send(std::string_view path, const http::Form& form, Millis timeout);

    AdminAccess access_;
    std::unique_ptr<void, void (*)(void*)> handle_;
};

/// Those of the options that were given, under their own names.
[[nodiscard]] http::Form form_of(const Arguments& arguments, std::initializer_list<const char*> options);

/// Prints what the daemon wrote, keeping its line breaks and no other control character.
void print_lines(std::string_view text);

}  // namespace snowshed::cli
