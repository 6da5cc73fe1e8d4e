#include "resp/commands.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace snowshed::resp {
namespace {

using Search = KeyPlaces::Search;

constexpr auto reads = 0U;
constexpr auto writes = static_cast<unsigned>(Flag::write);
constexpr auto script = static_cast<unsigned>(Flag::script);
constexpr auto blocking = static_cast<unsigned>(Flag::blocking);
constexpr auto keyspace = static_cast<unsigned>(Flag::keyspace);

constexpr KeyPlaces no_key;
constexpr KeyPlaces one_key{1, 1};
constexpr KeyPlaces two_keys{1, 2};
constexpr KeyPlaces all_keys{1, -1};
constexpr KeyPlaces counted_at_1{.search = Search::counted, .from = 1};
constexpr KeyPlaces counted_at_2{.search = Search::counted, .from = 2};

/// Commands that treat keys alike. Each is NAME=ARITY, or NAME>ARITY for "at least".
struct Family {
    unsigned flags;
    KeyPlaces keys;
    std::string_view commands;
};

constexpr auto families = std::to_array<Family>({
    {reads, one_key,
     "get=2 getbit=3 getrange=4 strlen=2 substr=4 bitcount>2 bitfield_ro>2 bitpos>3 digest=2 "
     "dump=2 expiretime=2 pexpiretime=2 pttl=2 ttl=2 type=2 "
     "hexists=3 hget=3 hgetall=2 hkeys=2 hlen=2 hmget>3 hrandfield>2 hscan>3 hstrlen=3 hvals=2 "
     "hexpiretime>5 hpexpiretime>5 hpttl>5 httl>5 "
     "lindex=3 llen=2 lpos>3 lrange=4 scard=2 sismember=3 smembers=2 smismember>3 srandmember>2 sscan>3 "
     "zcard=2 zcount=4 zlexcount=4 zmscore>3 zrandmember>2 zrange>4 zrangebylex>4 zrangebyscore>4 zrank>3 "
     "zrevrange>4 zrevrangebylex>4 zrevrangebyscore>4 zrevrank>3 zscan>3 zscore=3 "
     "geodist>4 geohash>2 geopos>2 georadius_ro>6 georadiusbymember_ro>5 geosearch>7 "
     "xlen=2 xpending>3 xrange>4 xrevrange>4 "
     "arcount=2 arget=3 argetrange=4 argrep>6 arinfo>2 arlastitems>3 arlen=2 armget>3 arnext=2 arop>5 arscan>4 "
     "vcard=2 vdim=2 vemb>3 vgetattr=3 vinfo=2 vismember=3 vlinks>3 vrandmember>2 vrange>4 vsim>4"},
    {writes, one_key,
     "set>3 setex=4 psetex=4 setnx=3 getset=3 getdel=2 getex>2 delex>2 delifeq=3 append=3 setbit=4 setrange=4 "
     "bitfield>2 decr=2 decrby=3 incr=2 incrby=3 incrbyfloat=3 increx>2 "
     "expire>3 expireat>3 pexpire>3 pexpireat>3 persist=2 move=3 restore>4 restore-asking>4 "
     "hdel>3 hincrby=4 hincrbyfloat=4 hmset>4 hset>4 hsetnx=4 "
     "hexpire>6 hexpireat>6 hpexpire>6 hpexpireat>6 hpersist>5 hgetdel>5 hgetex>5 hsetex>6 "
     "linsert=5 lpop>2 lpush>3 lpushx>3 lrem=4 lset=4 ltrim=4 rpop>2 rpush>3 rpushx>3 sadd>3 spop>2 srem>3 "
     "zadd>4 zincrby=4 zpopmax>2 zpopmin>2 zrem>3 zremrangebylex=4 zremrangebyrank=4 zremrangebyscore=4 "
     "geoadd>5 pfadd>2 "
     "xack>4 xackdel>6 xadd>5 xautoclaim>6 xcfgset>2 xclaim>6 xdel>3 xdelex>5 xidmprecord=5 xnack>7 xsetid>3 xtrim>4 "
     "ardel>3 ardelrange>4 arinsert>3 armset>4 arring>4 arseek=3 arset>4 vadd>5 vrem=3 vsetattr=4"},
    {reads, two_keys, "lcs>3"},
    {writes, two_keys, "copy>3 geosearchstore>8 lmove=5 rename=3 renamenx=3 rpoplpush=3 smove=4 zrangestore>5"},
    {reads, all_keys, "mget>2 exists>2 touch>2 watch>2 sdiff>2 sinter>2 sunion>2"},
    // PFCOUNT keeps the count that it found inside the value.
    {writes, all_keys, "del>2 unlink>2 pfcount>2 pfmerge>2 sdiffstore>3 sinterstore>3 sunionstore>3"},
    {writes, {1, -1, 2}, "mset>3 msetnx>3"},
    {writes, {2, -1}, "bitop>4"},
    {writes, {2, 2}, "pfdebug=3"},

    {reads, counted_at_1, "sintercard>3 zdiff>3 zinter>3 zintercard>3 zunion>3"},
    {writes, counted_at_1, "lmpop>4 zmpop>4"},
    {writes, {.step = 2, .search = Search::counted, .from = 1}, "msetex>4"},
    {writes, {1, 1, 1, Search::counted, 2}, "zdiffstore>4 zinterstore>4 zunionstore>4"},
    {writes, {1, 1, 1, Search::radius, 6}, "georadius>6"},
    {writes, {1, 1, 1, Search::radius, 5}, "georadiusbymember>5"},
    {writes, {.search = Search::migrate, .from = 6}, "migrate>6"},
    {reads, {.search = Search::subcommand, .from = 2}, "memory>2 object>2 xinfo>2"},
    {writes, {.search = Search::subcommand, .from = 2}, "xgroup>2"},

    {writes | blocking, {1, -2}, "blpop>3 brpop>3 bzpopmax>3 bzpopmin>3"},
    {writes | blocking, two_keys, "blmove=6 brpoplpush=4"},
    {writes | blocking, counted_at_2, "blmpop>5 bzmpop>5"},
    {reads | blocking, {.search = Search::streams, .from = 1}, "xread>4"},
    {writes | blocking, {.search = Search::streams, .from = 1}, "xreadgroup>7"},
    {reads | blocking, no_key, "wait=3 waitaof=4"},

    {writes | keyspace | script, counted_at_2, "eval>3 evalsha>3 fcall>3"},
    {reads | keyspace | script, counted_at_2, "eval_ro>3 evalsha_ro>3 fcall_ro>3"},
    {writes | keyspace, {1, 1, 1, Search::sort, 2}, "sort>2"},
    {reads | keyspace, one_key, "sort_ro>2"},
    {writes | keyspace, no_key, "flushall>1 flushdb>1 swapdb=3 debug>2 trimslots>5"},
    {reads | keyspace, no_key, "keys=2 scan>2 clusterscan>2 dbsize=1 randomkey=1"},

    {reads, no_key,
     "auth>2 hello>1 select=2 client>2 reset=1 quit>1 ping>1 echo=2 asking=1 readonly=1 readwrite=1 "
     "multi=1 exec=1 discard=1 unwatch=1 script>2 function>2 "
     "publish=3 spublish=3 pubsub>2 subscribe>2 psubscribe>2 ssubscribe>2 unsubscribe>1 punsubscribe>1 sunsubscribe>1 "
     "acl>2 bgrewriteaof=1 bgsave>1 cluster>2 command>1 commandlog>2 config>2 failover>1 hotkeys>2 info>1 lastsave=1 "
     "latency>2 lolwut>1 module>2 monitor=1 pfselftest=1 psync>3 replconf>1 replicaof=3 role=1 save=1 shutdown>1 "
     "slaveof=3 slowlog>2 sync=1 time=1"},
});

/// An open-addressed table, built by the compiler and sparse enough that most names take one probe.
class Table {
public:
    constexpr Table() {
        commands_[0].flags = static_cast<std::uint8_t>(Flag::unknown);
        std::uint16_t count = 0;
        for (const auto& family : families) {
            for (auto rest = family.commands; !rest.empty();) {
                const auto name = rest.substr(0, rest.find_first_of("=>"));
                const int arity = (rest[name.size() + 1] - '0') * (rest[name.size()] == '=' ? 1 : -1);
                commands_[++count] = {name, arity, static_cast<std::uint8_t>(family.flags), family.keys};
                slots_[slot_of(name)] = count;
                rest.remove_prefix(std::min(rest.size(), name.size() + std::string_view("=1 ").size()));
            }
        }
    }

