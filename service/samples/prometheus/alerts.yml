# Alerts for the jobs in prometheus.yml. After a change, run: promtool test rules alerts.test.yml
groups:
  - name: cablewatch-plant
    rules:
      # Unpolled modems are left out, so that a stopped watcher does not raise an alert for every node.
      - record: node:cablewatch_troubled_devices:sum
        expr: |
          sum without (state) (cablewatch_node_devices{state!="healthy"})
            - cablewatch_node_unpolled_devices

      - alert: CablewatchNodeInTrouble
        expr: |
          (node:cablewatch_troubled_devices:sum >= 3)
            / sum without (state) (cablewatch_node_devices) > 0.3
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the modems on {{ $labels.node }} are impaired, silent or offline.

  - name: cablewatch-service
    rules:
      - alert: CablewatchDown
        expr: up{job=~"cablewatch|cablewatch-fleet"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is down, or cannot read the database."

      - alert: CablewatchWatcherBehind
        expr: rate(cablewatch_polls_skipped_total{reason="late"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is skipping polls, because it cannot start them in time."

      # Paused devices count as unpolled. Raise the share if you keep many of them paused.
      - alert: CablewatchFleetUnpolled
        expr: cablewatch_fleet_unpolled_devices / sum without (state) (cablewatch_fleet_devices) > 0.2
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "No watcher is storing polls of {{ $value | humanizePercentage }} of the fleet."

      - alert: CablewatchStoreFailing
        expr: rate(cablewatch_store_errors_total[2m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write to the database. Its log says why."

      - alert: CablewatchStoreLosingPolls
        expr: rate(cablewatch_store_lost_polls_total{reason=~"overflow|damage"}[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has dropped polls because of {{ $labels.reason }}."

      - alert: CablewatchShardDown
        expr: cablewatch_fleet_missing_partitions > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} of the 256 partitions cannot be read."

      - alert: CablewatchReloadFailed
        expr: increase(cablewatch_reloads_total{outcome="failed"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused a changed file, and runs on with the old one."
