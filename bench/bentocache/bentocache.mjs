#!/usr/bin/env node
// One application process that caches with bentocache, as a peer for `snowshed drill --peer`. Requests reach it in
// the Redis protocol, so it gets the very load generator and scoring that Snowshed gets.
import { createServer } from 'node:net'
import { parseArgs } from 'node:util'
import { BentoCache, bentostore } from 'bentocache'
import { memoryDriver } from 'bentocache/drivers/memory'
import { redisBusDriver, redisDriver } from 'bentocache/drivers/redis'
import { Redis } from 'ioredis'
import { LRUCache } from 'lru-cache'
import { createPool } from 'mysql2/promise'

const names = ['port', 'redis', 'database', 'query', 'connections', 'memory', 'ttl', 'stale']
const { values: given } = parseArgs({ options: Object.fromEntries(names.map((name) => [name, { type: 'string' }])) })

const database = createPool({ uri: given.database, connectionLimit: Number(given.connections) })
const query = given.query.replace(':id', '?')
const redis = new Redis(given.redis, { commandTimeout: 200 })
const patientRedis = new Redis(given.redis)
for (const connection of [redis, patientRedis]) connection.on('error', () => {})
process.on('unhandledRejection', () => {}) // a background command that times out must not end the process

// What memoryDriver builds from maxItems and maxSize, made here so that expireAt can reach the entries.
const memory = new LRUCache({
  max: 50_000,
  maxSize: Number(given.memory),
  sizeCalculation: (entry) => Buffer.byteLength(entry),
})

const cache = new BentoCache({
  default: 'products',
  ttl: Number(given.ttl),
  grace: Number(given.stale),
  timeout: 0,
  hardTimeout: '1s',
  lockTimeout: '1s',
  l2CircuitBreakerDuration: '1s',
  stores: {
    products: bentostore()
      .useL1Layer(memoryDriver({ cacheInstance: memory }))
      .useL2Layer(redisDriver({ connection: redis }))
      .useBus(redisBusDriver({ connection: redis })),
  },
})

// A row that does not exist is cached as null.
async function get(key) {
  const factory = async () => (await database.query(query, [Number(key.split(':')[1])]))[0][0]?.body ?? null
  const value = await cache.getOrSet({ key, factory })
  return value === null ? '$-1\r\n' : `$${value.length}\r\n${value}\r\n`
}

// An entry holds its own expiry. It is rewritten in both tiers, and the order of eviction is kept.
async function expireAt(ending, when) {
  const expiry = `"logicalExpiration":${Number(when)}`
  for (const [key, entry] of [...memory.rentries()]) {
    const changed = key.endsWith(ending) ? entry.replace(/"logicalExpiration":\d+/, expiry) : entry
    memory.set(key, changed, { noUpdateTTL: true })
  }
  await patientRedis.eval(
    `if not redis.call('SET', 'expired', '', 'NX') then return end
     for _, key in ipairs(redis.call('KEYS', 'bentocache:*' .. ARGV[2])) do
       local entry = redis.call('GET', key)
       local from = string.find(entry, '"logicalExpiration":', 1, true)
       redis.call('SETRANGE', key, from - 1, ARGV[1])
     end`,
    0,
    expiry,
    ending,
  )
  return '+OK\r\n'
}

const commands = {
  GET: get,
  DEL: async (key) => `:${Number(await cache.delete({ key }))}\r\n`,
  PEXPIREAT: expireAt,
  EXPIREALLAT: (when) => expireAt('', when),
  PING: async () => '+PONG\r\n',
  DBSIZE: async () => `:${await redis.dbsize()}\r\n`,
}

// The drill's commands have at most two arguments, and no line break in them.
function serve(socket) {
  const word = String.raw`\$\d+\r\n(.*)\r\n`
  const request = new RegExp([1, 2, 3].map((count) => String.raw`\*${count}\r\n` + word.repeat(count)).join('|'), 'gy')
  let input = ''
  let replied = Promise.resolve()
  socket.setEncoding('latin1').on('error', () => {})
  socket.on('data', (arrived) => {
    input += arrived
    let used = 0
    for (const [whole, ...words] of input.matchAll(request)) {
      const [name, ...args] = words.filter(Boolean)
      used += whole.length
      const reply = commands[name](...args).catch((error) => `-ERR ${error.code ?? error.name}\r\n`)
      replied = replied.then(async () => socket.write(await reply))
    }
    input = input.slice(used)
  })
}

createServer({ noDelay: true }, serve).listen({ host: '127.0.0.1', port: Number(given.port), backlog: 4096 })