    [[nodiscard]] const Command& find(std::string_view name) const {
        return commands_[name.empty() ? 0 : slots_[slot_of(name)]];
    }

private:
    /// The slot that holds this name, or else a free one.
    [[nodiscard]] constexpr std::size_t slot_of(std::string_view name) const {
        const auto letter = [&](std::size_t at) { return static_cast<unsigned char>(name[at]) & 0x1fU; };
        const auto size = name.size();
        const auto mixed = letter(0) | letter(size / 3) << 5U | letter(size * 2 / 3) << 10U | letter(size - 1) << 15U |
                           static_cast<std::uint32_t>(size) << 20U;
        std::size_t slot = mixed * 0x9e3779b1U >> (32U - slot_bits);
        while (slots_[slot] != 0 && !same_word(commands_[slots_[slot]].name, name)) slot = (slot + 1) % slots_.size();
        return slot;
    }

    static constexpr unsigned slot_bits = 11;
    std::array<std::uint16_t, 1U << slot_bits> slots_{};
    std::array<Command, 320> commands_{};  // the first stands for every unknown command
};

constexpr Table table;

/// A keyword, and how many arguments belong to it.
struct Option {
    std::string_view word;
    std::size_t values;
};

/// The place of the first `wanted` keyword, or 0 if there is none.
/// The values of `options` are stepped over, since a pattern or a password may be spelt like a keyword.
std::size_t find_option(Args args, std::size_t from, std::string_view wanted, std::initializer_list<Option> options) {
    for (auto at = from; at < args.size(); ++at) {
        if (same_word(args[at], wanted)) return at;
        for (const auto& option : options) {
            if (!same_word(args[at], option.word)) continue;
            at += option.values;
            break;
        }
    }
    return 0;
}

std::size_t find_stream_option(Args args, std::string_view wanted) {
    return find_option(args, 1, wanted, {{"group", 2}, {"streams", args.size()}});
}

void append_range(Args args, std::size_t first, std::size_t end, std::size_t step,
                  std::vector<std::string_view>& keys) {
    for (auto at = first; at < std::min(end, args.size()); at += step) keys.push_back(args[at]);
}

void append_searched(const KeyPlaces& places, Args args, std::vector<std::string_view>& keys) {
    const std::size_t from = static_cast<std::uint8_t>(places.from);
    const std::size_t step = static_cast<std::uint8_t>(places.step);
    switch (places.search) {
        case Search::none:
            break;
        case Search::counted:
            if (const auto count = parse_integer(args[from]).value_or(0); count > 0 && count < std::ssize(args)) {
                append_range(args, from + 1, from + 1 + static_cast<std::size_t>(count) * step, step, keys);
            }
            break;
        case Search::streams:
            if (const auto at = find_stream_option(args, "streams")) {
                append_range(args, at + 1, at + 1 + (args.size() - at - 1) / 2, 1, keys);
            }
            break;
        case Search::sort: {
            std::size_t target = 0;  // the last STORE wins
            while (const auto at = find_option(args, std::max(from, target + 1), "store", {{"by", 1}, {"get", 1}})) {
                target = at + 1;
            }
            if (target != 0) append_range(args, target, target + 1, 1, keys);
            break;
        }
        case Search::radius:
            for (auto at = from; at + 1 < args.size(); ++at) {
                if (same_word(args[at], "store") || same_word(args[at], "storedist")) keys.push_back(args[++at]);
            }
            break;
        case Search::migrate:
            if (const auto at = find_option(args, from, "keys", {{"auth", 1}, {"auth2", 2}})) {
                append_range(args, at + 1, args.size(), 1, keys);
            } else {
                keys.push_back(args[3]);
            }
            break;
        case Search::subcommand:
            if (!same_word(args[0], "memory") || same_word(args[1], "usage"))
                append_range(args, from, from + 1, 1, keys);
            break;
    }
}

}  // namespace

const Command& find_command(std::string_view name) {
    return table.find(name);
}

bool blocks(const Command& command, Args args) {
    if (!command.has(Flag::blocking)) return false;
    return command.keys.search != Search::streams || find_stream_option(args, "block") != 0;
}

void find_keys(const Command& command, Args args, std::vector<std::string_view>& keys) {
    if (!command.accepts(args.size())) return;
    const auto& places = command.keys;
    if (places.first != 0) {
        const auto end = places.last < 0 ? std::ssize(args) + places.last + 1 : places.last + 1;
        append_range(args, static_cast<std::uint8_t>(places.first), static_cast<std::size_t>(end),
                     static_cast<std::uint8_t>(places.step), keys);
    }
    if (places.search != Search::none) append_searched(places, args, keys);
}

}  // namespace snowshed::resp
