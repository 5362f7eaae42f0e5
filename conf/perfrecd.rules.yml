# Prometheus alert rules for perfrecd. Name this file under rule_files in prometheus.yml.
groups:
  - name: perfrecd
    rules:
      - alert: PerfrecdDown
        expr: perfrecd_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: perfrecd on {{ $labels.instance }} does not answer
          action: See `journalctl -u perfrecd`.

      - alert: PerfrecdLosingSamples
        expr: |
          rate(perfrecd_lost_samples_total[10m])
            / (rate(perfrecd_lost_samples_total[10m]) + rate(perfrecd_samples_total[10m])) > 0.001
        labels:
          severity: warning
        annotations:
          summary: >-
            Session {{ $labels.session }} on {{ $labels.instance }} has lost
            {{ $value | humanizePercentage }} of its {{ $labels.leader }} samples
          action: Sample less often, or give the session larger rings with -m.

      # An idle session, a paused one and a flight recorder seal no files, so the age of the last
      # one says nothing. A rotation that is due and not done does.
      - alert: PerfrecdSessionStalled
        expr: |
          perfrecd_session_seal_overdue_seconds > 300
            and ignoring (state) perfrecd_session_state{state="recording"} == 1
            unless perfrecd_session_flight_recorder == 1
        labels:
          severity: warning
        annotations:
          summary: Session {{ $labels.session }} on {{ $labels.instance }} records but seals no file
          action: See `perfrecd-ctl status {{ $labels.session }}`, and check the disk.

      - alert: PerfrecdSessionFailing
        expr: |
          sum without (state) (perfrecd_session_state{state=~"failed|starting"}) == 1
            or perfrecd_session_unresponsive == 1
            or increase(perfrecd_session_restarts_total[15m]) > 3
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Session {{ $labels.session }} on {{ $labels.instance }} has no sound worker
          action: See `perfrecd-ctl status {{ $labels.session }}`.

      # It was never empty in the last half hour, and has risen in that time.
      - alert: PerfrecdUploadBacklogGrowing
        expr: |
          perfrecd_upload_backlog_bytes > perfrecd_upload_backlog_bytes offset 30m
            and min_over_time(perfrecd_upload_backlog_bytes[30m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Upload from {{ $labels.instance }} is falling behind
          action: See `perfrecd-ctl status` for its error.

      # A backlog stops growing once it fills the disk's allowance, and this takes over.
      - alert: PerfrecdDeletingUnsentFiles
        expr: increase(perfrecd_upload_deleted_unsent_files_total[30m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Retention on {{ $labels.instance }} deletes files that were never uploaded
          action: Mend the upload, or raise --keep-size and total-size.

      - alert: PerfrecdPushFailing
        expr: perfrecd_push_failing == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Summaries of {{ $labels.instance }} do not reach {{ $labels.to }}
          action: See `perfrecd-ctl status` for the error.

      - alert: PerfrecdPushDroppingMinutes
        expr: increase(perfrecd_push_dropped_summaries_total[30m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Minutes of {{ $labels.instance }} will never reach {{ $labels.to }}
          action: See `perfrecd-ctl status` for the cause.

      - alert: PerfrecdHistoryHasHoles
        expr: increase(perfrecd_session_history_missed_files_total[30m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Files of {{ $labels.session }} on {{ $labels.instance }} were deleted before they were summed
          action: See `perfrecd-ctl status {{ $labels.session }}`, and free some disk or raise --keep-size.
