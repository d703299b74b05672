# The address at which this cluster reaches the hub, such as https://members.example.com. Required.
hubURL: ""

# The Secret, in the release's namespace, whose key "token" holds the join token. The chart does not make
# it: the agent waits for it, and joins again whenever it holds a new token.
tokenSecret: berth-join-token

# Run no agent here, and make the account of one that the hub's cluster runs. "berth join --hosted" sets it.
hosted: false

# How long the agent uses one key before it makes the next.
keyLifetime: 2160h

# PEM certificates to trust besides the hub's own CA, such as a proxy's. Changing them restarts the agent.
caBundle: ""

proxy:
  # A CONNECT proxy to reach the hub through, such as http://proxy.example.com:3128. No credentials here.
  url: ""
  # In place of url, a Secret whose key "url" holds http://USER:PASSWORD@HOST:PORT. It is read at start.
  urlSecret: ""
  # Hosts, domains and CIDRs to dial directly. This cluster's API server always is.
  noProxy: []

# The ClusterRoles that a WorkspaceKind may give its workspaces, within their namespace. Removing one
# does not remove the bindings that exist.
bindableClusterRoles: [view]

admissionPolicy:
  # Confine the agent's writes to its own namespace and those labelled berth.dev/managed=true. Without
  # the policy, only the agent's own code keeps it out of the others.
  enabled: true

networkPolicy:
  # Give each workspace a NetworkPolicy that lets only the agent connect. Without it, or with a network
  # plugin that ignores policies, any pod can reach a workspace without signing in.
  enabled: true
  # Who else may connect, as in a NetworkPolicy's "from": [{namespaceSelector: {matchLabels: {team: ops}}}].
  # A change applies to running workspaces, and restarts none.
  allowFrom: []

localStorage:
  # Let the agent run LocalStorages. Their node daemons run as root in the namespace berth-storage, so
  # this trusts the agent with the nodes. Turn it off only once no LocalStorage selects this member.
  enabled: true

storageClusters:
  # Let the agent run StorageClusters and their gateways, in the namespace berth-storage, and label their nodes.
  # Like localStorage, this trusts it with the nodes. Turn it off only once no StorageCluster names this member.
  enabled: true
  # The image with SeaweedFS, for StorageClusters that name none. A change restarts their servers one at a time.
  image: berth.local/seaweedfs:dev

# The image, which holds both the hub and the agent. Changing it restarts no workspace.
image: berth.local/berth:dev
imagePullPolicy: IfNotPresent
# Pull Secrets in the release's namespace, as [{name: registry}].
imagePullSecrets: []

# debug, info, warn or error.
logLevel: info
# Hold a Lease while working, so that a pod on a lost node and its successor never both act.
leaderElect: true
# How many homes a node saves or restores in bulk at once. The last step of a move never waits.
transfersPerNode: 2

metrics:
  # Add the Service berth-agent-metrics for Prometheus to find. The pod serves /metrics on 8080 either way.
  service: true

# Memory grows with the number of pods and nodes. There is no CPU limit, since throttling delays heartbeats.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 1Gi

# More variables for the container, as in a pod's env.
extraEnv: []
podLabels: {}
podAnnotations: {}

# Where the pod runs, as in a pod's spec.
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
