"""Fills the tables that have a cap. The rounds' own keys would take hours to, and until then would look like a leak."""
import time

from .load import exchange, get, pump

#: More than the table of the hottest keys holds. It samples about 256 hits four times a second.
HOT_KEYS, HITS_A_SAMPLING = 17_000, 250
#: More than a replay sends at once.
LOGGED_KEYS = 1500
#: One at a time, they write more pages than the log's index has room for.
DELETES = 20_000


def run_in(daemon, redis):
    with daemon.client() as client, redis.client() as direct:
        for first in range(0, HOT_KEYS, HITS_A_SAMPLING):
            keys = [b"probe:hot:%d" % number for number in range(first, first + HITS_A_SAMPLING)]
            pump([direct], (exchange("SET", key, "v", "EX", 60, reply=b"+OK\r\n") for key in keys), len(keys))
            time.sleep(0.25)
            pump([client], (get(key, b"v") for key in keys * 2), len(keys))
        pump([client], (exchange("DEL", f"probe:gone:{number % LOGGED_KEYS}", reply=b":0\r\n")
                        for number in range(DELETES)), 1)
