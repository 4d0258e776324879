# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]

tests:
  - name: nothing is scraped
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="SluiceboxAbsent"}', value: 1 }

  - name: a worker that is working off a backlog, beside another program that restarts
    interval: 1m
    input_series:
      - { series: 'sluicebox_build_info{job="j",instance="a",version="1"}', values: 1x90 }
      - { series: 'sluicebox_seconds_since_progress{job="j",instance="a",pipeline="p"}', values: 0x90 }
      - { series: 'sluicebox_service_up{job="j",instance="a",pipeline="p",service="s3"}', values: 1x87 0x2 }
      - { series: 'sluicebox_dead_letters_total{job="j",instance="a",pipeline="p"}', values: 7x90 }
      - { series: 'sluicebox_queue_age_seconds{job="j",instance="a",pipeline="p"}', values: 5x90 }
      - { series: 'sluicebox_lag_records{job="j",instance="a",pipeline="p",topic="t"}', values: 900000-1000x90 }
      - { series: 'sluicebox_memory_limit_bytes{job="j",instance="a"}', values: 256x90 }
      - { series: 'process_resident_memory_bytes{job="j",instance="a"}', values: 200x90 }
      - { series: 'process_start_time_seconds{job="other",instance="b"}', values: 0+60x90 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: []

  - name: a worker with every trouble
    interval: 1m
    input_series:
      - { series: 'sluicebox_build_info{job="j",instance="a",version="1"}', values: 1x90 }
      - { series: 'sluicebox_seconds_since_progress{job="j",instance="a",pipeline="p"}', values: 0+60x90 }
      - { series: 'sluicebox_service_up{job="j",instance="a",pipeline="p",service="s3"}', values: 0x90 }
      - { series: 'sluicebox_dead_letters_total{job="j",instance="a",pipeline="p"}', values: 0+1x90 }
      - { series: 'sluicebox_queue_age_seconds{job="j",instance="a",pipeline="p"}', values: 0+60x90 }
      - { series: 'sluicebox_lag_records{job="j",instance="a",pipeline="p",topic="t"}', values: 900000+1000x90 }
      - { series: 'sluicebox_memory_limit_bytes{job="j",instance="a"}', values: 256x90 }
      - { series: 'process_resident_memory_bytes{job="j",instance="a"}', values: 300x90 }
      - { series: 'process_start_time_seconds{job="j",instance="a"}', values: 0+60x90 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="SluiceboxStalled"}', value: 1 }
          - { labels: '{alertname="SluiceboxServiceFailing"}', value: 1 }
          - { labels: '{alertname="SluiceboxDeadLetters"}', value: 1 }
          - { labels: '{alertname="SluiceboxQueueBehind"}', value: 1 }
          - { labels: '{alertname="SluiceboxArchiveBehind"}', value: 1 }
          - { labels: '{alertname="SluiceboxRestarting"}', value: 1 }
          - { labels: '{alertname="SluiceboxOverMemory"}', value: 1 }
