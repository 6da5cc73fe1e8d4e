#include "resp/reply.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"

namespace snowshed::resp {
namespace {

/// A type, and a length of 32 bits.
constexpr std::size_t longest_header = 11;

bool ends_line(std::string_view input, std::size_t at) {
    return input[at] == '\r' && input[at + 1] == '\n';
}

bool read_size(std::string_view digits, std::uint32_t& size) {
    const auto [stop, fault] = std::from_chars(digits.begin(), digits.end(), size);
    return fault == std::errc() && stop == digits.end() && (digits[0] != '0' || digits.size() == 1);
}

}  // namespace

ReplyScanner::Status ReplyScanner::scan(std::string_view input) {
    if (frames_left_ == 0) {
        at_ = 0;
        searched_ = 0;
        frames_left_ = 1;
    }
    for (; frames_left_ > 0; --frames_left_) {
        if (at_ == input.size()) return Status::incomplete;
        // Lines are short, and these loops beat a call to memchr.
        auto end = at_ + 1;
        switch (const char type = input[at_]) {
            case '+':
            case '-':
            case ':':
            case '_':
            case ',':
            case '#':
            case '(':
                end = std::max(end, searched_);
                while (end + 1 < input.size() && !ends_line(input, end)) ++end;
                searched_ = end;
                if (end + 1 >= input.size()) return Status::incomplete;
                break;
            case '$':
            case '=':
            case '!':
            case '*':
            case '~':
            case '>':
            case '%':
            case '|': {
                while (end < input.size() && end < at_ + longest_header && input[end] != '\r') ++end;
                if (end + 1 >= input.size()) return Status::incomplete;
                if (!ends_line(input, end)) return Status::malformed;
                const std::string_view digits(&input[at_ + 1], &input[end]);
                if (std::uint32_t size = 0; !read_size(digits, size)) {
                    if (digits != "-1" || (type != '$' && type != '*')) return Status::malformed;
                } else if (type == '$' || type == '=' || type == '!') {
                    end += std::size_t{size} + 2;
                    if (end + 1 >= input.size()) return Status::incomplete;
                    if (!ends_line(input, end)) return Status::malformed;
                } else {
                    frames_left_ += std::int64_t{size} * (type == '%' || type == '|' ? 2 : 1);
                    if (type == '|') ++frames_left_;  // attributes come before the reply that they describe
                }
                break;
            }
            default:
                return Status::malformed;
        }
        at_ = end + 2;
    }
    return Status::complete;
}

bool Reply::is_error(std::string_view code) const {
    return is_error() && text().substr(0, text().find(' ')) == code;
}

bool Reply::is_nil() const {
    return frame_.starts_with('_') || frame_.starts_with("$-") || frame_.starts_with("*-");
}

bool Reply::is_aggregate() const {
    return !frame_.empty() && std::string_view("*~%>").find(frame_.front()) != std::string_view::npos && !is_nil();
}

std::string_view Reply::text() const {
    if (frame_.size() < 3 || is_nil() || is_aggregate()) return {};
    const char type = frame_.front();
    auto body = frame_.substr(0, frame_.size() - 2);
    if (type != '$' && type != '=' && type != '!') return body.substr(1);
    body.remove_prefix(body.find('\r') + 2);
    return type == '=' ? body.substr(std::min(body.size(), std::string_view("txt:").size())) : body;
}

std::int64_t Reply::integer() const {
    return parse_integer(text()).value_or(0);
}

std::vector<Reply> Reply::elements() const {
    std::vector<Reply> parts;
    if (!is_aggregate()) return parts;
    ReplyScanner scanner;
    for (auto rest = frame_.substr(frame_.find('\r') + 2); scanner.scan(rest) == ReplyScanner::Status::complete;) {
        parts.emplace_back(rest.substr(0, scanner.size()));
        rest.remove_prefix(scanner.size());
    }
    return parts;
}

}  // namespace snowshed::resp
