"""A cache-aside application on redis-py or Django, with a thread for each request and a pool. See __init__.py."""
import json
import socket
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import redis

library, url, origin, driver = sys.argv[1:]


class App:
    def read(self, keys, ttl):
        def load():
            if keys[1:]:
                self.read(keys[1:], ttl)
            connection = HTTPConnection(urlsplit(origin).netloc)
            connection.request("GET", "/" + keys[0])
            return connection.getresponse().read().decode()

        return self.remember(keys[0], ttl, load)

    def forget(self, key):
        self.cache.delete(key)


class RedisPy(App):
    def __init__(self):
        self.cache = redis.Redis.from_url(url, decode_responses=True)
        self.locks = {}

    def remember(self, key, ttl, load):
        value = self.cache.get(key)
        if value is None:
            value = load()
            self.cache.setex(key, ttl, value)
        return value

    def lock(self, name, owner):
        self.locks[owner] = self.cache.lock(name, timeout=30, thread_local=False)
        return self.locks[owner].acquire(blocking=False)

    def unlock(self, name, owner):
        self.locks[owner].release()

    def visit(self, session):
        session = session or uuid.uuid4().hex
        key = f"session:{session}"
        return session, self.cache.pipeline().hincrby(key, "visits").expire(key, 600).execute()[0]

    def allow(self, name, limit):
        def count(pipeline):
            used = int(pipeline.get(name) or 0) + 1
            pipeline.multi()
            pipeline.set(name, used, ex=60)
            return used

        return self.cache.transaction(count, name, value_from_callable=True) <= limit


class Django(App):
    def __init__(self):
        from django.conf import settings
        settings.configure(SECRET_KEY="test", CACHES={"default": {"BACKEND": "django_redis.cache.RedisCache",
                                                                  "LOCATION": url}})
        from django.contrib.sessions.backends.cache import SessionStore
        from django.core.cache import cache
        self.cache, self.sessions = cache, SessionStore
        cache.ttl("loads the backend")

    def remember(self, key, ttl, load):
        return self.cache.get_or_set(key, load, ttl)

    def lock(self, name, owner):
        return self.cache.add(name, owner, 30)

    def unlock(self, name, owner):
        self.cache.delete(name)

    def visit(self, session):
        store = self.sessions(session)
        store["visits"] = store.get("visits", 0) + 1
        store.save()
        return store.session_key, store["visits"]

    def allow(self, name, limit):
        self.cache.add(name, 0, 60)
        return self.cache.incr(name) <= limit


def main():
    app = {"redis-py": RedisPy, "django": Django}[library]()
    connection = socket.create_connection(("127.0.0.1", int(driver)))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sending = threading.Lock()

    def answer(number, name, *arguments):
        try:
            result = [number, getattr(app, name)(*arguments), None]
        except Exception as error:
            result = [number, None, repr(error)]
        with sending:
            connection.sendall(json.dumps(result).encode() + b"\n")

    pool = ThreadPoolExecutor(64)
    for line in connection.makefile():
        pool.submit(answer, *json.loads(line))


main()
