# Symptom: one replica of three crashes, since a pool of arm64 nodes was added.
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
  kind: Node
  metadata:
    name: graviton-1
    creationTimestamp: '2026-03-02T08:00:00Z'
    labels: {kubernetes.io/hostname: graviton-1, kubernetes.io/os: linux, kubernetes.io/arch: arm64}
  status:
    allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
    conditions:
    - {type: Ready, status: 'True', lastHeartbeatTime: '2026-03-02T09:20:00Z'}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: api
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: api}
  spec:
    selector:
      matchLabels: {app: api}
    template:
      metadata:
        labels: {app: api}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: 200m}
    replicas: 3
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: api-7c5d9f6b8
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: api, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: api, controller: true}
  spec:
    selector:
      matchLabels: {app: api, pod-template-hash: 7c5d9f6b8}
    template:
      metadata:
        labels: {app: api, pod-template-hash: 7c5d9f6b8}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: 200m}
    replicas: 3
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-7c5d9f6b8-b7k2q
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: api, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: api-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 200m}
    nodeName: worker-1
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-7c5d9f6b8-c4m8x
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: api, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: api-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 200m}
    nodeName: worker-2
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-7c5d9f6b8-d9r5t
    creationTimestamp: '2026-03-02T09:00:00Z'
    namespace: shop
    labels: {app: api, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: api-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 200m}
    nodeName: graviton-1
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'False', lastTransitionTime: '2026-03-02T09:00:00Z'}
    containerStatuses:
    - name: main
      image: app:1
      ready: false
      restartCount: 9
      state:
        waiting: {reason: CrashLoopBackOff}
      lastState:
        terminated: {exitCode: 255, reason: Error}
kind: List
