#include <gmock/gmock.h>

#include <algorithm>

#include "base/random.hpp"
#include "resp/reply.hpp"
#include "resp/request.hpp"
#include "resp/writer.hpp"

namespace snowshed::resp {
namespace {

using namespace std::literals;
using testing::ElementsAre;
using Words = std::vector<std::string>;

/// Gives `input` to `take` in pieces of at most `longest` bytes. The unread part moves every time, as a buffer may.
/// `take` returns how many bytes it has finished with, or npos to stop.
template <class Take>
void feed(std::string_view input, std::size_t longest, Take take) {
    Random random(input.size());
    std::vector<char> unread;
    while (!input.empty()) {
        const auto piece = longest >= input.size() ? input : input.substr(0, 1 + random() % longest);
        input.remove_prefix(piece.size());
        auto moved = unread;
        moved.insert(moved.end(), piece.begin(), piece.end());
        std::ranges::fill(unread, '?');
        unread = std::move(moved);
        while (const auto used = take(std::string_view(unread.data(), unread.size()))) {
            if (used == std::string::npos) return;
            unread.erase(unread.begin(), unread.begin() + static_cast<std::ptrdiff_t>(used));
        }
    }
}

struct Parsed {
    std::vector<Words> commands;
    std::string encoded;
    std::string error;

