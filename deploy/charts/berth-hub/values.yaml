# The address that members dial, such as https://members.example.com. If empty, "berth join" derives one
# from the Service. Members that have joined keep the address they were given until they join again.
url: ""

# More than one needs the store in S3 or in a StorageCluster. They reach each other at the ports 8443 and 6222.
replicas: 1

# How long each certificate of the hub's own CA lasts. It is renewed, with the same key, when a third of that is left.
caLifetime: 87600h

# The Service berth-hub, which members dial. If something in front of it ends TLS, agents need that one's CA.
service:
  # LoadBalancer, NodePort or ClusterIP. Changing it may change the address that members rely on.
  type: LoadBalancer
  # A fixed node port. 0 lets Kubernetes choose.
  nodePort: 0
  # Such as those that ask a cloud for an internal load balancer.
  annotations: {}

# How browsers reach workspaces, through the same Service.
gateway:
  # The address that browsers use. Defaults to url. With neither, workspaces have no URL.
  url: ""
  # A wildcard domain, such as berth.example.net, under which each workspace gets an origin of its own.
  # Without one, a page of one workspace can act in any other that its visitor can enter.
  # Changing this or the url changes every workspace's URL, and restarts none.
  domain: ""
  # A TLS Secret in the release's namespace, for the url's host and *.domain. Members must dial another
  # host name. If empty, browsers get a certificate from the hub's own CA.
  tlsSecret: ""
  # How long a browser stays signed in, and how long an unused link from "berth open" works.
  sessionLifetime: 12h
  linkLifetime: 2m

# The provider that browsers sign in with. Without an issuer, they need a link from "berth open".
oidc:
  issuer: ""
  # Register the client with the redirect address GATEWAY-URL/oauth/callback.
  clientID: ""
  # A Secret in the release's namespace, whose key "secret" is read at start. Empty for a public client.
  clientSecretName: ""
  # PEM certificates to trust for the issuer, in place of the system's.
  caBundle: ""
  # Asked for besides openid. Some providers send groups only for a scope of that name.
  scopes: [email, profile]
  # Match the API server's, so that a user has one name in the browser and in kubectl.
  usernameClaim: email
  # Empty means "ISSUER#", unless the claim is email; "-" means none.
  usernamePrefix: ""
  groupsClaim: groups
  groupsPrefix: ""

console:
  # The web console and "berth login", at gateway.url. It needs gateway.domain, and lets the hub impersonate users.
  enabled: true
  # What the members of an OIDC group get at their first sign-in, such as
  # [{group: research, quota: {total: {workspaces: 3}}}] for a namespace each. Changing a rule changes no namespace that it has set up.
  namespaceRules: []

hostedAgents:
  # Run one process, in the namespace berth-hosted, as the agent of each member that joins with --hosted.
  # That namespace needs its own copies of imagePullSecrets.
  enabled: false
  # Memory grows with each member.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 2Gi}

connectAPI:
  # The aggregated API that berth open, logs, exec, port-forward and ssh use. As with any aggregated API,
  # no namespace of this cluster finishes deleting while the hub is down.
  enabled: true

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
  # A StorageCluster to keep the snapshots in, instead of a volume or S3. A change does not move them.
  storageCluster: ""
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
