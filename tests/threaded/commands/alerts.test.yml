# For `promtool test rules`.
rule_files: [../../../etc/prometheus/alerts.yml]
tests:
  - name: a fault fires its alert once it has lasted, and a takeover fires none
    interval: 1m
    input_series:
      - {series: 'up{job="weftsm",instance="a"}', values: 0x20}
      - {series: 'up{job="other",instance="b"}', values: 0x20}
      - {series: 'weftsm_degraded{instance="a",kind="no_master"}', values: 1x20}
      - {series: 'weftsm_degraded{instance="b",kind="no_master"}', values: 0 1 0x18}
      - {series: 'weftsm_degraded{instance="a",kind="port_down"}', values: 1x20}
      - {series: 'weftsm_degraded{instance="a",kind="link_left_out"}', values: 3x20}
      - {series: 'weftsm_degraded{instance="a",kind="credit_loop"}', values: 0x20}
      - {series: 'weftsm_degraded{instance="a",kind="manager_key"}', values: 1x20}
      - {series: 'weftsm_degraded{instance="a",kind="reload_refused"}', values: 1x20}
      - {series: 'weftsm_degraded{instance="a",kind="drained"}', values: 1x20}
      - {series: 'weftsm_degraded{instance="a",kind="no_standby"}', values: 1x20}
      - {series: 'weftsm_standby_lag_seconds{instance="a",node="H1"}', values: 0+60x20}
      - {series: 'weftsm_standby_lag_seconds{instance="b",node="H1"}', values: 0.02x20}
      - {series: 'weftsm_standby_warm{instance="a",node="H1"}', values: 0x20}
      - {series: 'weftsm_standby_warm{instance="b",node="H1"}', values: 1 0 1x18}
      - {series: 'weftsm_links{instance="a",state="not_active"}', values: 1x20}
      - {series: 'weftsm_links{instance="a",state="active"}', values: 9x20}
      - {series: 'weftsm_role{instance="a",role="master"}', values: 0 1 0 1 0 1x15}
      - {series: 'weftsm_role{instance="b",role="master"}', values: 0 1x19}
      - {series: 'weftsm_sa_requests_total{instance="a",outcome="stale"}', values: 0+5x20}
      - {series: 'weftsm_sa_requests_total{instance="b",outcome="overflowed"}', values: 0 500x19}
      - {series: 'weftsm_sa_requests_total{instance="b",outcome="answered"}', values: 0+500x20}
      - {series: 'weftsm_findings{instance="a",kind="missing_node",severity="critical"}', values: 1x20}
      - {series: 'weftsm_findings{instance="a",kind="narrow_link",severity="warning"}', values: 2x20}
      - {series: 'weftsm_findings{instance="a",kind="link_errors",severity="warning"}', values: 1x20}
      - {series: 'weftsm_findings{instance="a",kind="congestion",severity="warning"}', values: 1x20}
      - {series: 'weftsm_findings{instance="b",kind="missing_node",severity="warning"}', values: 0x7 1x9 0x4}
      - {series: 'weftsm_findings{instance="b",kind="missing_node",severity="critical"}', values: 0x20}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="WeftsmDown",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmSubnetInDanger",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmManagerUnfit",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmFabricDegraded",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmStandbyUnfit",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmNoStandby",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmStandbyLagging",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmStandbyCold",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmSettingsNotInForce",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmSaOverloaded",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmRoleFlapping",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmLinksNotActive",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmLinkErrors",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmFabricCritical",instance="a"}', value: 1}
          - {labels: '{alertname="WeftsmFabricWarning",instance="a"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="pending"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="WeftsmDrainForgotten"}', value: 1}
          - {labels: '{alertname="WeftsmCongestion"}', value: 1}
          - {labels: '{alertname="WeftsmFabricWarning"}', value: 1}
    alert_rule_test:
      - alertname: WeftsmSubnetInDanger
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, kind: no_master}
            exp_annotations: {summary: "The subnet of a is not managed as it must be: no_master"}
