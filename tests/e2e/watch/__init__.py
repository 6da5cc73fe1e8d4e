"""`watch` on real servers. Every TTL is an hour, so only a feed can make a value change."""
