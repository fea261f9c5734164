groups:
  - name: timerscope
    rules:
      - alert: TimersLate
        expr: >
          histogram_quantile(0.99, sum by (instance, series, le) (rate(timerscope_lateness_seconds_bucket[5m]))) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.series }} on {{ $labels.instance }} has a p99 lateness above 50 ms'
      - alert: TimerSlotsMissed
        expr: increase(timerscope_missed_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.series }} on {{ $labels.instance }} is missing slots'
      - alert: EventLoopStalling
        expr: rate(timerscope_stall_seconds_total[5m]) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'Loops on {{ $labels.instance }} are stalled for over 5% of the time'
      - alert: TimerscopeLosingEvents
        expr: rate(timerscope_lost_events_total[5m]) > 1
        labels:
          severity: info
        annotations:
          summary: 'The figures from {{ $labels.instance }} are incomplete; raise --buffer'
