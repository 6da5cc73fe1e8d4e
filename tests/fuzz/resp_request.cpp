// Input: a byte of options, then what a client sends.
#include <fmt/core.h>

#include "base/text.hpp"
#include "fuzz/input.hpp"
#include "fuzz/target.hpp"
#include "resp/plain_get.hpp"
#include "resp/request.hpp"
#include "resp/writer.hpp"

namespace snowshed::fuzz {
namespace {

using resp::RequestParser;

struct Requests {
    std::string encoded;
    std::size_t consumed = 0;
    std::string error;

    bool operator==(const Requests&) const = default;
};

Requests read_requests(std::string_view bytes, std::size_t longest_piece, bool trusted = true) {
    Requests read;
    RequestParser parser;
    parser.set_trusted(trusted);
    for (Arrivals arrivals(bytes, longest_piece); arrivals.receive();) {
        auto status = parser.parse(arrivals.unread());
        for (; status == RequestParser::Status::complete; status = parser.parse(arrivals.unread())) {
            require(parser.size() > 0 && parser.size() <= arrivals.unread().size(), "a command takes bytes that came");
            if (!parser.args().empty()) {
                require(parser.encoded() == resp::command(parser.args()), "Redis is sent just what was understood");
                read.encoded += parser.encoded();
            }
            read.consumed += parser.size();
            arrivals.consume(parser.size());
        }
        if (status == RequestParser::Status::incomplete) continue;
        read.error = parser.error();
        require(read.error.starts_with("ERR ") && read.error.find_first_of("\r\n") == std::string::npos,
                "a refusal is one line");
        break;
    }
    return read;
}

std::string inline_command(resp::Args words) {
    std::string line;
    for (const auto word : words) {
        line += '"';
        for (const char letter : word) {
            if (letter == '"' || letter == '\\') line += '\\';
            line +=
                letter >= ' ' ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
        }
        line += "\" ";
    }
    return line + "\r\n";
}

void check_written_command(resp::Args words, std::size_t longest_piece) {
    const auto command = resp::command(words);
    for (const auto& sent : {command, inline_command(words)}) {
        require(read_requests(sent, longest_piece) == Requests{command, sent.size()}, "a command reads back");
        const auto all_but_one = std::string_view(sent).substr(0, sent.size() - 1);
        require(read_requests(all_but_one, SIZE_MAX) == Requests{}, "a command waits for its last byte");
    }
}

void check_short_cut(std::string_view sent) {
    const auto get = resp::read_plain_get(sent);
    if (get.size == 0) return;
    RequestParser parser;
    require(parser.parse(sent) == RequestParser::Status::complete && parser.size() == get.size &&
                parser.encoded() == sent.substr(0, get.size),
            "the short cut takes one tidy command");
    const auto args = parser.args();
    require(args.size() == 2 && same_word(args[0], "get") && args[1] == get.key, "the short cut finds the same key");
}

void run_resp_request(std::string_view bytes) {
    Input input(bytes);
    const auto options = input.byte();
    const std::size_t longest_piece = 1 + options % 32 + bytes.size() / 32;
    if ((options & 0x40U) != 0) {
        if (!input.empty()) check_written_command(input.fields(), longest_piece);
        return;
    }
    const bool trusted = (options & 0x20U) == 0;
    const auto sent = input.rest();
    check_short_cut(sent);
    const auto whole = read_requests(sent, SIZE_MAX, trusted);
    require(read_requests(sent, longest_piece, trusted) == whole, "splitting the bytes changes nothing");
    require(read_requests(whole.encoded, SIZE_MAX) == Requests{whole.encoded, whole.encoded.size()},
            "what is passed on reads the same");
}

Texts resp_request_seeds() {
    const auto pipeline = resp::command({"SET", "key", "a\r\nb", "PX", "100"}) + resp::command({"GET", ""});
    return {"\0"s + pipeline,
            "\x25" + pipeline,
            "\3" + resp::command({"gEt", "product:12"}),
            "\3" + resp::command({"GET", std::string(100, 'k')}),
            "\1*0\r\n*-1\r\n\r\n*1\r?$4\r\nPING??",
            "\2PING\nECHO \"a b\\x41\\n\\\"\" 'c\\'' x\"y\"\r\n",
            "\x41" + joined({"MSET", "a", "\"\\\0\xff\n"sv, "", "*1\r\n"})};
}

}  // namespace

const Target resp_request{
    "resp_request", run_resp_request, resp_request_seeds,
    "\r\n * $ *1\r\n *11\r\n $0\r\n\r\n -1 \" ' \\x \\ 16385 536870912 2147483648 9223372036854775807"};

}  // namespace snowshed::fuzz
