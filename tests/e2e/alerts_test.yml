# For `promtool test rules`, which test_monitoring.py runs. Beside each fault is a case that must stay quiet.
rule_files:
  - ../../deploy/alerts.yml
evaluation_interval: 30s

tests:
  - name: a hit rate that falls, but not one that was always low or has little traffic
    interval: 1m
    input_series:
      - {series: 'snowshed_memory_hits_total{job="a",rule="falls",db="0"}', values: 0+5400x60 327000+3000x30}
      - {series: 'snowshed_redis_hits_total{job="a",rule="falls",db="0"}', values: 0+600x60 36000x30}
      - {series: 'snowshed_wait_seconds_count{job="a",rule="falls",db="0"}', values: 0+600x60 39000+3000x30}
      - {series: 'snowshed_memory_hits_total{job="a",rule="low",db="0"}', values: 0+1000x91}
      - {series: 'snowshed_redis_hits_total{job="a",rule="low",db="0"}', values: 0x91}
      - {series: 'snowshed_wait_seconds_count{job="a",rule="low",db="0"}', values: 0+5000x91}
      - {series: 'snowshed_memory_hits_total{job="a",rule="rare",db="0"}', values: 0+10x60 600x30}
      - {series: 'snowshed_redis_hits_total{job="a",rule="rare",db="0"}', values: 0x91}
      - {series: 'snowshed_wait_seconds_count{job="a",rule="rare",db="0"}', values: 0x60 10+10x30}
    alert_rule_test:
      - {alertname: SnowshedHitRateFalling, eval_time: 60m}
      - alertname: SnowshedHitRateFalling
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, rule: falls, db: "0"}
            exp_annotations: {summary: The hit rate of falls has fallen to 50%.}

  - name: shedding that lasts, but not one burst
    interval: 30s
    input_series:
      - {series: 'snowshed_shed_total{job="a",rule="lasting",db="0",origin="shop"}', values: 0x4 50+50x20}
      - {series: 'snowshed_shed_total{job="a",rule="burst",db="0",origin="shop"}', values: 0x4 900x20}
    alert_rule_test:
      - {alertname: SnowshedShedding, eval_time: 3m}
      - alertname: SnowshedShedding
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, rule: lasting, db: "0", origin: shop}
            exp_annotations: {summary: Reads of lasting are being refused to protect the origin.}

  - name: a breaker that keeps opening, but not one that opened once
    interval: 30s
    input_series:
      - {series: 'snowshed_origin_breaker_open{job="a",instance="1",origin="shop"}', values: 0 1 0 1 0 1 0 1 0 0 0 0 0}
      - {series: 'snowshed_origin_breaker_open{job="a",instance="2",origin="shop"}', values: 0x12}
      - {series: 'snowshed_origin_breaker_open{job="a",instance="1",origin="blog"}', values: 0 1 0x10}
    alert_rule_test:
      - alertname: SnowshedBreakerOpen
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, origin: shop}
            exp_annotations: {summary: The breaker of origin shop is open.}
      - {alertname: SnowshedBreakerOpen, eval_time: 6m}

  - name: a log that waits, but not one that empties
    interval: 1m
    input_series:
      - {series: 'snowshed_pending_invalidations{instance="one"}', values: 0 7x8}
      - {series: 'snowshed_pending_invalidations{instance="two"}', values: 0 3 3 0 4 4 4 0 0}
    alert_rule_test:
      - {alertname: SnowshedInvalidationsWaiting, eval_time: 4m}
      - alertname: SnowshedInvalidationsWaiting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: one}
            exp_annotations: {summary: 7 invalidations wait for Redis in the log of one.}

  - name: a mass expiry within the hour, across a change of node, until it is mended
    interval: 1m
    input_series:
      - {series: 'snowshed_mass_expiry_in_seconds{job="a",instance="1"}', values: 3720-60x4 stale}
      - {series: 'snowshed_mass_expiry_in_seconds{job="a",instance="2"}', values: _x6 3360-60x2 stale}
    alert_rule_test:
      - {alertname: SnowshedMassExpiryComing, eval_time: 1m}
      - alertname: SnowshedMassExpiryComing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations: {summary: Many keys will expire together in 58m 0s.}
      - {alertname: SnowshedMassExpiryComing, eval_time: 11m}

  - name: a shard that stays down, but not a failover
    interval: 30s
    input_series:
      - {series: 'snowshed_redis_up{instance="one",shard="r1:6379"}', values: 1 0x6}
      - {series: 'snowshed_redis_up{instance="one",shard="r2:6379"}', values: 1 1 1 1 0 1 1}
    alert_rule_test:
      - alertname: SnowshedRedisDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: one, shard: "r1:6379"}
            exp_annotations: {summary: "one cannot reach Redis r1:6379."}

  - name: a feed that lags on every node, but not one that some node keeps up with
    interval: 1m
    input_series:
      - {series: 'snowshed_feed_lag_seconds{job="a",instance="1",feed="stuck"}', values: 0+60x5}
      - {series: 'snowshed_feed_lag_seconds{job="a",instance="2",feed="stuck"}', values: 600+60x5}
      - {series: 'snowshed_feed_lag_seconds{job="a",instance="1",feed="fine"}', values: 0.5x5}
      - {series: 'snowshed_feed_lag_seconds{job="a",instance="2",feed="fine"}', values: 600+60x5}
    alert_rule_test:
      - {alertname: SnowshedFeedLagging, eval_time: 2m}
      - alertname: SnowshedFeedLagging
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, feed: stuck}
            exp_annotations: {summary: Feed stuck is 4m 0s behind.}
