# Prometheus alert rules for Snowshed: list this file under rule_files. Each job is taken to be one fleet.
# docs/monitoring.md says what to do about each alert.
groups:
  - name: snowshed
    rules:
      - record: rule:snowshed_hits:rate5m
        expr: sum by (job, rule, db) (rate(snowshed_memory_hits_total[5m]) + rate(snowshed_redis_hits_total[5m]))
      - record: rule:snowshed_reads:rate5m
        expr: sum by (job, rule, db) (rate(snowshed_memory_hits_total[5m]) + rate(snowshed_wait_seconds_count[5m]))

      - alert: SnowshedHitRateFalling
        expr: |
          rule:snowshed_hits:rate5m / (rule:snowshed_reads:rate5m > 1)
            < 0.8 * sum_over_time(rule:snowshed_hits:rate5m[1h] offset 10m)
                  / sum_over_time(rule:snowshed_reads:rate5m[1h] offset 10m)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The hit rate of {{ $labels.rule }} has fallen to {{ $value | humanizePercentage }}.

      - alert: SnowshedShedding
        expr: sum by (job, rule, db, origin) (rate(snowshed_shed_total[2m])) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Reads of {{ $labels.rule }} are being refused to protect the origin.

      - alert: SnowshedBreakerOpen
        expr: max by (job, origin) (max_over_time(snowshed_origin_breaker_open[1m])) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The breaker of origin {{ $labels.origin }} is open.

      - alert: SnowshedInvalidationsWaiting
        expr: snowshed_pending_invalidations > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} invalidations wait for Redis in the log of {{ $labels.instance }}."

      # One node at a time holds the forecast. The look back bridges the change from one to the next.
      - alert: SnowshedMassExpiryComing
        expr: min by (job) (last_over_time(snowshed_mass_expiry_in_seconds[2m])) < 3600
        labels:
          severity: warning
        annotations:
          summary: Many keys will expire together in {{ $value | humanizeDuration }}.

      - alert: SnowshedRedisDown
        expr: snowshed_redis_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis {{ $labels.shard }}."

      # A node that is cut off from Redis lags alone, so the least lag is the feed's own.
      - alert: SnowshedFeedLagging
        expr: min by (job, feed) (snowshed_feed_lag_seconds) > 30
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Feed {{ $labels.feed }} is {{ $value | humanizeDuration }} behind.
