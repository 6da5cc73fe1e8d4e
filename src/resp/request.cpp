#include "resp/request.hpp"

#include <fmt/core.h>

#include <charconv>
#include <climits>
#include <optional>

#include "base/text.hpp"
#include "resp/writer.hpp"

namespace snowshed::resp {
namespace {

constexpr std::size_t longest_line = std::size_t{64} << 10U;
constexpr std::int64_t longest_argument = std::int64_t{512} << 20U;
constexpr std::size_t longest_command = std::size_t{1} << 30U;
constexpr std::int64_t most_untrusted_arguments = 10;
constexpr std::int64_t longest_untrusted_argument = 16384;

bool is_space(char letter) {
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

/// Takes the escape that follows a backslash inside double quotes.
char take_escape(std::string_view& line) {
    if (unsigned char byte = 0; line.size() >= 3 && line[0] == 'x' &&
                                std::from_chars(line.data() + 1, line.data() + 3, byte, 16).ptr == line.data() + 3) {
        line.remove_prefix(3);
        return static_cast<char>(byte);
    }
    const char letter = line.front();
    line.remove_prefix(1);
    const auto known = std::string_view("nrtba").find(letter);
    return known == std::string_view::npos ? letter : "\n\r\t\b\a"[known];
}

/// Takes one word of an inline command; nothing if its quotes do not balance.
std::optional<std::string> take_word(std::string_view& line) {
    std::string word;
    char quote = 0;
    while (!line.empty()) {
        const char letter = line.front();
        line.remove_prefix(1);
        if (quote == 0 && (letter == ' ' || letter == '\t' || letter == '\r')) return word;
        if (quote == 0 && (letter == '"' || letter == '\'')) {
            quote = letter;
        } else if (quote != 0 && letter == quote) {
            return line.empty() || is_space(line.front()) ? std::optional(word) : std::nullopt;
        } else if (letter == '\\' && !line.empty() && (quote == '"' || (quote == '\'' && line.front() == '\''))) {
            word += take_escape(line);
        } else {
            word += letter;
        }
    }
    return quote == 0 ? std::optional(word) : std::nullopt;
}

}  // namespace

RequestParser::Status RequestParser::parse(std::string_view input) {
    if (input.empty()) return Status::incomplete;
    return input.front() == '*' ? parse_array(input) : parse_inline(input);
}

[[gnu::always_inline]] inline RequestParser::Status RequestParser::read_length(std::string_view input, std::size_t& at,
                                                                               std::int64_t& length, bool of_array) {
    // Nearly every header is a few digits with no leading zero.
    std::size_t end = at + 1;
    length = 0;
    for (const auto stop = std::min(input.size(), at + 10); end < stop && input[end] >= '0' && input[end] <= '9';) {
        length = length * 10 + (input[end++] - '0');
    }
    const bool plain = end + 1 < input.size() && input[end] == '\r' && end > at + 1 && input[at + 1] != '0';
    if (!plain) [[unlikely]] {
        end = input.find('\r', at);
        if (end == std::string_view::npos && input.size() - at > longest_line) {
            return refuse(of_array ? "too big mbulk count string" : "too big bulk count string");
        }
        if (end == std::string_view::npos || end + 1 >= input.size()) return Status::incomplete;
        length = end == at ? 0 : parse_integer(input.substr(at + 1, end - at - 1)).value_or(INT64_MAX);
    }
    if (!of_array && input[at] != '$') {
        return refuse(fmt::format("expected '$', got '{}'", input[at] == '\r' || input[at] == '\n' ? ' ' : input[at]));
    }
    at = end + 2;
    return Status::complete;
}

RequestParser::Status RequestParser::parse_array(std::string_view input) {
    const bool resumed = resume_at_ != 0;
    std::size_t at = resume_at_;
    std::int64_t left = args_left_;
    resume_at_ = 0;
    args_.clear();
    if (!resumed) {
        if (const auto status = read_length(input, at, left, true); status != Status::complete) return status;
        if (left > INT_MAX) return refuse("invalid multibulk length");
        if (left > most_untrusted_arguments && !trusted_) return refuse("unauthenticated multibulk length");
    }
    bool is_tidy = input[at - 1] == '\n';
    for (; left > 0; --left) {
        const auto header = at;
        std::int64_t length = 0;
        const auto status = read_length(input, at, length, false);
        if (status == Status::malformed) return status;
        if (status == Status::complete) {
            if (length < 0 || length > longest_argument) return refuse("invalid bulk length");
            if (length > longest_untrusted_argument && !trusted_) return refuse("unauthenticated bulk length");
        }
        const auto bytes = static_cast<std::size_t>(length);
        if (status == Status::incomplete || input.size() - at < bytes + 2) {
            if (input.size() > longest_command) return refuse("a command may have at most 1 GiB");
            resume_at_ = header;
            args_left_ = left;
            return Status::incomplete;
        }
        args_.emplace_back(input.data() + at, bytes);
        is_tidy = is_tidy && input[at - 1] == '\n' && input.substr(at + bytes, 2) == "\r\n";
        at += bytes + 2;
    }
    if (resumed) return parse_array(input);  // the earlier pieces may have moved: point at them again
    size_ = at;
    encoded_ = input.substr(0, at);
    // Redis 7.0 skips line ends unread. Later servers hang up on a bad one, and so on all who share the connection.
    if (!is_tidy) [[unlikely]] {
        inline_command_.clear();
        write_command(inline_command_, args_);
        encoded_ = inline_command_;
    }
    return Status::complete;
}

RequestParser::Status RequestParser::parse_inline(std::string_view input) {
    const auto end = input.substr(0, longest_line + 1).find('\n');
    if (end == std::string_view::npos) {
        return input.size() > longest_line ? refuse("too big inline request") : Status::incomplete;
    }
    auto line = input.substr(0, end);
    line = line.substr(0, line.find('\0'));
    std::vector<std::string> words;
    while (true) {
        while (!line.empty() && is_space(line.front())) line.remove_prefix(1);
        if (line.empty()) break;
        auto word = take_word(line);
        if (!word) return refuse("unbalanced quotes in request");
        words.push_back(std::move(*word));
    }
    inline_command_.clear();
    write_array(inline_command_, words.size());
    for (const auto& word : words) write_bulk(inline_command_, word);
    const auto status = parse_array(inline_command_);
    size_ = end + 1;
    return status;
}

RequestParser::Status RequestParser::refuse(std::string_view cause) {
    error_ = fmt::format("ERR Protocol error: {}", cause);
    return Status::malformed;
}

}  // namespace snowshed::resp
