# Symptom: a Deployment has no pod at all, and nothing is Pending.
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-1
    creationTimestamp: '2026-03-02T08:00:00Z'
    labels: {kubernetes.io/hostname: worker-1, kubernetes.io/os: linux, kubernetes.io/arch: amd64}
  status:
    allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
    conditions:
    - {type: Ready, status: 'True', lastHeartbeatTime: '2026-03-02T09:20:00Z'}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-2
    creationTimestamp: '2026-03-02T08:00:00Z'
    labels: {kubernetes.io/hostname: worker-2, kubernetes.io/os: linux, kubernetes.io/arch: amd64}
  status:
    allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
    conditions:
    - {type: Ready, status: 'True', lastHeartbeatTime: '2026-03-02T09:20:00Z'}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: compute, creationTimestamp: '2026-03-02T08:00:00Z', namespace: shop}
  spec:
    hard: {limits.cpu: '8'}
  status:
    hard: {limits.cpu: '8'}
    used: {limits.cpu: '0'}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: operator
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: operator}
  spec:
    selector:
      matchLabels: {app: operator}
    template:
      metadata:
        labels: {app: operator}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            limits: {cpu: 500m}
        - {name: proxy, image: 'proxy:1'}
    replicas: 1
  status:
    conditions:
    - {type: ReplicaFailure, status: 'True', reason: FailedCreate, message: 'pods "operator-7c5d9f6b8-qgsm9" is forbidden: failed quota: compute: must specify
        limits.cpu for: proxy', lastTransitionTime: '2026-03-02T09:00:00Z'}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: operator-7c5d9f6b8
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: operator, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: operator, controller: true}
  spec:
    selector:
      matchLabels: {app: operator, pod-template-hash: 7c5d9f6b8}
    template:
      metadata:
        labels: {app: operator, pod-template-hash: 7c5d9f6b8}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            limits: {cpu: 500m}
        - {name: proxy, image: 'proxy:1'}
    replicas: 1
kind: List
