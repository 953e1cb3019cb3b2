# Alert rules for weftsm. Name this file under rule_files in prometheus.yml, and scrape the SMs as the job weftsm.
# On a failing SM, `weft status` gives the details, and on a faulty fabric, `weft check` does.
groups:
  - name: weftsm
    rules:
      - alert: WeftsmDown
        expr: up{job="weftsm"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The subnet manager at {{ $labels.instance }} cannot be scraped"

      - alert: WeftsmSubnetInDanger
        expr: weftsm_degraded{kind=~"no_master|second_master|not_up|no_routes"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The subnet of {{ $labels.instance }} is not managed as it must be: {{ $labels.kind }}"

      # If this SM was master, a standby takes over. If it was a standby, the subnet has lost its redundancy.
      - alert: WeftsmManagerUnfit
        expr: weftsm_degraded{kind=~"port_away|port_down|stuck|not_active|m_key_hidden"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The SM at {{ $labels.instance }} cannot lead: {{ $labels.kind }}"

      - alert: WeftsmFabricDegraded
        expr: weftsm_degraded{kind=~"sweep_unfinished|credit_loop|fallback_engine|node_silent|link_left_out|trunk_held_down"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The fabric of {{ $labels.instance }} is degraded: {{ $labels.kind }}"

      - alert: WeftsmStandbyUnfit
        expr: weftsm_degraded{kind=~"manager_silent|manager_key"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Another SM beside {{ $labels.instance }} cannot take over: {{ $labels.kind }}"

      - alert: WeftsmNoStandby
        expr: weftsm_degraded{kind="no_standby"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The master at {{ $labels.instance }} has lost its last standby"

      - alert: WeftsmStandbyLagging
        expr: weftsm_standby_lag_seconds > 5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The replica of the standby on {{ $labels.node }} is out of date"

      # A standby is cold for a moment during each sweep that writes, and always if either SM is OpenSM.
      - alert: WeftsmStandbyCold
        expr: weftsm_standby_warm == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "A takeover by the standby on {{ $labels.node }} would have to read the whole fabric first"

      - alert: WeftsmSettingsNotInForce
        expr: weftsm_degraded{kind=~"reload_refused|sweeps_off|policy_differs|m_key_not_stored|file_fault|service_off"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The SM at {{ $labels.instance }} needs its operator: {{ $labels.kind }}"

      - alert: WeftsmDrainForgotten
        expr: weftsm_degraded{kind="drained"} > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "Something in the fabric of {{ $labels.instance }} has been drained or disabled for a day"

      - alert: WeftsmSaOverloaded
        expr: sum without (outcome) (rate(weftsm_sa_requests_total{outcome=~"stale|overflowed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The SA at {{ $labels.instance }} keeps dropping requests"

      - alert: WeftsmRoleFlapping
        expr: changes(weftsm_role{role="master"}[1h]) > 4
        labels: {severity: warning}
        annotations:
          summary: "The SM at {{ $labels.instance }} keeps gaining and losing the subnet"

      - alert: WeftsmLinksNotActive
        expr: weftsm_links{state="not_active"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The fabric of {{ $labels.instance }} has cables that do not become Active"

      - alert: WeftsmFabricCritical
        expr: weftsm_findings{severity="critical"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "weft check at {{ $labels.instance }} is critical: {{ $labels.kind }}"

      # A host that reboots is missing for some minutes.
      - alert: WeftsmFabricWarning
        expr: weftsm_findings{severity="warning",kind!~"link_errors|congestion"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "weft check at {{ $labels.instance }} warns: {{ $labels.kind }}"

      # The SM has already judged the errors over an hour.
      - alert: WeftsmLinkErrors
        expr: weftsm_findings{kind="link_errors"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The fabric of {{ $labels.instance }} has links with errors"

      # A busy fabric is congested now and then.
      - alert: WeftsmCongestion
        expr: weftsm_findings{kind="congestion"} > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The fabric of {{ $labels.instance }} has been congested for an hour"
