"""Seeded commands over a few keys, so that they meet each other's values and types."""
import hashlib

KEYS = [f"{prefix}:{number}" for prefix in ("page", "page", "other") for number in range(4)]
SCRIPTS = [
    "return redis.call('GET', KEYS[1])",
    "return redis.call('SET', KEYS[1], ARGV[1])",
    "return redis.call('DEL', KEYS[1])",
    "return redis.call('SET', 'page:0', ARGV[1])",  # a key that it does not declare
    "redis.call('APPEND', KEYS[1], ARGV[1]) return redis.error_reply('MINE too late')",
    "return {1, 'two', {KEYS[1], false}, redis.status_reply('FINE')}",
]
# K is a key, V a value, N a small number, T a TTL that outlasts the test, D a database, S a script and H its hash.
# Sets hold only numbers, which every server keeps in the same order.
STRINGS = """
    GET K | GET K | GET K | GET K | get K | GET K | GET K | GET K | MGET K | MGET K K K | EXISTS K K | STRLEN K
    GETEX K | GETEX K EX T | GETEX K PERSIST | GETEX K EX 0 | GETEX K EX | GETDEL K | GETSET K V | GETRANGE K 0 N
    SET K V | SET K V EX T | SET K V PX T000 | set K V ex T nx | SET K V NX | SET K V XX | SET K V GET
    SET K V KEEPTTL | SET K V XX GET EX T | SET K V EXAT 4000000000 | SET K V PXAT 1 | SETEX K T V | PSETEX K T000 V
    SET K V EX 0 | SET K V EX x | SET K V NX XX | SET K V EX T PX T | SET K V EX 9223372036854775807 | SET K V EX
    SETEX K -1 V | SETNX K V | MSET K V K V | MSET K V K | MSETNX K V K V | APPEND K V | SETRANGE K N V | INCR K
    INCRBY K N | INCRBYFLOAT K 0.5 | SETBIT K N 1 | BITOP OR K K K | DEL K | DEL K K | UNLINK K | TYPE K
    EXPIRE K T | PEXPIRE K T000 | EXPIRE K -1 | EXPIREAT K 1 | PERSIST K | RENAME K K | RENAMENX K K | COPY K K
    COPY K K DB D REPLACE | MOVE K D | TOUCH K K | GET | GET K K | MGET | SET K | DEL
"""
OTHERS = """
    LPUSH K N N | RPOP K | LRANGE K 0 -1 | LMOVE K K LEFT RIGHT | SORT K STORE K | SORT K BY nosort GET page:*
    HSET K N V | HGETALL K | HDEL K N | SADD K N N | SMEMBERS K | SINTERSTORE K K K | ZADD K N N | ZSCORE K N
    ZRANGE K 0 -1 WITHSCORES | ZUNIONSTORE K 2 K K | XADD K N-1 f V | XRANGE K - + | XREAD STREAMS K 0 | PFADD K N
    EVAL S 1 K V | EVAL S 1 K V | EVALSHA H 1 K V | EVAL S 9 K | SCRIPT LOAD S | PING | PING V | PING a b | ECHO V
    SELECT D | SELECT D | SELECT 99 | SELECT x | NOSUCH K | CLIENT SETNAME V | CLIENT GETNAME | CLIENT NOSUCH
    PUBLISH K V | AUTH V | HELLO 9 | KEYS page:1 | KEYS snowshed* | UNSUBSCRIBE
"""
RARE = "FLUSHDB | FLUSHALL | SWAPDB D D | SCRIPT FLUSH | RESET"
TRANSACTIONS = "MULTI | MULTI | EXEC | EXEC | EXEC | EXEC | EXEC | EXEC | DISCARD | WATCH K | UNWATCH"


def _forms(text):
    return [form.split() for line in text.strip().splitlines() for form in line.split("|")]


def random_command(random, transactions):
    families = {STRINGS: 60, OTHERS: 30, RARE: 0.5, TRANSACTIONS: 10 if transactions else 0}
    form = random.choice(_forms(random.choices(list(families), list(families.values()))[0]))
    script = random.choice(SCRIPTS)
    words = {
        "K": lambda: random.choice(KEYS),
        "V": lambda: random.choice([b"", b"7", b"a\r\n\0\xff", b"v%d" % random.randrange(1000), b"x" * 20000]),
        "N": lambda: random.randrange(5),
        "N-1": lambda: f"{random.randrange(99)}-1",
        "T": lambda: random.choice([1000, 50000]),
        "T000": lambda: random.choice([1000, 50000]) * 1000,
        "D": lambda: random.randrange(3),
        "S": lambda: script,
        "H": lambda: hashlib.sha1(script.encode()).hexdigest(),
    }
    return [words[word]() if word in words else word for word in form]
