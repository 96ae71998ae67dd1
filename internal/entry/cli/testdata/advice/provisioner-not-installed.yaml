# Symptom: after an upgrade, a pod that fits every node stays Pending for hours.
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
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {name: worker-1, creationTimestamp: '2026-03-02T08:00:00Z'}
  spec:
    drivers: []
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {name: worker-2, creationTimestamp: '2026-03-02T08:00:00Z'}
  spec:
    drivers: []
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: gp2, creationTimestamp: '2026-03-02T08:00:00Z'}
  provisioner: kubernetes.io/aws-ebs
  volumeBindingMode: WaitForFirstConsumer
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    name: data
    creationTimestamp: '2026-03-02T09:00:00Z'
    namespace: shop
    annotations: {volume.kubernetes.io/selected-node: worker-1, volume.kubernetes.io/storage-provisioner: ebs.csi.aws.com}
  spec:
    accessModes: [ReadWriteOnce]
    storageClassName: gp2
    resources:
      requests: {storage: 8Gi}
  status: {phase: Pending}
- apiVersion: v1
  kind: Event
  metadata: {name: data.externalprovisioning, creationTimestamp: '2026-03-02T09:00:00Z', namespace: shop}
  involvedObject: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: shop, name: data}
  reason: ExternalProvisioning
  message: Waiting for a volume to be created either by the external provisioner 'ebs.csi.aws.com' or manually by the system administrator.
  type: Normal
  lastTimestamp: '2026-03-02T09:20:00Z'
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: costs
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: costs}
  spec:
    selector:
      matchLabels: {app: costs}
    template:
      metadata:
        labels: {app: costs}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: 200m}
        volumes:
        - name: data
          persistentVolumeClaim: {claimName: data}
    replicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: costs-7c5d9f6b8
    creationTimestamp: '2026-03-02T08:00:00Z'
    namespace: shop
    labels: {app: costs, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: costs, controller: true}
  spec:
    selector:
      matchLabels: {app: costs, pod-template-hash: 7c5d9f6b8}
    template:
      metadata:
        labels: {app: costs, pod-template-hash: 7c5d9f6b8}
      spec:
        containers:
        - name: main
          image: app:1
          resources:
            requests: {cpu: 200m}
        volumes:
        - name: data
          persistentVolumeClaim: {claimName: data}
    replicas: 1
- apiVersion: v1
  kind: Pod
  metadata:
    name: costs-7c5d9f6b8-b7k2q
    creationTimestamp: '2026-03-02T09:00:00Z'
    namespace: shop
    labels: {app: costs, pod-template-hash: 7c5d9f6b8}
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: costs-7c5d9f6b8, controller: true}
  spec:
    containers:
    - name: main
      image: app:1
      resources:
        requests: {cpu: 200m}
    volumes:
    - name: data
      persistentVolumeClaim: {claimName: data}
  status:
    phase: Pending
    conditions:
    - {type: PodScheduled, status: 'False', reason: SchedulerError, message: 'running PreBind plugin "VolumeBinding": binding volumes: context deadline
        exceeded'}
kind: List
