#include "resp/reply.hpp"

#include <algorithm>
#include <charconv>
#include <climits>

#include "base/text.hpp"

namespace snowshed::resp {

ReplyScanner::Status ReplyScanner::scan(std::string_view input) {
    if (frames_left_ == 0) {
        at_ = 0;
        frames_left_ = 1;
    }
    while (frames_left_ > 0) {
        // Lines are short, and this loop beats a call to memchr.
        auto line_end = at_;
        while (line_end < input.size() && input[line_end] != '\r') ++line_end;
        if (line_end + 1 >= input.size()) return Status::incomplete;
        auto next = line_end + 2;
        std::int64_t parts = 0;
        switch (const char type = input[at_]) {
            case '+':
            case '-':
            case ':':
            case '_':
            case ',':
            case '#':
            case '(':
                break;
            case '$':
            case '=':
            case '!':
            case '*':
            case '~':
            case '>':
            case '%':
            case '|': {
                std::int64_t length = 0;
                const auto [stop, fault] = std::from_chars(&input[at_ + 1], &input[line_end], length);
                if (fault != std::errc() || stop != &input[line_end] || length < -1 || length > UINT_MAX) {
                    return Status::malformed;
                }
                if (length < 0) break;
                if (type == '$' || type == '=' || type == '!') {
                    next += static_cast<std::size_t>(length) + 2;
                } else {
                    parts = type == '%' || type == '|' ? 2 * length : length;
                    if (type == '|') ++parts;  // attributes come before the reply that they describe
                }
                break;
            }
            default:
                return Status::malformed;
        }
        if (next > input.size()) return Status::incomplete;
        at_ = next;
        frames_left_ += parts - 1;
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
