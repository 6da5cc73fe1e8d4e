<?php
// A cache-aside application on phpredis, Laravel or Symfony, one request at a time. See __init__.py.

use Illuminate\Cache as LaravelCache;
use Illuminate\Session as LaravelSession;
use Symfony\Component\Cache\Adapter\RedisAdapter;
use Symfony\Component\HttpFoundation\Session\Storage\Handler\RedisSessionHandler;
use Symfony\Component\Lock;
use Symfony\Component\RateLimiter;

[, $library, $url, $origin, $driver] = $argv;
error_reporting(E_ALL & ~E_DEPRECATED);
ini_set('session.use_cookies', '0');
ini_set('session.cache_limiter', '');

abstract class App
{
    public function read(array $keys, int $ttl)
    {
        $key = array_shift($keys);
        return $this->remember($key, $ttl, function () use ($key, $keys, $ttl) {
            if ($keys) {
                $this->read($keys, $ttl);
            }
            return file_get_contents($GLOBALS['origin'] . $key);
        });
    }

    public function visit(?string $session)
    {
        session_id($session ??= bin2hex(random_bytes(16)));
        session_start();
        $visits = $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
        session_write_close();
        return [$session, $visits];
    }
}

class PhpRedis extends App
{
    private Redis $redis;

    public function __construct(array $server)
    {
        $this->redis = new Redis();
        $this->redis->connect($server['host'], $server['port']);
        ini_set('session.save_handler', 'redis');
        ini_set('session.save_path', "tcp://$server[host]:$server[port]");
        ini_set('redis.session.locking_enabled', '1');
    }

    public function remember($key, $ttl, $load)
    {
        $value = $this->redis->get($key);
        if ($value === false) {
            $this->redis->setex($key, $ttl, $value = $load());
        }
        return $value;
    }

    public function forget($key) { return $this->redis->del($key); }
    public function lock($name, $owner) { return $this->redis->set($name, $owner, ['nx', 'ex' => 30]); }
    public function unlock($name, $owner) { return $this->redis->del($name); }
    public function allow($name, $limit) { return $this->redis->multi()->incr($name)->expire($name, 60)->exec()[0] <= $limit; }
}

class Laravel extends App
{
    private $cache;

    public function __construct(array $server)
    {
        foreach (['Container', 'Cache', 'Redis', 'Session'] as $component) {
            require_once "Illuminate/$component/autoload.php";
        }
        $redis = new Illuminate\Redis\RedisManager(new Illuminate\Container\Container(), 'phpredis', [
            'cache' => ['host' => $server['host'], 'port' => $server['port'], 'database' => 1],
        ]);
        $this->cache = new LaravelCache\Repository(new LaravelCache\RedisStore($redis, 'laravel', 'cache'));
        $redis->connection('cache');
    }

    public function remember($key, $ttl, $load) { return $this->cache->remember($key, $ttl, $load); }
    public function forget($key) { return $this->cache->forget($key); }
    public function lock($name, $owner) { return $this->cache->lock($name, 30, $owner)->get(); }
    public function unlock($name, $owner) { return $this->cache->restoreLock($name, $owner)->release(); }

    public function allow($name, $limit)
    {
        return (new LaravelCache\RateLimiter($this->cache))->attempt($name, $limit, fn () => true);
    }

    public function visit(?string $session)
    {
        $store = new LaravelSession\Store('shop', new LaravelSession\CacheBasedSessionHandler($this->cache, 10), $session);
        $store->start();
        $visits = $store->increment('visits');
        $store->save();
        return [$store->getId(), $visits];
    }
}

class Symfony extends App
{
    private $cache;
    private $locks;
    private array $held = [];

    public function __construct(array $server)
    {
        foreach (['Cache', 'HttpFoundation', 'Lock', 'RateLimiter'] as $component) {
            require_once "Symfony/Component/$component/autoload.php";
        }
        $redis = RedisAdapter::createConnection("redis://$server[host]:$server[port]");
        $this->cache = new RedisAdapter($redis, 'symfony');
        $this->locks = new Lock\LockFactory(new Lock\Store\RedisStore($redis));
        session_set_save_handler(new RedisSessionHandler($redis));
    }

    // A beta of 0 turns off Symfony's own early reloads, which follow hits and so are out of any cache's hands.
    public function remember($key, $ttl, $load)
    {
        return $this->cache->get($key, function ($item) use ($ttl, $load) {
            $value = $load();
            $item->expiresAfter($ttl);
            return $value;
        }, 0);
    }

    public function forget($key) { return $this->cache->delete($key); }
    public function lock($name, $owner) { return ($this->held[$owner] = $this->locks->createLock($name, 30))->acquire(); }
    public function unlock($name, $owner) { $this->held[$owner]->release(); }

    public function allow($name, $limit)
    {
        $policy = ['id' => 'api', 'policy' => 'fixed_window', 'limit' => $limit, 'interval' => '1 minute'];
        $limiters = new RateLimiter\RateLimiterFactory($policy, new RateLimiter\Storage\CacheStorage($this->cache), $this->locks);
        return $limiters->create($name)->consume()->isAccepted();
    }
}

$app = new $library(parse_url($url));
$socket = stream_socket_client("tcp://127.0.0.1:$driver");
stream_set_timeout($socket, 3600);
while ($line = fgets($socket)) {
    $request = json_decode($line);
    try {
        $answer = [$request[0], $app->{$request[1]}(...array_slice($request, 2)), null];
    } catch (Throwable $error) {
        $answer = [$request[0], null, (string) $error];
    }
    fwrite($socket, json_encode($answer) . "\n");
}
