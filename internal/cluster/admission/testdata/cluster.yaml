# What the cases in manifests.txt are admitted to.
{apiVersion: v1, kind: Namespace, metadata: {name: limited}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: restricted, labels: {pod-security.kubernetes.io/enforce: restricted}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: baseline, labels: {pod-security.kubernetes.io/enforce: baseline, pod-security.kubernetes.io/enforce-version: v1.30}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: quota}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: team
  annotations:
    scheduler.alpha.kubernetes.io/node-selector: pool=team
    scheduler.alpha.kubernetes.io/defaultTolerations: '[{"key": "team", "operator": "Exists", "effect": "NoSchedule"}]'
---
apiVersion: v1
kind: Namespace
metadata:
  name: strict
  annotations:
    scheduler.alpha.kubernetes.io/tolerationsWhitelist: '[{"operator": "Exists", "effect": "NoExecute"}, {"key": "ok", "operator": "Exists"}]'
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 10, globalDefault: true}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: patient}, value: 1000, preemptionPolicy: Never}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: plain}, handler: runc}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: boxed}
handler: kata
overhead: {podFixed: {cpu: 250m, memory: 120Mi}}
scheduling:
  nodeSelector: {runtime: kata}
  tolerations: [{key: runtime, operator: Equal, value: kata, effect: NoSchedule}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: example.com/disk
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds, namespace: limited}
spec:
  limits:
  - {type: Container, min: {cpu: 50m}, max: {cpu: "2"}, default: {cpu: 500m, memory: 256Mi}, defaultRequest: {cpu: 100m}, maxLimitRequestRatio: {cpu: "10"}}
  - {type: Pod, max: {memory: 1Gi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: quota}
spec: {hard: {requests.cpu: "2", requests.nvidia.com/gpu: "1"}}
status: {hard: {requests.cpu: "2", requests.nvidia.com/gpu: "1"}, used: {requests.cpu: 1500m, requests.nvidia.com/gpu: "0"}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: patient, namespace: quota}
spec: {hard: {pods: "0"}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [patient]}]}}
status: {hard: {pods: "0"}, used: {pods: "0"}}
