# Prometheus rules for one hub and its members. They aggregate over replicas, so a change of leader resets none.
groups:
  - name: berth-hub
    rules:
      - alert: BerthHubHasNoLeader
        expr: absent(berth_hub_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of the hub leads, or Prometheus scrapes none.
          description: |
            Workspaces run on, but none is placed, changed or saved, and most other alerts are blind.
            Run `berth doctor`, and read the logs of the berth-hub pods.
            If they are well, check that Prometheus scrapes each of them on port 8080.
      - alert: BerthHubCAExpiresSoon
        expr: min(berth_hub_ca_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate of the hub's CA ends within 30 days.
          description: |
            The hub should have renewed it by now. Once it ends, members and the API server refuse the hub.
            Look for "renewing the CA" in the hub's log, which names the Secret and the cause.
            The hub renews with a third of caLifetime left, so lower this rule's limit if that is under 90 days.

  - name: berth-members
    rules:
      - alert: BerthMemberNotReady
        expr: max by (member) (berth_hub_member_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Member {{ $labels.member }} is not ready.
          description: |
            It gets no new workspaces, and its own may be out of reach.
            `kubectl describe membercluster {{ $labels.member }}` gives the reason.
            If it is silent, read the agent's log there, and check its way to the hub's address.
      - alert: BerthMemberHasOrphans
        expr: max by (member) (berth_hub_member_orphans) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Member {{ $labels.member }} holds workspaces that the hub does not know.
          description: |
            They keep their pods and homes until someone decides, as they should after the hub is restored.
            List them with `berth orphans`, and adopt or remove each.
      - alert: BerthTunnelDown
        expr: berth_agent_tunnel_connected == 0 and berth_agent_link_connected == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} has a link to the hub, but no tunnel.
          description: |
            Its workspaces run, but no browser or SSH client can open them.
            Read the agent's log. A proxy or an ingress must pass WebSockets at every path under /link/.
      - alert: BerthLinkSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(berth_hub_link_delivery_seconds_bucket[5m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of deliveries to members take more than 2.5 s.
          description: |
            Starts, pauses and moves are late. Find the member with the highest link lag on the dashboard.
            Check its network, and how long its API server and its admission webhooks take over a write.
      - alert: BerthLinkRefusesMessages
        expr: sum by (reason) (rate(berth_hub_link_refused_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The hub keeps refusing messages on the link ({{ $labels.reason }}).
          description: |
            invalid: the hub's log names the member. Bring its agent to within one release of the hub.
            stranger: an agent runs on a cluster that is no member. Remove it, or run `berth join` again.
            flood: a member sends more than its share. Read its agent's log.

  - name: berth-workspaces
    rules:
      - alert: BerthWorkspacesStartSlowly
        expr: histogram_quantile(0.5, sum by (le) (rate(berth_hub_time_to_ready_seconds_bucket[15m]))) > 256
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Most workspaces take over four minutes to start.
          description: |
            If the queue wait is as long, the fleet lacks room or a namespace lacks quota.
            Otherwise `kubectl describe workspace` shows what a Pending one waits for: often an image, a volume or a restore.
      - alert: BerthWorkspacesWaitForRoom
        expr: max(berth_hub_queued_workspaces{reason="NoMemberFits"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: For half an hour there have been workspaces that fit no member.
          description: |
            `berth explain NAME` says why each member turns one down.
            Add nodes, uncordon a member or pause idle workspaces, or correct a selector that nothing matches.
      - alert: BerthFleetNearlyFull
        expr: |
          sum by (resource) (berth_hub_member_free{resource=~"cpu|memory"} and on (member) berth_hub_member_ready == 1)
            / sum by (resource) (berth_hub_member_allocatable and on (member) berth_hub_member_ready == 1) < 0.1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Ready members have less than a tenth of their {{ $labels.resource }} free.
          description: |
            New workspaces will soon queue, unless nodes are added by an autoscaler.
            Add nodes or a member, or give the kinds a rule that pauses idle workspaces.

  - name: berth-snapshots
    rules:
      - alert: BerthSnapshotsOverdue
        expr: max(berth_hub_unsaved_homes) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Async homes have changes that should be in a snapshot by now.
          description: |
            Losing such a home's node would lose those changes.
            Find the workspaces whose condition Saved is False; its message gives the cause.
            If there are many, look at the store first.
      - alert: BerthStoreFull
        expr: max(berth_store_full) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The snapshot store refuses writes for want of room.
          description: |
            Snapshots and moves fail, and are tried again. Nothing that was stored is lost.
            Grow the store's volume or bucket, or shorten the chart's store.retention.
      - alert: BerthStoreFillingUp
        expr: min(predict_linear(berth_store_free_bytes[6h], 86400)) < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: At this rate the snapshot store's volume is full within a day.
          description: |
            Grow the volume, or shorten the chart's store.retention.
            Keep caches and data sets out of snapshots with storage.snapshots.exclude.
      - alert: BerthStoreHasDamagedHomes
        expr: max(berth_store_homes{state="problem"}) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The snapshot store cannot read, verify, prune or clone a home.
          description: |
            A restore of that home may fail. See the hub's log, and upkeep.problem in the store's records/ID.json.
            Put the file back from a backup, or repair the repository as docs/store.md describes.
