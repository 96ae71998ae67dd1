# Symptom: a small pod is Pending on nodes that are nearly idle.
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: micro-1
    creationTimestamp: '2026-03-02T08:00:00Z'
    labels: {kubernetes.io/hostname: micro-1, kubernetes.io/os: linux, kubernetes.io/arch: amd64}
  status:
    allocatable: {cpu: '2', memory: 16Gi, pods: '4'}
    conditions:
    - {type: Ready, status: 'True', lastHeartbeatTime: '2026-03-02T09:20:00Z'}
- apiVersion: v1
  kind: Node
  metadata:
    name: micro-2
    creationTimestamp: '2026-03-02T08:00:00Z'
    labels: {kubernetes.io/hostname: micro-2, kubernetes.io/os: linux, kubernetes.io/arch: amd64}
  status:
    allocatable: {cpu: '2', memory: 16Gi, pods: '4'}
    conditions:
    - {type: Ready, status: 'True', lastHeartbeatTime: '2026-03-02T09:20:00Z'}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: web}
  spec:
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: 10m}
    replicas: 9
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-7c5d9f6b8
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: web, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: web, controller: true}
  spec:
    selector:
      matchLabels: {app: web, pod-template-hash: 7c5d9f6b8}
    template:
      metadata:
        labels: {app: web, pod-template-hash: 7c5d9f6b8}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: 10m}
    replicas: 9
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f6b8-b7k2q
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: web, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 10m}
    nodeName: micro-1
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f6b8-c4m8x
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: web, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 10m}
    nodeName: micro-2
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f6b8-d9r5t
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: web, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 10m}
    nodeName: micro-1
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f6b8-f2v6c
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: web, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 10m}
    nodeName: micro-2
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f6b8-g7n3w
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: web, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 10m}
    nodeName: micro-1
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f6b8-h5j8z
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: web, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 10m}
    nodeName: micro-2
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f6b8-j6l4b
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: web, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 10m}
    nodeName: micro-1
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f6b8-k8p2d
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: web, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 10m}
    nodeName: micro-2
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f6b8-m3s9f
    creationTimestamp: '2026-03-02T09:00:00Z'
    namespace: shop
    labels: {app: web, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 10m}
  status: {phase: Pending}
kind: List
