# Symptom: an upgrade hangs for hours on one cordoned node.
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
  spec:
    unschedulable: true
    taints:
    - {key: node.kubernetes.io/unschedulable, effect: NoSchedule, timeAdded: '2026-03-02T09:00:00Z'}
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
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: mesh, creationTimestamp: '2026-03-02T08:00:00Z', namespace: shop}
  spec:
    minAvailable: 1
    selector:
      matchLabels: {app: mesh}
  status: {observedGeneration: 1, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1, disruptionsAllowed: 0}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: mesh
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: mesh}
  spec:
    selector:
      matchLabels: {app: mesh}
    template:
      metadata:
        labels: {app: mesh}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: 200m}
    replicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: mesh-7c5d9f6b8
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: mesh, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: mesh, controller: true}
  spec:
    selector:
      matchLabels: {app: mesh, pod-template-hash: 7c5d9f6b8}
    template:
      metadata:
        labels: {app: mesh, pod-template-hash: 7c5d9f6b8}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: 200m}
    replicas: 1
- apiVersion: v1
  kind: Pod
  metadata:
    name: mesh-7c5d9f6b8-b7k2q
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: mesh, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: mesh-7c5d9f6b8, controller: true}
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
kind: List
