# Symptom: after all nodes were replaced, no pod is made any more.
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
    name: policy
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: policy}
  spec:
    selector:
      matchLabels: {app: policy}
    template:
      metadata:
        labels: {app: policy}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: 200m}
    replicas: 1
  status:
    conditions:
    - {type: ReplicaFailure, status: 'True', reason: FailedCreate, message: 'Internal error occurred: failed calling webhook "pods.policy.example.com":
        failed to call webhook: Post "https://policy.shop.svc:443/mutate?timeout=10s": no endpoints available for service "policy"', lastTransitionTime: '2026-03-02T09:00:00Z'}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: policy-7c5d9f6b8
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: policy, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: policy, controller: true}
  spec:
    selector:
      matchLabels: {app: policy, pod-template-hash: 7c5d9f6b8}
    template:
      metadata:
        labels: {app: policy, pod-template-hash: 7c5d9f6b8}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: 200m}
    replicas: 1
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
  status:
    conditions:
    - {type: ReplicaFailure, status: 'True', reason: FailedCreate, message: 'Internal error occurred: failed calling webhook "pods.policy.example.com":
        failed to call webhook: Post "https://policy.shop.svc:443/mutate?timeout=10s": no endpoints available for service "policy"', lastTransitionTime: '2026-03-02T09:00:00Z'}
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
    replicas: 2
  status:
    conditions:
    - {type: ReplicaFailure, status: 'True', reason: FailedCreate, message: 'Internal error occurred: failed calling webhook "pods.policy.example.com":
        failed to call webhook: Post "https://policy.shop.svc:443/mutate?timeout=10s": no endpoints available for service "policy"', lastTransitionTime: '2026-03-02T09:00:00Z'}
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
    replicas: 2
kind: List
