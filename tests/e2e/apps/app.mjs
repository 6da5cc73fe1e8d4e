// A cache-aside application on ioredis or node-redis, with one connection for all requests. See __init__.py.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { get } from 'node:http';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

const [library, url, origin, driver] = process.argv.slice(2);
const release = "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end";

const libraries = {
  async ioredis() {
    const { Redis } = await import('ioredis');
    const redis = new Redis(url);
    await once(redis, 'ready');
    return {
      redis,
      put: (key, value, ttl) => redis.set(key, value, 'EX', ttl),
      add: (key, value) => redis.set(key, value, 'PX', 30000, 'NX'),
      release: (key, token) => redis.eval(release, 1, key, token),
      count: async (key) => (await redis.multi().incr(key).expire(key, 60).exec())[0][1],
    };
  },
  async 'node-redis'() {
    const { createClient } = await import('redis');
    const redis = await createClient({ url }).connect();
    return {
      redis,
      put: (key, value, ttl) => redis.set(key, value, { expiration: { type: 'PXAT', value: Date.now() + ttl * 1000 } }),
      add: (key, value) => redis.set(key, value, { condition: 'NX', expiration: { type: 'PX', value: 30000 } }),
      release: (key, token) => redis.eval(release, { keys: [key], arguments: [token] }),
      count: async (key) => (await redis.multi().incr(key).expire(key, 60).exec())[0],
    };
  },
};
const cache = await libraries[library]();

const requests = {
  async read([key, ...inner], ttl) {
    let value = await cache.redis.get(key);
    if (value !== null) return value;
    if (inner.length > 0) await requests.read(inner, ttl);
    value = await text((await once(get(origin + key, { agent: false }), 'response'))[0]);
    await cache.put(key, value, ttl);
    return value;
  },
  forget: (key) => cache.redis.del(key),
  async visit(session) {
    const key = `session:${session ??= randomUUID()}`;
    const visits = Number(await cache.redis.get(key)) + 1;
    await cache.put(key, String(visits), 600);
    return [session, visits];
  },
  lock: async (name, owner) => (await cache.add(name, owner)) === 'OK',
  unlock: (name, owner) => cache.release(name, owner),
  allow: async (name, limit) => (await cache.count(name)) <= limit,
};

const socket = connect({ port: Number(driver), host: '127.0.0.1', noDelay: true });
createInterface({ input: socket }).on('line', (line) => {
  const [id, name, ...args] = JSON.parse(line);
  requests[name](...args)
    .then((result) => [id, result ?? null, null], (error) => [id, null, String(error)])
    .then((answer) => socket.write(JSON.stringify(answer) + '\n'));
});
