#include "http/request.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/percent.hpp"

namespace snowshed::http {
namespace {

const std::string head = "GET /keys/a HTTP/1.1\r\nHost: h\r\n";

TEST(Request, GivesThePartsThatMatter) {
    const std::string first =
        "DELETE /keys/a%20b?x=1 HTTP/1.1\r\nhOST: h:1\r\nAuthorization:  Bearer t \r\nIf-None-Match: \"e\"\r\n\r\n";
    const auto bytes = first + head;
    const auto [status, size, request] = parse_request(bytes);
    EXPECT_EQ(status, Status::ok);
    EXPECT_EQ(size, first.size());
    EXPECT_EQ(request.method, Method::remove);
    EXPECT_EQ(request.path, "/keys/a%20b");
    EXPECT_EQ(request.host, "h:1");
    EXPECT_EQ(request.authorization, "Bearer t");
    EXPECT_EQ(request.if_none_match, "\"e\"");
    EXPECT_TRUE(request.keep_alive);
}

TEST(Request, AnAbsoluteTargetNamesTheHost) {
    const auto request = parse_request("GET http://far.example/keys/a HTTP/1.1\r\nHost: localhost\r\n\r\n").request;
    EXPECT_EQ(request.host, "far.example");
    EXPECT_EQ(request.path, "/keys/a");
    EXPECT_EQ(parse_request("GET /keys/http://a/b HTTP/1.0\r\n\r\n").request.path, "/keys/http://a/b");
}

TEST(Request, WaitsForTheLastByteWhereverItIsCut) {
    for (const auto& bytes : {head + "\r\n", "\r\n" + head + "\r\n", head + "Content-Length: 3\r\n\r\nabc",
                              head + "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\nA: b\r\n\r\n"}) {
        for (std::size_t size = 1; size <= bytes.size(); ++size) {
            const auto parsed = parse_request(std::string_view(bytes).substr(0, size));
            EXPECT_EQ(parsed.status, Status::ok) << bytes.substr(0, size);
            EXPECT_EQ(parsed.size, size == bytes.size() ? size : 0) << bytes.substr(0, size);
        }
    }
}

TEST(Request, RefusesWhatTwoReadersCouldReadDifferently) {
    for (const auto* rest :
         {"Host: other\r\n\r\n", "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "Content-Length: -1\r\n\r\n",
          "Content-Length : 1\r\n\r\na", "Transfer-Encoding: gzip\r\n\r\n",
          "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "Authorization: a\r\n b\r\n\r\n",
          "A: b\nC: d\r\n\r\n"}) {
        EXPECT_EQ(parse_request(head + rest).status, Status::bad_request) << rest;
    }
    for (const auto* bytes :
         {"GET / HTTP/1.1\r\n\r\n", "*1\r\n$4\r\nPING\r\n", "\x16\x03\x01", "GET /a b HTTP/1.1\r\n"}) {
        EXPECT_EQ(parse_request(bytes).status, Status::bad_request) << bytes;
    }
}

TEST(Request, HasLimits) {
    const std::string padding(largest_head, 'a');
    EXPECT_EQ(parse_request(head + "Cookie: " + padding.substr(100) + "\r\n\r\n").status, Status::ok);
    EXPECT_EQ(parse_request(head + "Cookie: " + padding + "\r\n\r\n").status, Status::head_too_large);
    EXPECT_EQ(parse_request("GET /" + padding).status, Status::head_too_large);
    EXPECT_EQ(parse_request(head + "Content-Length: 8193\r\n\r\n").status, Status::content_too_large);
    EXPECT_NE(parse_request(head + "Transfer-Encoding: chunked\r\n\r\n1;" + padding + padding).status, Status::ok);
}

TEST(Request, DamagedBytesNeverGiveViewsOutsideThem) {
    EXPECT_TRUE(rc::check([](const std::vector<std::pair<std::uint8_t, char>>& changes) {
        auto bytes = head + "If-None-Match: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n";
        for (std::size_t i = 0; i < changes.size() && i < 3; ++i)
            bytes[changes[i].first % bytes.size()] = changes[i].second;
        const auto parsed = parse_request(bytes);
        RC_ASSERT(parsed.size <= bytes.size());
        for (const auto view : {parsed.request.path, parsed.request.host, parsed.request.if_none_match}) {
            RC_ASSERT(view.empty() || (view.data() >= bytes.data() && view.end() <= bytes.data() + bytes.size()));
        }
    }));
}

TEST(Request, DecodesEscapesOnce) {
    std::string decoded;
    EXPECT_TRUE(percent_decode("a+b%2f%2541%00%FF", decoded));
    EXPECT_EQ(decoded, std::string("a+b/%41\0\xff", 9));
    for (const auto* text : {"%", "%4", "%4g", "%-1", "%+1"}) EXPECT_FALSE(percent_decode(text, decoded)) << text;
}

}  // namespace
}  // namespace snowshed::http
