# Symptom: a StatefulSet does not get its pod back, though its node is healthy.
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
  kind: StatefulSet
  metadata:
    name: db
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: db}
  spec:
    selector:
      matchLabels: {app: db}
    template:
      metadata:
        labels: {app: db}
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
    name: db-0
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: db}
    ownerReferences:
    - {apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}
    deletionTimestamp: '2026-03-02T09:00:00Z'
    finalizers: [example.com/flush]
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 200m}
    nodeName: worker-1
  status: {phase: Failed}
kind: List
