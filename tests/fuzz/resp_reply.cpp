// Input: a byte that says how to split, then what a server sends.
#include <optional>

#include "base/text.hpp"
#include "fuzz/input.hpp"
#include "fuzz/target.hpp"
#include "resp/reply.hpp"
#include "resp/writer.hpp"

namespace snowshed::fuzz {
namespace {

using resp::Reply;
using resp::ReplyScanner;

/// A reply as the grammar has it, read by plain recursion.
struct Tree {
    std::string_view frame;
    bool is_nil = false;
    std::string_view text;
    std::vector<Tree> parts;
};

std::optional<Tree> take_tree(std::string_view& rest) {
    const auto whole = rest;
    const auto line_end = rest.find("\r\n");
    if (line_end == 0 || line_end == std::string_view::npos) return std::nullopt;
    const auto type = rest.substr(0, 1);
    const auto line = rest.substr(1, line_end - 1);
    rest.remove_prefix(line_end + 2);
    const auto number = parse_integer(line).value_or(-2);
    const auto length = static_cast<std::size_t>(number);
    Tree tree;
    if (type == "_" || (contains("$*", type) && number == -1)) {
        tree.is_nil = true;
    } else if (contains("+-:,#(", type)) {
        tree.text = line;
    } else if (number < 0 || length > rest.size() || !contains("$=!*~>%|", type)) {
        return std::nullopt;
    } else if (contains("$=!", type)) {
        if (rest.substr(length, 2) != "\r\n") return std::nullopt;
        tree.text = rest.substr(0, length).substr(type == "=" ? std::min<std::size_t>(4, length) : 0);
        rest.remove_prefix(length + 2);
    } else {
        for (auto left = type == "|" ? 2 * length + 1 : type == "%" ? 2 * length : length; left > 0; --left) {
            auto part = take_tree(rest);
            if (!part) return std::nullopt;
            tree.parts.push_back(std::move(*part));
        }
    }
    tree.frame = whole.substr(0, whole.size() - rest.size());
    return tree;
}

void check_view(const Reply& reply, const Tree& tree, int levels) {
    require(reply.frame() == tree.frame, "a reply ends where the grammar says");
    require(lies_in(reply.text(), reply.frame()), "a reply's text is part of it");
    if (tree.frame.starts_with('|')) return;  // a reply with attributes is passed on, and never looked into
    require(reply.is_nil() == tree.is_nil && reply.text() == tree.text, "a reply gives its content");
    require(reply.integer() == parse_integer(tree.text).value_or(0), "a reply gives its number");
    require(reply.is_error(tree.text.substr(0, tree.text.find(' '))) == reply.is_error(), "an error has its code");
    const auto parts = reply.elements();
    require(parts.size() == tree.parts.size(), "a reply gives all its parts");
    for (std::size_t i = 0; i < parts.size() && levels > 0; ++i) check_view(parts[i], tree.parts[i], levels - 1);
}

/// The size of each reply, and last a zero if the rest is refused.
std::vector<std::size_t> reply_sizes(std::string_view bytes, std::size_t longest_piece) {
    std::vector<std::size_t> sizes;
    ReplyScanner scanner;
    for (Arrivals arrivals(bytes, longest_piece); arrivals.receive();) {
        auto status = scanner.scan(arrivals.unread());
        for (; status == ReplyScanner::Status::complete; status = scanner.scan(arrivals.unread())) {
            require(scanner.size() > 0 && scanner.size() <= arrivals.unread().size(), "a reply takes bytes that came");
            arrivals.consume(sizes.emplace_back(scanner.size()));
        }
        if (status == ReplyScanner::Status::incomplete) continue;
        sizes.push_back(0);
        break;
    }
    return sizes;
}

void run_resp_reply(std::string_view bytes) {
    Input input(bytes);
    const std::size_t longest_piece = 1 + input.byte() % 32 + bytes.size() / 32;
    const auto sent = input.rest();
    const auto sizes = reply_sizes(sent, SIZE_MAX);
    require(reply_sizes(sent, longest_piece) == sizes, "splitting the bytes changes nothing");

    auto rest = sent;
    for (const auto size : sizes) {
        if (size == 0) break;
        const Reply reply(rest.substr(0, size));
        const auto tree = take_tree(rest);
        require(tree.has_value(), "only what the grammar allows is a reply");
        check_view(reply, *tree, 4);
    }
    require(!take_tree(rest), "all that the grammar allows is a reply");

    for (const auto& written : {resp::bulk(sent), resp::error(sent)}) {
        require(reply_sizes(written, SIZE_MAX) == std::vector{written.size()}, "any text is written as one reply");
    }
    require(Reply(resp::bulk(sent)).text() == sent, "a string reads back");
}

Texts resp_reply_seeds() {
    return {"\0+OK\r\n-MOVED 1 a:1\r\n:-7\r\n$4\r\na\r\nb\r\n$-1\r\n*-1\r\n$0\r\n\r\n"s,
            "\1_\r\n,1.5\r\n#t\r\n(1234\r\n=6\r\ntxt:hi\r\n!5\r\nOOM x\r\n",
            "\2>2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nk\r\n",
            "\3%2\r\n+a\r\n~2\r\n:1\r\n*0\r\n+b\r\n|1\r\n+ttl\r\n:3\r\n$1\r\nv\r\n"};
}

}  // namespace

const Target resp_reply{"resp_reply", run_resp_reply, resp_reply_seeds,
                        "\r\n \r \n * $ = ! ~ > % | - 0 -1 *1\r\n %1\r\n $0\r\n\r\n 4294967295 9223372036854775807"};

}  // namespace snowshed::fuzz
