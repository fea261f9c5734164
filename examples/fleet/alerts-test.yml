# promtool test rules alerts-test.yml
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - {series: 'timerscope_lateness_seconds_bucket{instance="a", series="beat", le="0.01"}', values: '0+90x30'}
      - {series: 'timerscope_lateness_seconds_bucket{instance="a", series="beat", le="0.25"}', values: '0+100x30'}
      - {series: 'timerscope_lateness_seconds_bucket{instance="a", series="beat", le="+Inf"}', values: '0+100x30'}
      - {series: 'timerscope_lateness_seconds_bucket{instance="b", series="beat", le="0.01"}', values: '0+100x30'}
      - {series: 'timerscope_lateness_seconds_bucket{instance="b", series="beat", le="0.25"}', values: '0+100x30'}
      - {series: 'timerscope_lateness_seconds_bucket{instance="b", series="beat", le="+Inf"}', values: '0+100x30'}
      - {series: 'timerscope_missed_total{instance="a", series="beat"}', values: '0+1x30'}
      - {series: 'timerscope_missed_total{instance="b", series="beat"}', values: '3+0x30'}
      - {series: 'timerscope_stall_seconds_total{instance="a"}', values: '0+6x30'}
      - {series: 'timerscope_stall_seconds_total{instance="b"}', values: '0+1x30'}
      - {series: 'timerscope_lost_events_total{instance="a"}', values: '0+600x30'}
      - {series: 'timerscope_lost_events_total{instance="b"}', values: '0+1x30'}
    alert_rule_test:
      - {eval_time: 5m, alertname: TimersLate, exp_alerts: []}
      - eval_time: 20m
        alertname: TimersLate
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, series: beat}
            exp_annotations: {summary: beat on a has a p99 lateness above 50 ms}
      - eval_time: 20m
        alertname: TimerSlotsMissed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, series: beat}
            exp_annotations: {summary: beat on a is missing slots}
      - eval_time: 20m
        alertname: EventLoopStalling
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: Loops on a are stalled for over 5% of the time}
      - eval_time: 20m
        alertname: TimerscopeLosingEvents
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations: {summary: The figures from a are incomplete; raise --buffer}
