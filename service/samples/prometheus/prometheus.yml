# A Prometheus for cablewatch, with the addresses of the sample configuration and systemd units.
# If show has API keys, add this to the first two jobs, and to the entry of http_sd_configs:
#   authorization: { credentials_file: /etc/prometheus/cablewatch.key }
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # The health of every group and node, in one scrape.
  - job_name: cablewatch-fleet
    metrics_path: /fleet
    static_configs:
      - targets: ["127.0.0.1:8080"]

  # Each device's own values. A modem has about 200 series, so in a large fleet choose some of
  # them with /targets?group=NAME or /targets?node=NAME.
  - job_name: cablewatch-devices
    metrics_path: /snmp
    http_sd_configs:
      - url: http://127.0.0.1:8080/targets
    relabel_configs:
      - { source_labels: [__address__], target_label: __param_target }
      - { source_labels: [__param_target], target_label: instance }
      - { target_label: __address__, replacement: "127.0.0.1:8080" }

  # The admin listeners of watch and show.
  - job_name: cablewatch
    static_configs:
      - targets: ["127.0.0.1:9101", "127.0.0.1:9102"]
