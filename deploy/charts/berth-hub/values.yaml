# The address that members dial, such as https://berth.example.com. If empty, "berth join" derives one
# from the Service. Members that have joined keep the address they were given until they join again.
url: ""

# The Service berth-hub, which members dial. Whatever is in front of it must pass TLS through.
service:
  # LoadBalancer, NodePort or ClusterIP. Changing it may change the address that members rely on.
  type: LoadBalancer
  # A fixed node port. 0 lets Kubernetes choose.
  nodePort: 0
  # Such as those that ask a cloud for an internal load balancer.
  annotations: {}

nats:
  # The ws:// or wss:// address of an external NATS. If empty, the hub runs its own.
  url: ""
  # PEM certificates to trust for a wss:// address.
  caBundle: ""

# Where snapshots of homes are kept: on a volume, or in a bucket if s3.url is set. Changing the place moves
# nothing: copy the files first, with the hub stopped.
store:
  # How long old snapshots and deleted homes are kept.
  retention: 720h
  volume:
    # The claim berth-hub-store, which outlives the release. It can grow if its class allows.
    size: 100Gi
    # If empty, the cluster's default class. It cannot be changed.
    storageClassName: ""
    # A claim in the release's namespace to use instead.
    existingClaim: ""
  s3:
    # https://HOST/BUCKET or https://HOST/BUCKET/PREFIX. The bucket must exist and support conditional writes.
    url: ""
    # If empty, the service is asked.
    region: ""
    # A Secret in the release's namespace with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    secretName: ""
    # PEM certificates to trust for the address.
    caBundle: ""

# How long a member may be silent before its workspaces show Unknown. Nothing is stopped for silence.
memberGrace: 15s

# The image, which holds both the hub and the agent. Changing it restarts no workspace.
image: berth.local/berth:dev
imagePullPolicy: IfNotPresent
# Pull Secrets in the release's namespace, as [{name: registry}].
imagePullSecrets: []

# debug, info, warn or error.
logLevel: info
# Hold a Lease while working, so that a pod on a lost node and its successor never both act.
leaderElect: true

metrics:
  # Add the Service berth-hub-metrics for Prometheus to find. The pod serves /metrics on 8080 either way.
  service: true

# Memory grows with the number of workspaces, Secrets and ConfigMaps. There is no CPU limit, since throttling delays heartbeats.
resources:
  requests:
    cpu: 100m
    memory: 128Mi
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
