# Symptom: a Deployment piles up pods with the status TopologyAffinityError.
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: numa-1
    creationTimestamp: '2026-03-02T08:00:00Z'
    labels: {kubernetes.io/hostname: numa-1, kubernetes.io/os: linux, kubernetes.io/arch: amd64}
  status:
    allocatable: {cpu: '16', memory: 16Gi, pods: '110'}
    conditions:
    - {type: Ready, status: 'True', lastHeartbeatTime: '2026-03-02T09:20:00Z'}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: packet
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: packet}
  spec:
    selector:
      matchLabels: {app: packet}
    template:
      metadata:
        labels: {app: packet}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: '6'}
    replicas: 2
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: packet-7c5d9f6b8
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: packet, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: packet, controller: true}
  spec:
    selector:
      matchLabels: {app: packet, pod-template-hash: 7c5d9f6b8}
    template:
      metadata:
        labels: {app: packet, pod-template-hash: 7c5d9f6b8}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: '6'}
    replicas: 2
- apiVersion: v1
  kind: Pod
  metadata:
    name: packet-7c5d9f6b8-b7k2q
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: packet, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: packet-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '6'}
    nodeName: numa-1
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: packet-7c5d9f6b8-c4m8x
    creationTimestamp: '2026-03-02T09:10:00Z'
    namespace: shop
    labels: {app: packet, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: packet-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '6'}
    nodeName: numa-1
  status: {phase: Failed, reason: TopologyAffinityError, message: 'Pod was rejected: Resources cannot be allocated with Topology locality'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: packet-7c5d9f6b8-d9r5t
    creationTimestamp: '2026-03-02T09:11:00Z'
    namespace: shop
    labels: {app: packet, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: packet-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '6'}
    nodeName: numa-1
  status: {phase: Failed, reason: TopologyAffinityError, message: 'Pod was rejected: Resources cannot be allocated with Topology locality'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: packet-7c5d9f6b8-f2v6c
    creationTimestamp: '2026-03-02T09:12:00Z'
    namespace: shop
    labels: {app: packet, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: packet-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '6'}
    nodeName: numa-1
  status: {phase: Failed, reason: TopologyAffinityError, message: 'Pod was rejected: Resources cannot be allocated with Topology locality'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: packet-7c5d9f6b8-g7n3w
    creationTimestamp: '2026-03-02T09:13:00Z'
    namespace: shop
    labels: {app: packet, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: packet-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: '6'}
    nodeName: numa-1
  status: {phase: Failed, reason: TopologyAffinityError, message: 'Pod was rejected: Resources cannot be allocated with Topology locality'}
kind: List
