# For `promtool test rules`: a healthy pair raises nothing, and each of these faults its alert.
rule_files: [../../etc/ibsmd-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'ibsmd_state{job="ib",instance="a",state="master"}', values: "1x20 0x20"}
      - {series: 'ibsmd_state{job="ib",instance="b",state="master"}', values: "0x41"}
      - {series: 'ibsmd_subnet_up{job="ib",instance="a"}', values: "1x10 0x30"}
      - {series: 'ibsmd_subnet_up{job="ib",instance="b"}', values: "0x41"}
      - {series: 'ibsmd_standbys_in_step{job="ib",instance="a"}', values: "1x41"}
      - {series: 'ibsmd_standbys_in_step{job="ib",instance="b"}', values: "0x41"}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 18m
        exp_samples: [{labels: '{alertname="SubnetIncomplete",instance="a"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="SubnetHasNoMaster"}', value: 1}]
  # A burst of waits, and a host that restarts, raise nothing; what lasts does.
  - interval: 1m
    input_series:
      - {series: 'ibsmd_state{job="ib",instance="a",state="master"}', values: "1x30"}
      - {series: 'ibsmd_port_wait_ratio{instance="a",port="1"}', values: "0.5x10 stale"}
      - {series: 'ibsmd_port_wait_ratio{instance="a",port="2"}', values: "0.5x30"}
      - {series: 'ibsmd_link_down{instance="a",port="3",peer_level="0"}', values: "1x10 stale"}
      - {series: 'ibsmd_link_down{instance="a",port="4",peer_level="0"}', values: "1x30"}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - expr: count by (alertname, port) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LinkCongested",port="2"}', value: 1}
          - {labels: '{alertname="HostCableDown",port="4"}', value: 1}
