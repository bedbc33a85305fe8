# Example Prometheus rules, for a scrape job named syncd and jobs that run every
# few minutes. Raise the lag threshold for a job that runs less often.
groups:
  - name: syncd
    rules:
      - alert: SyncdDown
        expr: up{job="syncd"} == 0 or absent(up{job="syncd"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: syncd is not responding
          description: Run `systemctl status syncd`. Exit status 2 means a config error.

      - alert: SyncdJobFailing
        expr: syncd_health{health="failing"} == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.sync_job }} is failing"
          description: Run `syncd status` for the reason. No records are lost meanwhile.

      # Rejects have their own rule.
      - alert: SyncdJobDegraded
        expr: syncd_problem{code!="REJECTS"} == 1 and on (job, instance, sync_job) syncd_health{health="degraded"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sync_job }} is degraded: {{ $labels.code }}"
          description: Run `syncd status --job {{ $labels.sync_job }}` for the cause and the remedy.

      - alert: SyncdChangeWaiting
        expr: syncd_oldest_queued_seconds > 3600 unless syncd_paused == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A change has been queued in {{ $labels.sync_job }} for over an hour"
          description: Run `syncd status` to see what it waits for.

      - alert: SyncdReplicaBehind
        expr: syncd_replication_delay_seconds > 300 unless syncd_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The source of {{ $labels.sync_job }} is {{ $value | humanizeDuration }} behind its primary"
          description: Repair the replication. Changes wait on the primary meanwhile.

      # A job that has never caught up has no lag, but its last success is 0.
      # A push job that has received no pushes has an old last success, but a lag of 0.
      - alert: SyncdJobBehind
        expr: time() - syncd_last_success_timestamp_seconds > 1800 unless (syncd_paused == 1 or syncd_lag_seconds == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sync_job }} has not caught up for over 45 minutes"
          description: Run `syncd status` to see what is queued and how the last run ended.

      - alert: SyncdRejects
        expr: syncd_rejects > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Rejects in {{ $labels.sync_job }}: {{ $value }}"
          description: Run `syncd rejects list`, then fix the rows or the mapping.

      - alert: SyncdJobLeftPaused
        expr: syncd_paused == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sync_job }} has been paused for a day"
          description: Run `syncd resume {{ $labels.sync_job }}`.

      - alert: SyncdAllowanceLow
        expr: syncd_api_allowance_left / syncd_api_allowance_max < 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connection }} is close to its reserve of API calls"
          description: At the reserve, jobs stop and their records stay queued.
