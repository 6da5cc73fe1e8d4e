#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace snowshed::resp {

/// A command's name and arguments.
using Args = std::span<const std::string_view>;

/// Reads clients' commands as Redis does, with Redis's limits and its words for what is malformed.
/// It remembers how far it got, so a command that arrives in pieces is scanned once.
class RequestParser {
public:
    enum class Status { complete, incomplete, malformed };

    /// `input` begins at a command's first byte, and after `incomplete` at that same byte again.
    Status parse(std::string_view input);

    /// After `complete`, and until the input changes. Empty for a blank line, which gets no reply.
    [[nodiscard]] Args args() const { return args_; }
    /// The command as an array of bulk strings, even if it came inline.
    [[nodiscard]] std::string_view encoded() const { return encoded_; }
    /// How many bytes of the input it took.
    [[nodiscard]] std::size_t size() const { return size_; }
    /// After `malformed`: the error to send, without its leading dash.
    [[nodiscard]] const std::string& error() const { return error_; }

    /// Redis takes only small commands from a client that has yet to authenticate.
    void set_trusted(bool trusted) { trusted_ = trusted; }

private:
    Status parse_array(std::string_view input);
    Status parse_inline(std::string_view input);
    Status read_length(std::string_view input, std::size_t& at, std::int64_t& length, bool of_array);
    Status refuse(std::string_view cause);

    std::vector<std::string_view> args_;
    std::string_view encoded_;
    std::size_t size_ = 0;
    std::size_t resume_at_ = 0;
    std::int64_t args_left_ = 0;
    bool trusted_ = true;
    std::string inline_command_;
    std::string error_;
};

}  // namespace snowshed::resp