    bool operator==(const Parsed&) const = default;
};

Parsed parse(std::string_view input, std::size_t longest = SIZE_MAX, bool trusted = true) {
    Parsed parsed;
    RequestParser parser;
    parser.set_trusted(trusted);
    feed(input, longest, [&](std::string_view unread) -> std::size_t {
        const auto status = parser.parse(unread);
        if (status == RequestParser::Status::incomplete) return 0;
        if (status == RequestParser::Status::malformed) {
            parsed.error = parser.error();
            return std::string::npos;
        }
        parsed.commands.emplace_back(parser.args().begin(), parser.args().end());
        parsed.encoded += parser.encoded();
        return parser.size();
    });
    return parsed;
}

/// The frames found, and last "malformed" if the scanner said so.
Words scan(std::string_view input, std::size_t longest = SIZE_MAX) {
    Words frames;
    ReplyScanner scanner;
    feed(input, longest, [&](std::string_view unread) -> std::size_t {
        const auto status = scanner.scan(unread);
        if (status == ReplyScanner::Status::incomplete) return 0;
        const bool complete = status == ReplyScanner::Status::complete;
        frames.emplace_back(complete ? unread.substr(0, scanner.size()) : "malformed");
        return complete ? scanner.size() : std::string::npos;
    });
    return frames;
}

std::string random_bytes(Random& random, std::size_t longest) {
    constexpr auto letters = "\r\n\r\n*$%|-+:_019 \"'\\ax\0\xff"sv;
    std::string bytes(random() % (longest + 1), ' ');
    for (auto& byte : bytes) byte = letters[random() % letters.size()];
    return bytes;
}

std::string damaged(std::string bytes, Random& random) {
    return bytes.replace(random() % bytes.size(), random() % 3, random_bytes(random, 3));
}

std::string random_reply(Random& random, int depth = 0) {
    const auto kind = random() % (depth < 4 ? 8 : 3);
    if (kind == 0) return bulk(random_bytes(random, 20));
    if (kind == 1) return integer(static_cast<std::int64_t>(random()));
    if (kind == 2) {
        const std::array others{"+OK\r\n",  "-ERR no\r\n", "_\r\n",     "$-1\r\n",         "*-1\r\n",
                                ",1.5\r\n", "#t\r\n",      "(1234\r\n", "=5\r\ntxt:a\r\n", "!3\r\nERR\r\n"};
        return others[random() % others.size()];
    }
    const char type = "*~>%|"[kind - 3];
    const auto size = random() % 4;
    std::string frame;
    write_header(frame, type, size);
    for (auto parts = type == '%' ? 2 * size : type == '|' ? 2 * size + 1 : size; parts > 0; --parts) {
        frame += random_reply(random, depth + 1);
    }
    return frame;
}

TEST(Request, ReadsBackWhatWasWrittenHoweverItIsSplit) {
    Random random(1);
    for (int round = 0; round < 500; ++round) {
        Parsed sent;
        for (auto commands = 1 + random() % 4; commands > 0; --commands) {
            auto& words = sent.commands.emplace_back(1 + random() % 12);
            for (auto& word : words) word = random_bytes(random, 14);
            write_command(sent.encoded, std::vector<std::string_view>(words.begin(), words.end()));
        }
        for (const auto longest : {1UL, 7UL, SIZE_MAX}) ASSERT_EQ(parse(sent.encoded, longest), sent) << round;
    }
}

TEST(Request, DamagedInputGivesOneResultHoweverItIsSplit) {
    Random random(2);
    int refused = 0;
    for (int round = 0; round < 5000; ++round) {
        const auto input = damaged(command({"SET", "key", random_bytes(random, 12)}) + "GET \"a b\" 'c'\r\n", random);
        const auto whole = parse(input);
        refused += whole.error.empty() ? 0 : 1;
        ASSERT_EQ(parse(input, 1), whole) << testing::PrintToString(input);
        ASSERT_EQ(parse(input, 5), whole) << testing::PrintToString(input);
    }
    EXPECT_GT(refused, 1000);
}

TEST(Request, InlineCommandsAreUnquotedAndPassedOnAsArrays) {
    EXPECT_EQ(parse("SET  a\tb\r\n").encoded, command({"SET", "a", "b"}));
    EXPECT_THAT(parse("PING\nPING\r\n").commands, ElementsAre(Words{"PING"}, Words{"PING"}));
    EXPECT_THAT(parse(R"(ECHO "a b\x41\n\"\q" 'c\'\n' "" x"y z")" + "\n"s).commands,
                ElementsAre(Words{"ECHO", "a bA\n\"q", "c'\\n", "", "xy z"}));
}

TEST(Request, BadLineEndsAreNotPassedOn) {
    for (const auto* const sloppy :
         {"*1\r?$4\r\nPING\r\n", "*1\r\n$4\r?PING\r\n", "*1\r\n$4\r\nPING?\n", "*1\r\n$4\r\nPING\r?"}) {
        for (const auto longest : {1UL, SIZE_MAX}) EXPECT_EQ(parse(sloppy, longest).encoded, command({"PING"}));
    }
}

TEST(Request, BlankLinesAndEmptyArraysHaveNoArguments) {
    EXPECT_EQ(parse("\r\n  \n*0\r\n*-1\r\n").commands, std::vector<Words>(4));
}

TEST(Request, RefusesInRedisOwnWords) {
    const std::string long_line(70000, '1');
    for (const auto& [input, cause] : std::vector<std::pair<std::string, std::string>>{
             {"*x\r\n", "invalid multibulk length"},
             {"*\r\n", "invalid multibulk length"},
             {"*01\r\n", "invalid multibulk length"},
             {"*+1\r\n", "invalid multibulk length"},
             {"*2147483648\r\n", "invalid multibulk length"},
             {"*99999999999999999999\r\n", "invalid multibulk length"},
             {"*1\r\n:1\r\n", "expected '$', got ':'"},
             {"*1\r\n$-1\r\n", "invalid bulk length"},
             {"*1\r\n$\r\n", "invalid bulk length"},
             {"*1\r\n$536870913\r\n", "invalid bulk length"},
             {"GET \"a\r\n", "unbalanced quotes in request"},
             {"GET 'a'b\r\n", "unbalanced quotes in request"},
             {long_line, "too big inline request"},
             {"*" + long_line, "too big mbulk count string"},
             {"*1\r\n$" + long_line, "too big bulk count string"},
         }) {
        EXPECT_EQ(parse(input).error, "ERR Protocol error: " + cause) << input.substr(0, 30);
    }
}

TEST(Request, AHugeAnnouncedSizeIsOnlyWaitedFor) {
    EXPECT_EQ(parse("*2147483647\r\n$536870912\r\nab"), Parsed{});
}

TEST(Request, TakesOnlySmallCommandsBeforeAuthentication) {
    EXPECT_EQ(parse("*10\r\n$16384\r\n", SIZE_MAX, false), Parsed{});
    EXPECT_EQ(parse("*11\r\n", SIZE_MAX, false).error, "ERR Protocol error: unauthenticated multibulk length");
    EXPECT_EQ(parse("*1\r\n$16385\r\n", SIZE_MAX, false).error, "ERR Protocol error: unauthenticated bulk length");
}

TEST(ReplyScanner, FindsTheSameFramesHoweverTheyAreSplit) {
    Random random(3);
    for (int round = 0; round < 500; ++round) {
        const Words frames{random_reply(random), random_reply(random), random_reply(random)};
        const auto input = frames[0] + frames[1] + frames[2];
        for (const auto longest : {1UL, 7UL, SIZE_MAX}) ASSERT_EQ(scan(input, longest), frames) << round;
        const auto broken = damaged(input, random);
        ASSERT_EQ(scan(broken, 3), scan(broken)) << round;
    }
}

TEST(ReplyScanner, RefusesWhatIsNotAReply) {
    for (const auto* input : {"HTTP/1.1 400\r\n", "\r\n", "$x\r\n", "$\r\n", "*-2\r\n", "%99999999999\r\n", "HTTP",
                              "$111111111111", "$-0\r\n\r\n", "*01\r\n", "%-1\r\n", "=-1\r\n", "*0\r?", "$1\r\nabc"}) {
        EXPECT_THAT(scan(input), ElementsAre("malformed")) << input;
    }
}

TEST(ReplyScanner, OnlyBothBytesEndALine) {
    EXPECT_THAT(scan("-ERR a\r +b\r\n:1\r\n", 1), ElementsAre("-ERR a\r +b\r\n", ":1\r\n"));
}

TEST(ReplyScanner, ALongLineIsScannedOnce) {
    std::string input = "+" + std::string(1000, 'a');
    ReplyScanner scanner;
    ASSERT_EQ(scanner.scan(input), ReplyScanner::Status::incomplete);
    input.replace(500, 2, "\r\n");  // A second look would find this.
    input += "\r\n";
    ASSERT_EQ(scanner.scan(input), ReplyScanner::Status::complete);
    EXPECT_EQ(scanner.size(), input.size());
}

TEST(ReplyScanner, DeepNestingNeedsNoStack) {
    std::string input;
    for (int depth = 0; depth < 200000; ++depth) input += "*1\r\n";
    input += ":1\r\n";
    EXPECT_TRUE(scan(input) == Words{input});
}

TEST(Reply, GivesEachTypeItsContent) {
    EXPECT_EQ(Reply(ok).text(), "OK");
    EXPECT_EQ(Reply("$4\r\na\r\nb\r\n").text(), "a\r\nb");
    EXPECT_EQ(Reply("=6\r\ntxt:hi\r\n").text(), "hi");
    EXPECT_EQ(Reply(":-7\r\n").integer(), -7);
    EXPECT_EQ(Reply("$2\r\n42\r\n").integer(), 42);
    EXPECT_TRUE(Reply("-MOVED 1 a:1\r\n").is_error("MOVED"));
    EXPECT_TRUE(Reply("!5\r\nOOM x\r\n").is_error("OOM"));
    EXPECT_FALSE(Reply("-NOSCRIPT x\r\n").is_error("NO"));
    EXPECT_FALSE(Reply("$0\r\n\r\n").is_nil());
    for (const auto frame : {nil(Protocol::resp2), nil(Protocol::resp3), "*-1\r\n"sv}) {
        EXPECT_TRUE(Reply(frame).is_nil());
        EXPECT_EQ(Reply(frame).text(), "");
        EXPECT_TRUE(Reply(frame).elements().empty());
    }
}

TEST(Reply, ElementsAreTheOutermostParts) {
    Words parts;
    for (const auto& part : Reply("%2\r\n+a\r\n*2\r\n:1\r\n:2\r\n+b\r\n_\r\n").elements())
        parts.emplace_back(part.frame());
    EXPECT_THAT(parts, ElementsAre("+a\r\n", "*2\r\n:1\r\n:2\r\n", "+b\r\n", "_\r\n"));
}

TEST(Writer, WritesExactFrames) {
    EXPECT_EQ(integer(INT64_MIN), ":-9223372036854775808\r\n");
    EXPECT_EQ(bulk(""), "$0\r\n\r\n");
    EXPECT_EQ(command({"GET", "a\0"sv}), "*2\r\n$3\r\nGET\r\n$2\r\na\0\r\n"sv);
    EXPECT_EQ(error("ERR a\r\n+OK"), "-ERR a  +OK\r\n");
    std::string maps;
    write_map(maps, 2, Protocol::resp2);
    write_map(maps, 2, Protocol::resp3);
    EXPECT_EQ(maps, "*4\r\n%2\r\n");
}

}  // namespace
}  // namespace snowshed::resp
