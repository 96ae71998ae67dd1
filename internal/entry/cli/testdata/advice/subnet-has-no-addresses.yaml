# Symptom: a new pod stays in ContainerCreating.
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
            requests: {cpu: 200m}
    replicas: 2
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
            requests: {cpu: 200m}
    replicas: 2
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
        requests: {cpu: 200m}
    nodeName: worker-1
  status:
    phase: Running
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-7c5d9f6b8-c4m8x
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
        requests: {cpu: 200m}
    nodeName: worker-2
  status:
    phase: Pending
    conditions:
    - {type: Ready, status: 'False', lastTransitionTime: '2026-03-02T09:00:00Z'}
    containerStatuses:
    - name: main
      image: app:1
      ready: false
      restartCount: 0
      state:
        waiting: {reason: ContainerCreating}
- apiVersion: v1
  kind: Event
  metadata: {name: web-7c5d9f6b8-c4m8x.failedcreatepodsandbox, creationTimestamp: '2026-03-02T09:00:00Z', namespace: shop}
  involvedObject: {apiVersion: v1, kind: Pod, namespace: shop, name: web-7c5d9f6b8-c4m8x}
  reason: FailedCreatePodSandBox
  message: 'Failed to create pod sandbox: plugin type="aws-cni" failed (add): add cmd: failed to assign an IP address to container'
  type: Warning
  lastTimestamp: '2026-03-02T09:20:00Z'
kind: List
