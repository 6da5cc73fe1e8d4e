#include "proxy/replies/errors.hpp"

#include "base/text.hpp"
#include "resp/writer.hpp"

namespace snowshed::proxy::errors {

std::string refusal(const resp::Command& command, resp::Args args, std::string_view reason) {
    if (!command.has(resp::Flag::unknown))
        return command.accepts(args.size()) ? std::string(reason) : wrong_arity(command.name);
    constexpr std::size_t room = 128;
    std::string shown;
    for (const auto arg : args.subspan(1)) {
        if (shown.size() < room) shown += fmt::format("'{}' ", arg.substr(0, room - shown.size()));
    }
    return resp::error(
        fmt::format("ERR unknown command '{}', with args beginning with: {}", args[0].substr(0, room), shown));
}

std::string wrong_arity(std::string_view name) {
    return resp::error(fmt::format("ERR wrong number of arguments for '{}' command", name));
}

std::string of(const Error& error) {
    return resp::error((error.retryable() ? "TRYAGAIN " : "ERR ") + printable(error.message));
}

std::string of(const Answer& answer) {
    if (answer.is_forbidden) return resp::error(*answer.bytes);
    return answer.wrong_type ? std::string(wrong_type) : of(Error{Fault::origin, *answer.bytes});
}

}  // namespace snowshed::proxy::errors
