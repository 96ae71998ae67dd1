# Symptom: hundreds of pods are Evicted from one node within minutes.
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
    - {type: DiskPressure, status: 'True', reason: KubeletHasDiskPressure}
  spec:
    taints:
    - {key: node.kubernetes.io/disk-pressure, effect: NoSchedule}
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
            requests: {cpu: 200m}
        tolerations:
        - {operator: Exists}
    replicas: 1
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
            requests: {cpu: 200m}
        tolerations:
        - {operator: Exists}
    replicas: 1
- apiVersion: v1
  kind: Pod
  metadata:
    name: operator-7c5d9f6b8-c4m8x
    creationTimestamp: '2026-03-02T09:10:00Z'
    namespace: shop
    labels: {app: operator, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: operator-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 200m}
    tolerations:
    - {operator: Exists}
    nodeName: worker-1
  status: {phase: Failed, reason: Evicted, message: 'Pod was rejected: The node had condition: [DiskPressure]. '}
- apiVersion: v1
  kind: Pod
  metadata:
    name: operator-7c5d9f6b8-d9r5t
    creationTimestamp: '2026-03-02T09:11:00Z'
    namespace: shop
    labels: {app: operator, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: operator-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 200m}
    tolerations:
    - {operator: Exists}
    nodeName: worker-1
  status: {phase: Failed, reason: Evicted, message: 'Pod was rejected: The node had condition: [DiskPressure]. '}
- apiVersion: v1
  kind: Pod
  metadata:
    name: operator-7c5d9f6b8-f2v6c
    creationTimestamp: '2026-03-02T09:12:00Z'
    namespace: shop
    labels: {app: operator, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: operator-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 200m}
    tolerations:
    - {operator: Exists}
    nodeName: worker-1
  status: {phase: Failed, reason: Evicted, message: 'Pod was rejected: The node had condition: [DiskPressure]. '}
- apiVersion: v1
  kind: Pod
  metadata:
    name: operator-7c5d9f6b8-g7n3w
    creationTimestamp: '2026-03-02T09:13:00Z'
    namespace: shop
    labels: {app: operator, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: operator-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 200m}
    tolerations:
    - {operator: Exists}
    nodeName: worker-1
  status: {phase: Failed, reason: Evicted, message: 'Pod was rejected: The node had condition: [DiskPressure]. '}
kind: List
