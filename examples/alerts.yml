# Alerts for Prometheus, on a job named toprung. docs/runbook.md says what to do about each.
groups:
  - name: toprung
    rules:
      - alert: ToprungDown
        expr: up{job="toprung"} == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          runbook: docs/runbook.md#a-node-is-down

      - alert: ToprungNotReady
        expr: toprung_ready == 0
        for: 3m # longer than a start takes
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} answers reads with 503"
          runbook: docs/runbook.md#a-node-is-not-ready

      - alert: ToprungDatabaseDown
        expr: toprung_database_up == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot read its database"
          runbook: docs/runbook.md#postgresql-is-down

      - alert: ToprungFailingRequests
        expr: >
          sum by (instance, kind) (rate(toprung_requests_total{status=~"5.."}[5m]))
          / sum by (instance, kind) (rate(toprung_requests_total[5m])) > 0.01
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.kind }} requests fail on {{ $labels.instance }}"
          runbook: docs/runbook.md#requests-are-slow-or-get-503

      - alert: ToprungSlowReads
        expr: histogram_quantile(0.99, rate(toprung_request_seconds_bucket{kind="read"}[5m])) > 0.1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "One read in a hundred takes over 100 ms on {{ $labels.instance }}"
          runbook: docs/runbook.md#requests-are-slow-or-get-503

      - alert: ToprungSlowCommits
        expr: histogram_quantile(0.99, rate(toprung_commit_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "One commit in a hundred takes over 500 ms on {{ $labels.instance }}"
          runbook: docs/runbook.md#requests-are-slow-or-get-503

      - alert: ToprungResultsShowLate
        expr: >
          histogram_quantile(0.99, rate(toprung_visibility_seconds_bucket[5m])) > 2
          or toprung_index_lag_entries > 50000
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "The index is behind the log on {{ $labels.instance }}"
          runbook: docs/runbook.md#redis-is-down-or-behind

      - alert: ToprungResultsRefused
        expr: >
          sum(rate(toprung_results_total{outcome=~"rejected|conflict"}[10m]))
          / sum(rate(toprung_results_total[10m])) > 0.05
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $value | humanizePercentage }} of results are refused"
          runbook: docs/runbook.md#results-are-refused

      - alert: ToprungRecordsSetAside
        expr: max(delta(toprung_set_aside_records[15m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: Kafka records have been set aside
          runbook: docs/runbook.md#results-are-refused

      - alert: ToprungKafkaBehind
        expr: max(toprung_kafka_lag_records) > 100000 or max(toprung_kafka_up) == 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Results from Kafka are not being counted in time
          runbook: docs/runbook.md#kafka-is-down-or-behind

      - alert: ToprungClosingOverdue
        expr: min(toprung_closing_overdue_seconds) > 4000 # longer than hold_seconds
        labels: { severity: ticket }
        annotations:
          summary: "A period has been due to close for {{ $value | humanizeDuration }}"
          runbook: docs/runbook.md#a-period-does-not-close

      - alert: ToprungWebhooksFailing
        expr: max(toprung_outbox_failing_messages) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $value }} webhook messages have failed"
          runbook: docs/runbook.md#webhooks-are-not-delivered

      - alert: ToprungCheckpointStale
        expr: toprung_checkpoint_lag_entries > 200e6 # choose by how long a restart may take
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "A restart of {{ $labels.instance }} would replay {{ $value | humanize }} entries"
          runbook: docs/runbook.md#a-checkpoint-is-damaged-or-missing

      - alert: ToprungDiskFilling
        expr: >
          toprung_disk_free_bytes / toprung_disk_size_bytes < 0.1
          or predict_linear(toprung_disk_free_bytes[6h], 86400) < 0
        for: 15m
        labels: { severity: page }
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full, or will be within a day"
          runbook: docs/runbook.md#the-disk-is-full

      - alert: ToprungMemoryHigh
        expr: process_resident_memory_bytes{job="toprung"} > 12e9 # choose 80% of what a node may have
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanize1024 }}B"
          runbook: docs/runbook.md#memory-runs-short

      - alert: ToprungTrouble
        expr: toprung_trouble == 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} cannot {{ $labels.work }}"
          runbook: docs/runbook.md#other-work-keeps-failing
