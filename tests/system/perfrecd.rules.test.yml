rule_files: [../../conf/perfrecd.rules.yml]
evaluation_interval: 1m

tests:
  - name: loss above one in a thousand, and only while it lasts
    interval: 1m
    input_series:
      - {series: 'perfrecd_samples_total{instance="h",session="lossy",leader="cycles"}', values: 0+990x40}
      - {series: 'perfrecd_lost_samples_total{instance="h",session="lossy",leader="cycles"}', values: 0+10x15 150x25}
      - {series: 'perfrecd_samples_total{instance="h",session="slight",leader="cycles"}', values: 0+9999x40}
      - {series: 'perfrecd_lost_samples_total{instance="h",session="slight",leader="cycles"}', values: 0+1x40}
      - {series: 'perfrecd_samples_total{instance="h",session="idle",leader="cycles"}', values: 5x40}
      - {series: 'perfrecd_lost_samples_total{instance="h",session="idle",leader="cycles"}', values: 7x40}
    alert_rule_test:
      - alertname: PerfrecdLosingSamples
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h, session: lossy, leader: cycles}
            exp_annotations:
              summary: Session lossy on h has lost 1% of its cycles samples
              action: Sample less often, or give the session larger rings with -m.
      - {alertname: PerfrecdLosingSamples, eval_time: 30m}

  - name: a stall, but not of a paused session, a flight recorder or an idle one
    interval: 1m
    input_series:
      - {series: 'perfrecd_session_seal_overdue_seconds{instance="h",session="stuck"}', values: 0+60x10 0x5}
      - {series: 'perfrecd_session_state{instance="h",session="stuck",state="recording"}', values: 1x15}
      - {series: 'perfrecd_session_flight_recorder{instance="h",session="stuck"}', values: 0x15}
      - {series: 'perfrecd_session_seal_overdue_seconds{instance="h",session="paused"}', values: 0+60x15}
      - {series: 'perfrecd_session_state{instance="h",session="paused",state="recording"}', values: 0x15}
      - {series: 'perfrecd_session_state{instance="h",session="paused",state="paused"}', values: 1x15}
      - {series: 'perfrecd_session_seal_overdue_seconds{instance="h",session="flight"}', values: 0+60x15}
      - {series: 'perfrecd_session_state{instance="h",session="flight",state="recording"}', values: 1x15}
      - {series: 'perfrecd_session_flight_recorder{instance="h",session="flight"}', values: 1x15}
      - {series: 'perfrecd_session_seal_overdue_seconds{instance="h",session="idle"}', values: 0x15}
      - {series: 'perfrecd_session_last_sealed_age_seconds{instance="h",session="idle"}', values: 9000+60x15}
      - {series: 'perfrecd_session_state{instance="h",session="idle",state="recording"}', values: 1x15}
    alert_rule_test:
      - {alertname: PerfrecdSessionStalled, eval_time: 4m}
      - alertname: PerfrecdSessionStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, instance: h, session: stuck}
            exp_annotations:
              summary: Session stuck on h records but seals no file
              action: See `perfrecd-ctl status stuck`, and check the disk.
      - {alertname: PerfrecdSessionStalled, eval_time: 13m}

  - name: a worker that fails, hangs or keeps crashing, but not one restart
    interval: 1m
    input_series:
      - {series: 'perfrecd_session_state{instance="h",session="a",state="failed"}', values: 1 0 1 0 1 0 1 0 1}
      - {series: 'perfrecd_session_state{instance="h",session="a",state="starting"}', values: 0 1 0 1 0 1 0 1 0}
      - {series: 'perfrecd_session_unresponsive{instance="h",session="b"}', values: 1x8}
      - {series: 'perfrecd_session_restarts_total{instance="h",session="c"}', values: 0+2x8}
      - {series: 'perfrecd_session_state{instance="h",session="d",state="failed"}', values: 0 1 0x6}
      - {series: 'perfrecd_session_restarts_total{instance="h",session="d"}', values: 0 1x7}
    promql_expr_test:
      - expr: count by (session) (ALERTS{alertname="PerfrecdSessionFailing",alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{session="a"}', value: 1}
          - {labels: '{session="b"}', value: 1}
          - {labels: '{session="c"}', value: 1}

  - name: a backlog that grows, but not one that drains or comes and goes
    interval: 1m
    input_series:
      - {series: 'perfrecd_upload_backlog_bytes{instance="growing"}', values: 0+1000x50}
      - {series: 'perfrecd_upload_backlog_bytes{instance="draining"}', values: 90000-1000x50}
      - {series: 'perfrecd_upload_backlog_bytes{instance="bursts"}', values: 0x20 500x5 0x5 900x20}
    alert_rule_test:
      - {alertname: PerfrecdUploadBacklogGrowing, eval_time: 20m}
      - alertname: PerfrecdUploadBacklogGrowing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, instance: growing}
            exp_annotations:
              summary: Upload from growing is falling behind
              action: See `perfrecd-ctl status` for its error.

  - name: a silent daemon, and files deleted unsent
    interval: 1m
    input_series:
      - {series: 'perfrecd_up{instance="down"}', values: 1 0x9}
      - {series: 'perfrecd_up{instance="restarted"}', values: 1x7 0 1}
      - {series: 'perfrecd_upload_deleted_unsent_files_total{instance="deleting"}', values: 0x4 2x4}
      - {series: 'perfrecd_upload_deleted_unsent_files_total{instance="long-ago"}', values: 9x9}
      - {series: 'perfrecd_session_history_missed_files_total{instance="holes"}', values: 0x4 1x4}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="PerfrecdDown",instance="down"}', value: 1}
          - {labels: '{alertname="PerfrecdDeletingUnsentFiles",instance="deleting"}', value: 1}
          - {labels: '{alertname="PerfrecdHistoryHasHoles",instance="holes"}', value: 1}

  - name: summaries that do not arrive, but not a short outage
    interval: 1m
    input_series:
      - {series: 'perfrecd_push_failing{instance="down",to="clickhouse"}', values: 1x20}
      - {series: 'perfrecd_push_failing{instance="blip",to="clickhouse"}', values: 0x12 1x8}
      - {series: 'perfrecd_push_dropped_summaries_total{instance="dropping",to="pyroscope"}', values: 0x9 3x11}
      - {series: 'perfrecd_push_dropped_summaries_total{instance="long-ago",to="pyroscope"}', values: 9x20}
    promql_expr_test:
      - expr: count by (alertname, instance, to) (ALERTS{alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="PerfrecdPushFailing",instance="down",to="clickhouse"}', value: 1}
          - {labels: '{alertname="PerfrecdPushDroppingMinutes",instance="dropping",to="pyroscope"}', value: 1}
