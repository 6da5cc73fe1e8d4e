# A cache-aside application on Rails' cache store, with a thread for each request and a pool. See __init__.py.
require "json"
require "net/http"
require "socket"
require "active_support"
require "active_support/core_ext"
require "action_dispatch"
require "connection_pool"
require "rack/attack"

_, URL, ORIGIN, DRIVER = ARGV
# By default Rails takes an error for a miss, which would hide it from the test.
CACHE = ActiveSupport::Cache.lookup_store(:redis_cache_store, url: URL, pool_size: 64, read_timeout: 20,
                                          error_handler: ->(exception:, **) { raise exception })
Rack::Attack.cache.store = CACHE

module Requests
  extend self

  def read(keys, ttl)
    CACHE.fetch(keys.first, expires_in: ttl) do
      read(keys.drop(1), ttl) if keys.size > 1
      origin = URI(ORIGIN)
      Net::HTTP.start(origin.host, origin.port, nil) { |http| http.get("/#{keys.first}").body }
    end
  end

  def visit(session)
    page = ->(env) { [200, {}, [(env["rack.session"]["visits"] = env["rack.session"]["visits"].to_i + 1).to_s]] }
    site = ActionDispatch::Cookies.new(ActionDispatch::Session::CacheStore.new(page, cache: CACHE, expire_after: 600))
    response = Rack::MockRequest.new(site).get("/", "HTTP_COOKIE" => session.to_s)
    [response["Set-Cookie"][/[^;]*/], response.body.to_i]
  end

  def forget(key) = CACHE.delete(key)
  def lock(name, owner) = CACHE.write(name, owner, unless_exist: true, expires_in: 30) ? true : false
  def unlock(name, _owner) = CACHE.delete(name)
  def allow(name, limit) = Rack::Attack.cache.count(name, 10**9) <= limit
end

driver = TCPSocket.new("127.0.0.1", DRIVER)
driver.setsockopt(:TCP, :NODELAY, 1)
driver.each_line do |line|
  Thread.new(*JSON.parse(line)) do |id, name, *arguments|
    driver.write(JSON.generate([id, Requests.public_send(name, *arguments), nil]) + "\n")
  rescue StandardError => e
    driver.write(JSON.generate([id, nil, e.full_message]) + "\n")
  end
end
