# promtool test rules alerts.test.yml
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: a node in trouble
    interval: 1m
    input_series:
      - { series: 'cablewatch_node_devices{node="mill-lane", state="healthy"}', values: 60x20 }
      - { series: 'cablewatch_node_devices{node="mill-lane", state="impaired"}', values: 20x20 }
      - { series: 'cablewatch_node_devices{node="mill-lane", state="stale"}', values: 10x20 }
      - { series: 'cablewatch_node_devices{node="mill-lane", state="offline"}', values: 10x20 }
      - { series: 'cablewatch_node_unpolled_devices{node="mill-lane"}', values: 0x20 }
      # A few modems are always off.
      - { series: 'cablewatch_node_devices{node="harbour", state="healthy"}', values: 90x20 }
      - { series: 'cablewatch_node_devices{node="harbour", state="offline"}', values: 10x20 }
      - { series: 'cablewatch_node_unpolled_devices{node="harbour"}', values: 0x20 }
      # Two modems are too few to blame their node.
      - { series: 'cablewatch_node_devices{node="farm", state="healthy"}', values: 1x20 }
      - { series: 'cablewatch_node_devices{node="farm", state="offline"}', values: 2x20 }
      - { series: 'cablewatch_node_unpolled_devices{node="farm"}', values: 0x20 }
      # Its watcher has stopped.
      - { series: 'cablewatch_node_devices{node="orchard", state="stale"}', values: 100x20 }
      - { series: 'cablewatch_node_unpolled_devices{node="orchard"}', values: 100x20 }
    alert_rule_test:
      - { alertname: CablewatchNodeInTrouble, eval_time: 4m, exp_alerts: [] }
      - alertname: CablewatchNodeInTrouble
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, node: mill-lane }
            exp_annotations:
              summary: 40% of the modems on mill-lane are impaired, silent or offline.

  - name: a watcher behind
    interval: 1m
    input_series:
      - { series: 'cablewatch_polls_skipped_total{instance="slow", reason="late"}', values: 0+100x20 }
      # One hiccup, and polls that are skipped on purpose.
      - { series: 'cablewatch_polls_skipped_total{instance="fine", reason="late"}', values: 0 0 40x18 }
      - { series: 'cablewatch_polls_skipped_total{instance="fine", reason="offline"}', values: 0+100x20 }
    alert_rule_test:
      - { alertname: CablewatchWatcherBehind, eval_time: 9m, exp_alerts: [] }
      - alertname: CablewatchWatcherBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, instance: slow, reason: late }
            exp_annotations:
              summary: slow is skipping polls, because it cannot start them in time.

  - name: a watcher that has stopped
    interval: 1m
    input_series:
      - { series: 'up{job="cablewatch", instance="watch"}', values: 1x4 0x20 }
      - { series: 'up{job="cablewatch-devices", instance="cm-7"}', values: 0x25 }
      - { series: 'cablewatch_fleet_devices{state="healthy"}', values: 990x4 500x20 }
      - { series: 'cablewatch_fleet_devices{state="stale"}', values: 10x4 500x20 }
      - { series: 'cablewatch_fleet_unpolled_devices', values: 10x4 500x20 }
    alert_rule_test:
      - { alertname: CablewatchDown, eval_time: 9m, exp_alerts: [] }
      - alertname: CablewatchDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, job: cablewatch, instance: watch }
            exp_annotations:
              summary: watch is down, or cannot read the database.
      - { alertname: CablewatchFleetUnpolled, eval_time: 14m, exp_alerts: [] }
      - alertname: CablewatchFleetUnpolled
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No watcher is storing polls of 50% of the fleet.

  - name: a store failing
    interval: 1m
    input_series:
      - { series: 'cablewatch_store_errors_total{instance="full"}', values: 0+60x20 }
      - { series: 'cablewatch_store_errors_total{instance="fine"}', values: 0 0 1x18 }
      - { series: 'cablewatch_store_lost_polls_total{instance="full", reason="overflow"}', values: 0x9 500+500x10 }
      - { series: 'cablewatch_store_lost_polls_total{instance="full", reason="superseded"}', values: 0+500x20 }
    alert_rule_test:
      - { alertname: CablewatchStoreFailing, eval_time: 4m, exp_alerts: [] }
      - alertname: CablewatchStoreFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, instance: full }
            exp_annotations:
              summary: full cannot write to the database. Its log says why.
      - { alertname: CablewatchStoreLosingPolls, eval_time: 9m, exp_alerts: [] }
      - alertname: CablewatchStoreLosingPolls
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, instance: full, reason: overflow }
            exp_annotations:
              summary: full has dropped polls because of overflow.

  - name: a shard down
    interval: 1m
    input_series:
      - { series: 'cablewatch_fleet_missing_partitions', values: 0x9 128x10 }
    alert_rule_test:
      - { alertname: CablewatchShardDown, eval_time: 14m, exp_alerts: [] }
      - alertname: CablewatchShardDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: 128 of the 256 partitions cannot be read.

  - name: a reload refused
    interval: 1m
    input_series:
      - { series: 'cablewatch_reloads_total{instance="watch", outcome="failed"}', values: 0x4 1x20 }
      - { series: 'cablewatch_reloads_total{instance="watch", outcome="ok"}', values: 0+1x25 }
    alert_rule_test:
      - alertname: CablewatchReloadFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: watch, outcome: failed }
            exp_annotations:
              summary: watch refused a changed file, and runs on with the old one.
      - { alertname: CablewatchReloadFailed, eval_time: 25m, exp_alerts: [] }
