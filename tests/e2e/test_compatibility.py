"""The public resp-compatibility cases: Redis's commands, each with the replies that it should get."""
import codecs
import json
import re

import pytest

from harness import Error, shared_data


def arguments(line, binary):
    words = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line)]
    return [codecs.decode(word, "unicode_escape").encode("latin-1") if binary else word for word in words]


def comparable(value, case):
    if isinstance(value, list):
        parts = [comparable(part, case) for part in value]
        return sorted(parts, key=repr) if case.get("sort_result") else parts
    if isinstance(value, Error):
        return {"error": value}
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if case.get("float_result") and re.fullmatch(r"\d+\.\d+", str(value)):
        return round(float(value), 2)
    return value


def failures(server, cases):
    failed = {}
    for number, case in enumerate(cases):
        assert server("FLUSHALL") == "OK"
        with server.client() as client:
            for line, expected in zip(case["command"], case["result"]):
                reply = client(*arguments(line, case.get("command_binary")))
                if comparable(reply, case) != comparable(expected, case):
                    failed[number] = f"{case['name']}: {line} gave {reply}, not {expected}"
                    break
    return failed


@pytest.mark.parametrize("rules", ["", '[[rule]]\nkey = "*"'], ids=["no rule", "a rule for every key"])
def test_what_redis_passes_the_daemon_passes(start_redis, start_daemon, rules):
    cases = [case for case in json.loads(shared_data("resp-compatibility/cts.json").read_text())
             if case["since"] <= "7.0.0" and case.get("tags") != "cluster" and not case.get("skipped")]
    assert len(cases) == 350
    direct = start_redis()
    failed_directly = failures(direct, cases)
    assert not failed_directly or direct.version != (7, 0)
    passed = [case for number, case in enumerate(cases) if number not in failed_directly]
    assert list(failures(start_daemon(rules, start_redis()), passed).values()) == []
