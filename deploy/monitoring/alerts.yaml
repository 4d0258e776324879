# Prometheus rules. docs/operations.md says what to do about each.
groups:
  - name: sluicebox
    rules:
      - alert: SluiceboxAbsent
        expr: absent(sluicebox_build_info)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker is being scraped.

      - alert: SluiceboxStalled
        expr: sluicebox_seconds_since_progress > 300
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }} on {{ $labels.instance }} has work and moves nothing."

      - alert: SluiceboxServiceFailing
        expr: count by (job, pipeline, service) (sluicebox_service_up == 0)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} is failing for {{ $labels.pipeline }} on {{ $value }} worker(s)."

      - alert: SluiceboxDeadLetters
        expr: sum by (job, pipeline) (increase(sluicebox_dead_letters_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} has set bad input aside."

      - alert: SluiceboxQueueBehind
        expr: max by (job, pipeline) (sluicebox_queue_age_seconds) > 900
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} is working on notifications that are over 15 minutes old."

      # A large lag that shrinks is a backlog being worked off.
      - alert: SluiceboxArchiveBehind
        expr: |
          sum by (job, pipeline, topic) (sluicebox_lag_records) > 100000
          and sum by (job, pipeline, topic) (sluicebox_lag_records)
            > sum by (job, pipeline, topic) (sluicebox_lag_records offset 30m)
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} is falling behind {{ $labels.topic }}."

      - alert: SluiceboxRestarting
        expr: changes(process_start_time_seconds[30m]) > 2 and on (job, instance) sluicebox_build_info
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."

      - alert: SluiceboxOverMemory
        expr: process_resident_memory_bytes > on (job, instance) sluicebox_memory_limit_bytes
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses more than its memory setting."
