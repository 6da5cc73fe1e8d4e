// Input: a letter that picks one of the smaller parsers, then that parser's fields. Saved findings depend on the
// letters, so a letter keeps its meaning.
#include <array>

#include "fuzz/text/parsers.hpp"

namespace snowshed::fuzz {
namespace {

struct Choice {
    char letter;
    void (*check)(Input&);
};

constexpr auto choices = std::to_array<Choice>({
    {'h', check_http_request},
    {'f', check_form},
    {'q', check_query},
    {'c', check_cell},
    {'e', check_endpoint},
    {'r', check_redis_url},
    {'o', check_origin_url},
    {'p', check_origin_path},
    {'v', check_variables},
    {'n', check_canal},
    {'d', check_debezium},
    {'i', check_id_file},
    {'b', check_bookmark},
    {'l', check_hot_list},
    {'s', check_signal},
    {'k', check_command},
    {'m', check_shard_replies},
    {'t', check_topology},
});

void run_text(std::string_view bytes) {
    Input input(bytes);
    const auto letter = static_cast<char>(input.byte());
    for (const auto& choice : choices) {
        if (choice.letter == letter) choice.check(input);
    }
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long seeds are split
Texts text_seeds() {
    return {
        "h\x20GET /keys/a%20b?x=1 HTTP/1.1\r\nHost: h:1\r\nAuthorization: Bearer t\r\nIf-None-Match: \"e\"\r\n\r\nGET",
        "h\x50\r\nPOST http://h HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n1;x\r\na\r\n0\r\nA: b\r\n\r\n",
        "hpDELETE /a HTTP/1.0\r\nOrigin: o\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nab",
        "fkey=a%20b+c&n=12&key=&flag",
        "q\0SELECT 'it''s :a', `n` /* c */ FROM t WHERE t.a = :k AND id IN (:id) # end\n;"s,
        "q\1WITH w AS (SELECT $q$ :a $q$, E'\\'', a[l:h]) SELECT 1 WHERE :k::text = w.a OR b = CAST(:k AS char(9)) AND "
        "id = :id",
        "q\2SELECT [a], count(*) FROM t WHERE a IN (:k) AND id IN (:id) GROUP BY a -- end",
        "q\2SELECT * FROM t WHERE a COLLATE nocase = (:k) AND id = :id LIMIT 1",
        "c\0{\"a\": [1, 2.50, \"x \\\" \\u00e9\"], \"b\": null}"s,
        "c\1"
        "2024-12-31 23:30:10.010-01:30",
        "c\2" + joined({"a", "NULL", "b \"c\", {d}\\", ""}),
        "c\3[0:1]={{1.5,NULL},{\"\\\\x00\",t}}",
        "e[::1]:6379",
        "eunix:/run/a.sock",
        "r" + joined({"rediss+sentinel://u:p%40@a:1,[::1],b/main/2?ca=c.pem&sentinel_password=s", "user", "p@ss"}),
        "rredis+unix://:p@/run/r.sock?db=3",
        "o" + joined({"postgres://u:p%40@db.test:5/shop?sslmode=require&ca=c.pem&options=x", "user", "p@ss"}),
        "ohttps://token@[::1]/v1/?key=a%26b&sslcert=c&sslkey=k",
        "omysql://localhost/shop?socket=/run/m.sock",
        "osqlite:///var/shop.db",
        "p" + joined({"/p/{a}/x.{b}?q={b}", "..;|a b?#%2e"}),
        "v" + joined({"redis://u:${A}@${HOST:-h}/0?ca=${A}&x=$${", "p@ss/${A}"}),
        R"(n{"type":"UPDATE","database":"shop","table":"products","data":[{"ID":"2"},{"id":3}],"old":[{"id":null},{}]})",
        R"(n{"type":"RENAME","database":"shop","table":"old","sql":"RENAME TABLE products TO old"})",
        "d" +
            joined(
                {R"({"op":"u","before":{"id":0},"after":{"id":2},"source":{"connector":"postgresql","table":"products"}})",
                 R"({"schema":{},"payload":{"id":2}})"}),
        R"(d{"schema":{"fields":[{"fields":[{"field":"id","type":"bytes"}]}]},"payload":{"op":"c","source":{"db":"shop","table":"products"}}})",
        R"(d{"ddl":"DROP TABLE products","source":{"db":"shop"},"ts_ms":1,"status":"END"})",
        "i\0\xef\xbb\xbfsep=;\r\nA title\r\n\r\nname;id\r\n\"a;\"\"b\n\";7.0\r\n'c'; -1 ;\r\n"s,
        "i\1id\n1\n2\n",
        "i\2" + joined({"a,b", "c\"\r\n d"}),
        "b1\n7\n0123456789abcdef fedcba9876543210\nbinlog.000001 4 1-2",
        "l*4\r\n$17\r\nsnowshed-hot-keys\r\n$1\r\n1\r\n:3\r\n$3\r\na:1\r\n",
        "ssnowshed:signal:1:f:250:0:product:{id}",
        "k" + joined({"SET", "k", "v", "NX", "EX", "10"}),
        "k" + joined({"expireat", "k", "1700000000", "GT"}),
        "k" + joined({"GETEX", "k", "PERSIST"}),
        "k" + joined({"EVAL", "return 1", "2", "a", "b", "c"}),
        "k" + joined({"XREADGROUP", "GROUP", "g", "c", "BLOCK", "0", "STREAMS", "a", "b", ">", ">"}),
        "k" + joined({"SORT", "k", "BY", "store", "STORE", "d"}),
        "k" + joined({"MIGRATE", "h", "1", "", "0", "9", "AUTH", "keys", "KEYS", "a"}),
        "k" + joined({"GEORADIUS", "k", "0", "0", "1", "m", "STOREDIST", "d"}),
        "m*2\r\n$2\r\n17\r\n*1\r\n$1\r\nk\r\n~2\r\n:1\r\n:0\r\n",
        "m:9223372036854775806\r\n:1\r\n_\r\n",
        "m=47\r\ntxt:redis_mode:cluster\r\n\r\ncluster_enabled:1\r\n\r\n\r\n-ERR no\r\n",
        "t*2\r\n*4\r\n:0\r\n:99\r\n*3\r\n$1\r\na\r\n:7000\r\n$2\r\nid\r\n*2\r\n$1\r\n?\r\n:7001\r\n"
        "*3\r\n:100\r\n:16383\r\n*2\r\n_\r\n:7002\r\n",
        "t-MOVED 3999 ::1:6381\r\n",
        "t-ASK 1 :7000\r\n",
        "t$26\r\nid=3 lib-name=x name=a db=\r\n",
    };
}
// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace

const Target text{"text", run_text, text_seeds,
                  "\r\n Content-Length: Transfer-Encoding: chunked Host: Snowshed-Command: ffffffffffffffff "
                  ":k :id =:k cast( as collate :: ( ) in where and over distinct ' \" /* */ -- $$ "
                  "redis+cluster:// unix: localhost [ ] @ % %00 %2F .. ?tls= &cert= ${A} ${B:- "
                  "null true \"data\": \"old\": \"payload\": \"INSERT\" 18446744073709551615 -9223372036854775808 "
                  "setex psetex setnx pexpire pxat keepttl mset msetex blpop zunionstore memory usage xread"};

}  // namespace snowshed::fuzz
