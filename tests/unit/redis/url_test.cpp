#include "redis/url.hpp"

#include <gmock/gmock.h>

namespace snowshed::redis {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Url, ReadsEveryFormAndShowsItWithoutSecrets) {
    const std::pair<const char*, const char*> forms[] = {
        {"redis://cache", "redis://cache:6379"},
        {"REDIS://cache:7000/", "redis://cache:7000"},
        {"rediss://app:hunter2@[::1]/3", "rediss://app:***@[::1]:6379/3"},
        {"redis://:hunter2@cache?db=2", "redis://:***@cache:6379/2"},
        {"redis+sentinel://a,b:5000/main/1?sentinel_password=hunter2", "redis+sentinel://a:26379,b:5000/main/1"},
        {"rediss+sentinel://a/main", "rediss+sentinel://a:26379/main"},
        {"redis+cluster://a:7000,[::1]:7001/0", "redis+cluster://a:7000,[::1]:7001"},
        {"rediss+cluster://a", "rediss+cluster://a:6379"},
        {"redis+unix://:hunter2@/run/redis.sock?db=4", "redis+unix://:***@/run/redis.sock?db=4"},
        {"unix:redis@1.sock", "redis+unix://redis@1.sock"},
        {"unix:///run/redis.sock", "redis+unix:///run/redis.sock"},
    };
    for (const auto& [text, shown] : forms) {
        const auto url = Url::parse(text);
        ASSERT_TRUE(url) << text << ": " << url.error().message;
        EXPECT_EQ(url->to_string(), shown);
    }
}

TEST(Url, DecodesCredentialsAndOptions) {
    const auto url = Url::parse(
        "rediss+sentinel://a%3Ab:p@ss:%2F%25+@host/my%20name"
        "?ca=/ca.pem&cert=/c%26.pem&key=k.pem&sentinel_username=watcher&sentinel_password=x%3d=");
    ASSERT_TRUE(url);
    EXPECT_EQ(url->username, "a:b");
    EXPECT_EQ(url->password, "p@ss:/%+");
    EXPECT_EQ(url->primary_name, "my name");
    EXPECT_EQ(url->tls_files.authority, "/ca.pem");
    EXPECT_EQ(url->tls_files.certificate, "/c&.pem");
    EXPECT_EQ(url->tls_files.key, "k.pem");
    EXPECT_EQ(url->sentinel_username, "watcher");
    EXPECT_EQ(url->sentinel_password, "x==");
}

TEST(Url, NamesEachFaultAndNeverThePassword) {
    const std::pair<const char*, const char*> faults[] = {
        {"", "must begin with"},
        {"hunter2@cache:6379", "must begin with"},
        {"redis:hunter2@cache", "lacks the //"},
        {"redis://", "lacks a host"},
        {"redis://hunter2@cache", ":PASSWORD@"},
        {"redis://app:hunter2", "port from 1"},
        {"redis://app:hunter2?x@cache", "port from 1"},
        {"redis://:hunter2/x@cache", "%2F"},
        {"redis://:hunter2%@cache", "%25"},
        {"redis://:hunter2 @cache", "space"},
        {"redis://cache:0", "port from 1"},
        {"redis://::1", "square brackets"},
        {"redis://a,b", "several hosts"},
        {"redis://cache/hunter2", "database"},
        {"redis://cache/-1", "database"},
        {"redis://cache?hunter2", "unknown option"},
        {"redis://cache?ca=ca.pem", "rediss"},
        {"redis://cache?sentinel_password=hunter2", "redis+sentinel"},
        {"redis+sentinel://:hunter2@a,b", "name"},
        {"redis+cluster://a/1", "only number 0"},
        {"redis+unix://cache/redis.sock", "no host"},
    };
    for (const auto& [text, cause] : faults) {
        const auto url = Url::parse(text);
        ASSERT_FALSE(url) << text;
        EXPECT_THAT(url.error().message, HasSubstr(cause)) << text;
        EXPECT_THAT(url.error().message, Not(HasSubstr("hunter2")));
    }
}

}  // namespace
}  // namespace snowshed::redis
