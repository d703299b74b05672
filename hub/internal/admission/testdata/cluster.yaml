{apiVersion: v1, kind: Namespace, metadata: {name: berth-system}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: berth-hosted}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: team}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: guests, labels: {tier: guest}}}
---
# All that admission needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: hub}
rules:
  - {apiGroups: [berth.dev], resources: [workspaces, workspacekinds, workspacequotas], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces, configmaps, persistentvolumeclaims], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [berth-hub]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: authors}
rules:
  - {apiGroups: [berth.dev], resources: [workspaces, workspaceoperations], verbs: [get, create, update, patch, delete]}
  - {apiGroups: [""], resources: [secrets, configmaps], resourceNames: [shared, absent], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: leads}
rules:
  - {apiGroups: [berth.dev], resources: [workspaces], verbs: [administer]}
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: onlookers}
rules:
  - {apiGroups: [berth.dev], resources: [workspaceoperations], verbs: [create]}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: team, name: shared}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: team, name: private}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: team, name: internal, labels: {berth.dev/internal: "true"}}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: team, name: bootstrap}, type: bootstrap.kubernetes.io/token}
---
apiVersion: v1
kind: Secret
metadata: {namespace: team, name: token, annotations: {kubernetes.io/service-account.name: default}}
type: kubernetes.io/service-account-token
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: team, name: internal, labels: {berth.dev/internal: "true"}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: team, name: internal, labels: {berth.dev/internal: "true"}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
