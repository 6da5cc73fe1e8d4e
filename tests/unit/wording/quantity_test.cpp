#include "wording/quantity.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

namespace snowshed {
namespace {

using testing::HasSubstr;

TEST(Quantity, ReadsDurationsAsPeopleTypeThem) {
    for (const auto& [text, expected] : std::initializer_list<std::pair<const char*, Millis>>{{"0", 0ms},
                                                                                              {"0s", 0ms},
                                                                                              {"500ms", 500ms},
                                                                                              {"1.5s", 1500ms},
                                                                                              {".5s", 500ms},
                                                                                              {" 30 s ", 30s},
                                                                                              {"5m", 5min},
                                                                                              {"10 Minutes", 10min},
                                                                                              {"1h30m", 90min},
                                                                                              {"1h 30m 5s", 5405s},
                                                                                              {"7d", 168h}}) {
        EXPECT_EQ(parse_duration(text).value_or(-1ms), expected) << text;
    }
}

TEST(Quantity, RefusesWhatItWouldHaveToGuess) {
    for (const auto* text : {"", "30", "-5s", "1,5s", "1,000ms", "1.2.3s", "1h30", "5m5m", "30s1m", "s", "1e3s",
                             "1 month", "never", "0.1ms", "99999999999999999999d"}) {
        EXPECT_FALSE(parse_duration(text)) << text;
    }
    EXPECT_THAT(parse_duration("30").error().message, HasSubstr("has no unit"));
    for (const auto* text : {"30..40m", "30m..", "..40m", "30m-40m", "1m..2m..3m", "30m...40m"}) {
        EXPECT_FALSE(parse_ttl(text)) << text;
    }
    for (const auto* text : {"256", "MiB", "1,5G", "-1G", "50%"}) EXPECT_FALSE(parse_size(text)) << text;
    for (const auto* text : {"10", "1", "%", "10%%", "-5%", "ten"}) EXPECT_FALSE(parse_share(text)) << text;
}

TEST(Quantity, ReadsRangesSizesAndShares) {
    EXPECT_EQ(format_ttl(*parse_ttl("30m .. 1h")), "30m..1h");
    EXPECT_FALSE(parse_ttl("30m")->shortest);
    for (const auto* text : {"256MiB", "256mb", "256 MB", "256Mi", "256m", "0.25G", "262144k"}) {
        EXPECT_EQ(parse_size(text).value_or(0), 256U << 20U) << text;
    }
    for (const auto* text : {"12.5%", "12.5 %", "0.125"}) EXPECT_EQ(parse_share(text).value_or(0), 0.125) << text;
    EXPECT_EQ(format_share(*parse_share("7%")), "7%");
    for (const auto* text : {"0%", "100%", "0.00001%", "12.345678%"}) EXPECT_EQ(format_share(*parse_share(text)), text);
}

TEST(Quantity, WhatIsPrintedReadsBack) {
    EXPECT_TRUE(rc::check([](std::uint32_t count, std::uint8_t shift) {
        const auto amount = std::int64_t{count} << (shift % 20U);
        RC_ASSERT(parse_duration(format_duration(Millis(amount)))->count() == amount);
        RC_ASSERT(*parse_size(format_size(amount)) == static_cast<std::size_t>(amount));
    }));
}

}  // namespace
}  // namespace snowshed
