# For `promtool test rules`. Samples are a minute apart. Each case looks just before its alert fires, and then as it does.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a change of leader is no outage, but losing both is
    interval: 1m
    input_series:
      - {series: 'berth_hub_leader{pod="a"}', values: 1+0x4 0+0x20}
      - {series: 'berth_hub_leader{pod="b"}', values: 0+0x5 1+0x3 0+0x15}
    promql_expr_test:
      - expr: &BerthHubHasNoLeader ALERTS{alertname="BerthHubHasNoLeader", alertstate="firing"}
        eval_time: 11m
      - expr: *BerthHubHasNoLeader
        eval_time: 12m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthHubHasNoLeader", alertstate="firing", severity="critical"}'
            value: 1

  - name: the CA's last 30 days begin at minute 10
    interval: 1m
    input_series:
      - {series: 'berth_hub_ca_expiry_timestamp_seconds', values: 2592599+0x30}
    promql_expr_test:
      - expr: &BerthHubCAExpiresSoon ALERTS{alertname="BerthHubCAExpiresSoon", alertstate="firing"}
        eval_time: 24m
      - expr: *BerthHubCAExpiresSoon
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthHubCAExpiresSoon", alertstate="firing", severity="warning"}'
            value: 1

  - name: a member stays unready through a change of leader
    interval: 1m
    input_series:
      - {series: 'berth_hub_member_ready{member="east", pod="a"}', values: 1+0x9 0 0 stale}
      - {series: 'berth_hub_member_ready{member="east", pod="b"}', values: _x12 0+0x10}
      - {series: 'berth_hub_member_ready{member="west", pod="a"}', values: 1+0x20}
    promql_expr_test:
      - expr: &BerthMemberNotReady ALERTS{alertname="BerthMemberNotReady", alertstate="firing"}
        eval_time: 14m
      - expr: *BerthMemberNotReady
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthMemberNotReady", alertstate="firing", member="east", severity="warning"}'
            value: 1

  - name: orphans are left for an hour
    interval: 1m
    input_series:
      - {series: 'berth_hub_member_orphans{member="east"}', values: 0+0x9 2+0x70}
      - {series: 'berth_hub_member_orphans{member="west"}', values: 0+0x80}
    promql_expr_test:
      - expr: &BerthMemberHasOrphans ALERTS{alertname="BerthMemberHasOrphans", alertstate="firing"}
        eval_time: 69m
      - expr: *BerthMemberHasOrphans
        eval_time: 70m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthMemberHasOrphans", alertstate="firing", member="east", severity="info"}'
            value: 1

  - name: a tunnel is missed only where the link works
    interval: 1m
    input_series:
      - {series: 'berth_agent_tunnel_connected{instance="east"}', values: 1+0x9 0+0x10}
      - {series: 'berth_agent_link_connected{instance="east"}', values: 1+0x20}
      - {series: 'berth_agent_tunnel_connected{instance="standby"}', values: 0+0x20}
      - {series: 'berth_agent_link_connected{instance="standby"}', values: 0+0x20}
    promql_expr_test:
      - expr: &BerthTunnelDown ALERTS{alertname="BerthTunnelDown", alertstate="firing"}
        eval_time: 14m
      - expr: *BerthTunnelDown
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthTunnelDown", alertstate="firing", instance="east", severity="warning"}'
            value: 1

  - name: deliveries turn slow at minute 21
    interval: 1m
    input_series:
      - {series: 'berth_hub_link_delivery_seconds_bucket{le="2.5"}', values: 0+10x20 200+0x30}
      - {series: 'berth_hub_link_delivery_seconds_bucket{le="5"}', values: 0+10x50}
      - {series: 'berth_hub_link_delivery_seconds_bucket{le="+Inf"}', values: 0+10x50}
    promql_expr_test:
      - expr: &BerthLinkSlow ALERTS{alertname="BerthLinkSlow", alertstate="firing"}
        eval_time: 35m
      - expr: *BerthLinkSlow
        eval_time: 36m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthLinkSlow", alertstate="firing", severity="warning"}'
            value: 1

  - name: one burst of refusals passes, and a steady stream does not
    interval: 1m
    input_series:
      - {series: 'berth_hub_link_refused_total{reason="flood"}', values: 0 500+0x40}
      - {series: 'berth_hub_link_refused_total{reason="invalid"}', values: 0+0x9 1+1x30}
    promql_expr_test:
      - expr: &BerthLinkRefusesMessages ALERTS{alertname="BerthLinkRefusesMessages", alertstate="firing"}
        eval_time: 24m
      - expr: *BerthLinkRefusesMessages
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthLinkRefusesMessages", alertstate="firing", reason="invalid", severity="warning"}'
            value: 1

  - name: starts turn slow at minute 41, and are the majority from minute 48
    interval: 1m
    input_series:
      - {series: 'berth_hub_time_to_ready_seconds_bucket{le="256"}', values: 0+1x40 40+0x60}
      - {series: 'berth_hub_time_to_ready_seconds_bucket{le="512"}', values: 0+1x100}
      - {series: 'berth_hub_time_to_ready_seconds_bucket{le="+Inf"}', values: 0+1x100}
    promql_expr_test:
      - expr: &BerthWorkspacesStartSlowly ALERTS{alertname="BerthWorkspacesStartSlowly", alertstate="firing"}
        eval_time: 76m
      - expr: *BerthWorkspacesStartSlowly
        eval_time: 78m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthWorkspacesStartSlowly", alertstate="firing", severity="warning"}'
            value: 1

  - name: waiting for quota is no alarm, and waiting for room is
    interval: 1m
    input_series:
      - {series: 'berth_hub_queued_workspaces{reason="OverQuota"}', values: 5+0x50}
      - {series: 'berth_hub_queued_workspaces{reason="NoMemberFits"}', values: 0+0x9 1+0x40}
    promql_expr_test:
      - expr: &BerthWorkspacesWaitForRoom ALERTS{alertname="BerthWorkspacesWaitForRoom", alertstate="firing"}
        eval_time: 39m
      - expr: *BerthWorkspacesWaitForRoom
        eval_time: 40m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthWorkspacesWaitForRoom", alertstate="firing", severity="warning"}'
            value: 1

  - name: the room on a member that is not ready does not count
    interval: 1m
    input_series:
      - {series: 'berth_hub_member_ready{member="east"}', values: 1+0x50}
      - {series: 'berth_hub_member_ready{member="west"}', values: 1+0x9 0+0x40}
      - {series: 'berth_hub_member_allocatable{member="east", resource="cpu"}', values: 100+0x50}
      - {series: 'berth_hub_member_free{member="east", resource="cpu"}', values: 9+0x50}
      - {series: 'berth_hub_member_allocatable{member="east", resource="memory"}', values: 100+0x50}
      - {series: 'berth_hub_member_free{member="east", resource="memory"}', values: 10+0x50}
      - {series: 'berth_hub_member_allocatable{member="west", resource="cpu"}', values: 100+0x50}
      - {series: 'berth_hub_member_free{member="west", resource="cpu"}', values: 100+0x50}
    promql_expr_test:
      - expr: &BerthFleetNearlyFull ALERTS{alertname="BerthFleetNearlyFull", alertstate="firing"}
        eval_time: 39m
      - expr: *BerthFleetNearlyFull
        eval_time: 40m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthFleetNearlyFull", alertstate="firing", resource="cpu", severity="info"}'
            value: 1

  - name: a late snapshot passes, and a lasting failure does not
    interval: 1m
    input_series:
      - {series: 'berth_hub_unsaved_homes', values: 1+0x8 0 1+0x20}
    promql_expr_test:
      - expr: &BerthSnapshotsOverdue ALERTS{alertname="BerthSnapshotsOverdue", alertstate="firing"}
        eval_time: 24m
      - expr: *BerthSnapshotsOverdue
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthSnapshotsOverdue", alertstate="firing", severity="critical"}'
            value: 1

  - name: the store refuses a write
    interval: 1m
    input_series:
      - {series: 'berth_store_full{pod="a"}', values: 0+0x9 1+0x10}
      - {series: 'berth_store_full{pod="b"}', values: 0+0x20}
    promql_expr_test:
      - expr: &BerthStoreFull ALERTS{alertname="BerthStoreFull", alertstate="firing"}
        eval_time: 10m
      - expr: *BerthStoreFull
        eval_time: 11m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthStoreFull", alertstate="firing", severity="critical"}'
            value: 1

  - name: the volume has less than a day left from minute 100
    interval: 1m
    input_series:
      - {series: 'berth_store_free_bytes', values: 1539500-1000x170}
    promql_expr_test:
      - expr: &BerthStoreFillingUp ALERTS{alertname="BerthStoreFillingUp", alertstate="firing"}
        eval_time: 159m
      - expr: *BerthStoreFillingUp
        eval_time: 160m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthStoreFillingUp", alertstate="firing", severity="warning"}'
            value: 1

  - name: only homes with a problem count
    interval: 1m
    input_series:
      - {series: 'berth_store_homes{state="healthy"}', values: 9+0x30}
      - {series: 'berth_store_homes{state="problem"}', values: 0+0x9 1+0x20}
    promql_expr_test:
      - expr: &BerthStoreHasDamagedHomes ALERTS{alertname="BerthStoreHasDamagedHomes", alertstate="firing"}
        eval_time: 24m
      - expr: *BerthStoreHasDamagedHomes
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="BerthStoreHasDamagedHomes", alertstate="firing", severity="critical"}'
            value: 1
