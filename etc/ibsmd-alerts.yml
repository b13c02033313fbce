# Prometheus alert rules for ibsmd. Scrape the master and all standbys of a subnet under one job.
groups:
  - name: ibsmd
    rules:
      - alert: SubnetHasNoMaster
        expr: sum by (job) (ibsmd_state{state="master"}) == 0 or absent(ibsmd_state)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No ibsmd is master. New connections fail, and no fault is repaired.

      - alert: SubnetHasTwoMasters
        expr: sum by (job) (ibsmd_state{state="master"}) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The subnet is split, or its managers have different SM_Keys.

      - alert: SubnetIncomplete
        expr: ibsmd_subnet_up == 0 and ignoring (state) ibsmd_state{state="master"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Part of the fabric is not up. Run `ibsmctl doctor` on {{ $labels.instance }}.

      - alert: SwitchDown
        expr: ibsmd_switch_down and on (instance) ibsmd_state{state="master"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The switch {{ $labels.node }} ({{ $labels.guid }}) has left the fabric."

      - alert: CableDown
        expr: ibsmd_link_down{peer_level!="0"} and on (instance) ibsmd_state{state="master"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The cable from {{ $labels.node }} port {{ $labels.port }} to {{ $labels.peer }} is down."

      # A host that is off looks the same, so this waits for longer than a restart takes.
      - alert: HostCableDown
        expr: ibsmd_link_down{peer_level="0"} and on (instance) ibsmd_state{state="master"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer }} has no link to {{ $labels.node }} port {{ $labels.port }}."

      - alert: LinkCongested
        expr: ibsmd_port_wait_ratio > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} port {{ $labels.port }} to {{ $labels.peer }} waits {{ $value | humanizePercentage }} of the time. Run `ibsmctl top`."

      - alert: LinkUnhealthy
        expr: ibsmd_link_problem and on (instance) ibsmd_state{state="master"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} port {{ $labels.port }} to {{ $labels.peer }}: {{ $labels.health }}."

      # A counter has no series while it is 0, so increase() alone would miss its first jump.
      - alert: LinkErrorsRising
        expr: >-
          max by (job, instance, node, guid, port) (
            increase(ibsmd_port_errors_total{counter=~"symbol|receive|link_recovery|link_integrity"}[1h])
            or max_over_time(ibsmd_port_recent_errors[1h])
          ) > 100
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} port {{ $labels.port }} has a bad signal. Check its cable."

      - alert: NoStandby
        expr: ibsmd_standbys_in_step == 0 and ignoring (state) ibsmd_state{state="master"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No standby could take over from {{ $labels.instance }} unnoticed.

      - alert: UnknownManager
        expr: ibsmd_unknown_managers > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Another subnet manager is running. `ibsmctl sms` names its host.

      - alert: ConfigurationAtRisk
        expr: ibsmd_reload_failed + ibsmd_differing_managers + ibsmd_store_failing + ibsmd_sweeps_paused > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Files are broken or differ, state is not saved, or sweeps are off. Run `ibsmctl status`.

      - alert: JoinsRefused
        expr: increase(ibsmd_sa_joins_refused_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A host keeps being refused a multicast group. `ibsmctl doctor` names it.

      - alert: ManagerRestarting
        expr: changes(ibsmd_start_time_seconds[1h]) >= 3
        labels: {severity: warning}
        annotations:
          summary: ibsmd on {{ $labels.instance }} keeps restarting.
