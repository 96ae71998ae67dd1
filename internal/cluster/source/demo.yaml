# The cluster behind --demo: twelve nodes in five pools and three zones, with four pods Pending for different reasons.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {kubernetes.io/metadata.name: default}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, labels: {kubernetes.io/metadata.name: kube-system}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kubernetes.io/metadata.name: shop}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: payments, labels: {kubernetes.io/metadata.name: payments}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: ml, labels: {kubernetes.io/metadata.name: ml}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: batch, labels: {kubernetes.io/metadata.name: batch}}}

# Nodes
- apiVersion: v1
  kind: Node
  metadata:
    name: control-plane-1
    labels: {kubernetes.io/hostname: control-plane-1, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a, node-role.kubernetes.io/control-plane: ""}
  spec: {taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]}
  status: &control-plane
    capacity: {cpu: "2", memory: 8Gi, pods: "110"}
    allocatable: {cpu: "2", memory: 8Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: general-1
    labels: {kubernetes.io/hostname: general-1, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a, pool: general}
  status: &general
    capacity: {cpu: "4", memory: 16Gi, pods: "110"}
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: general-2
    labels: {kubernetes.io/hostname: general-2, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-b, pool: general}
  status: *general
- apiVersion: v1
  kind: Node
  metadata:
    name: general-3
    labels: {kubernetes.io/hostname: general-3, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-c, pool: general}
  status: *general
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-1
    labels: {kubernetes.io/hostname: gpu-1, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: {taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]}
  status: &gpu
    capacity: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "2", pods: "110"}
    allocatable: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "2", pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-2
    labels: {kubernetes.io/hostname: gpu-2, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: {taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]}
  status: *gpu
- apiVersion: v1
  kind: Node
  metadata:
    name: spot-1
    labels: {kubernetes.io/hostname: spot-1, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a, pool: spot, node.kubernetes.io/lifecycle: spot}
  spec: {taints: [{key: spot, value: "true", effect: NoSchedule}]}
  status: &spot
    capacity: {cpu: "8", memory: 32Gi, pods: "110"}
    allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: spot-2
    labels: {kubernetes.io/hostname: spot-2, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-b, pool: spot, node.kubernetes.io/lifecycle: spot}
  spec: {taints: [{key: spot, value: "true", effect: NoSchedule}]}
  status: *spot
- apiVersion: v1
  kind: Node
  metadata:
    name: spot-3
    labels: {kubernetes.io/hostname: spot-3, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-c, pool: spot, node.kubernetes.io/lifecycle: spot}
  spec: {taints: [{key: spot, value: "true", effect: NoSchedule}]}
  status: *spot
- apiVersion: v1
  kind: Node
  metadata:
    name: payments-1
    labels: {kubernetes.io/hostname: payments-1, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a, pool: payments}
  spec: {taints: [{key: team, value: payments, effect: NoSchedule}]}
  status: &payments
    capacity: {cpu: "4", memory: 16Gi, pods: "110"}
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: payments-2
    labels: {kubernetes.io/hostname: payments-2, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-b, pool: payments}
  spec: {taints: [{key: team, value: payments, effect: NoSchedule}]}
  status: *payments
- apiVersion: v1
  kind: Node
  metadata:
    name: payments-3
    labels: {kubernetes.io/hostname: payments-3, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-c, pool: payments}
  spec: {unschedulable: true, taints: [{key: team, value: payments, effect: NoSchedule}, {key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}
  status: *payments

# An agent on every node
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: node-agent, namespace: kube-system}
  spec:
    selector: {matchLabels: {app: node-agent}}
    template:
      metadata: {labels: {app: node-agent}}
      spec: &node-agent-spec
        containers: [{name: agent, image: "example.com/node-agent:2.4", resources: {requests: {cpu: 100m, memory: 128Mi}}}]
        tolerations: [{operator: Exists}]
- apiVersion: v1
  kind: Pod
  metadata: &node-agent-pod {name: node-agent-2bq8d, namespace: kube-system, labels: {app: node-agent}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-agent, controller: true}]}
  spec: {<<: *node-agent-spec, nodeName: control-plane-1}
  status: &running {phase: Running, startTime: "2026-01-05T08:00:00Z", conditions: [{type: PodScheduled, status: "True"}, {type: Ready, status: "True"}]}
- {apiVersion: v1, kind: Pod, metadata: {<<: *node-agent-pod, name: node-agent-5fn4w}, spec: {<<: *node-agent-spec, nodeName: general-1}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *node-agent-pod, name: node-agent-6gz9k}, spec: {<<: *node-agent-spec, nodeName: general-2}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *node-agent-pod, name: node-agent-7jc2r}, spec: {<<: *node-agent-spec, nodeName: general-3}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *node-agent-pod, name: node-agent-8lv5t}, spec: {<<: *node-agent-spec, nodeName: gpu-1}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *node-agent-pod, name: node-agent-9mx6b}, spec: {<<: *node-agent-spec, nodeName: gpu-2}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *node-agent-pod, name: node-agent-b4p7s}, spec: {<<: *node-agent-spec, nodeName: spot-1}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *node-agent-pod, name: node-agent-c5r8v}, spec: {<<: *node-agent-spec, nodeName: spot-2}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *node-agent-pod, name: node-agent-d6t9x}, spec: {<<: *node-agent-spec, nodeName: spot-3}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *node-agent-pod, name: node-agent-f7w2z}, spec: {<<: *node-agent-spec, nodeName: payments-1}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *node-agent-pod, name: node-agent-g8z4c}, spec: {<<: *node-agent-spec, nodeName: payments-2}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *node-agent-pod, name: node-agent-h9b5f}, spec: {<<: *node-agent-spec, nodeName: payments-3}, status: *running}

# A front end, spread over the zones, with a budget
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec:
    replicas: 3
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: &web-spec
        containers: [{name: web, image: "example.com/web:5.1", resources: {requests: {cpu: 500m, memory: 1Gi}}}]
        topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: web-6f7c9d8b54, namespace: shop, labels: {app: web, pod-template-hash: 6f7c9d8b54}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]}
  spec:
    replicas: 3
    selector: {matchLabels: {app: web, pod-template-hash: 6f7c9d8b54}}
    template: {metadata: {labels: {app: web, pod-template-hash: 6f7c9d8b54}}, spec: *web-spec}
- apiVersion: v1
  kind: Pod
  metadata: &web-6f7c9d8b54-pod {name: web-6f7c9d8b54-4kx7p, namespace: shop, labels: {app: web, pod-template-hash: 6f7c9d8b54}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6f7c9d8b54, controller: true}]}
  spec: {<<: *web-spec, nodeName: general-1, tolerations: [&not-ready {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}, &unreachable {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]}
  status: *running
- {apiVersion: v1, kind: Pod, metadata: {<<: *web-6f7c9d8b54-pod, name: web-6f7c9d8b54-9wq2m}, spec: {<<: *web-spec, nodeName: general-2, tolerations: [*not-ready, *unreachable]}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *web-6f7c9d8b54-pod, name: web-6f7c9d8b54-t6hzc}, spec: {<<: *web-spec, nodeName: general-3, tolerations: [*not-ready, *unreachable]}, status: *running}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web, namespace: shop}
  spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}
  status: {expectedPods: 3, currentHealthy: 3, desiredHealthy: 2, disruptionsAllowed: 1}

# A database whose disk is in one zone
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: pv-db-0}
  spec:
    capacity: {storage: 50Gi}
    accessModes: [ReadWriteOnce]
    storageClassName: standard
    csi: {driver: disk.example.com, volumeHandle: disk-1}
    claimRef: {namespace: shop, name: data-db-0}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-a]}]}]}}
  status: {phase: Bound}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data-db-0, namespace: shop, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
  spec: {accessModes: [ReadWriteOnce], storageClassName: standard, volumeName: pv-db-0, resources: {requests: {storage: 50Gi}}}
  status: {phase: Bound}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db, namespace: shop}
  spec:
    replicas: 1
    selector: {matchLabels: {app: db}}
    template:
      metadata: {labels: {app: db}}
      spec: &db-spec
        containers: [{name: db, image: "example.com/db:17", resources: {requests: {cpu: "1", memory: 4Gi}}}]
    volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}}]
- apiVersion: v1
  kind: Pod
  metadata: &db-pod {name: db-0, namespace: shop, labels: {app: db}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]}
  spec: {<<: *db-spec, nodeName: general-1, tolerations: [*not-ready, *unreachable], volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]}
  status: *running

# Pending: a rollout that waits for itself
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: api, namespace: shop}
  spec:
    replicas: 3
    selector: {matchLabels: {app: api}}
    template:
      metadata: {labels: {app: api}}
      spec: &api-spec
        containers: [{name: api, image: "example.com/api:1.9", resources: {requests: {cpu: "1", memory: 2Gi}}}]
        nodeSelector: {pool: general}
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: api}}}]
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: api-5b8d6c7f49, namespace: shop, labels: {app: api, pod-template-hash: 5b8d6c7f49}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: api, controller: true}]}
  spec:
    replicas: 3
    selector: {matchLabels: {app: api, pod-template-hash: 5b8d6c7f49}}
    template: {metadata: {labels: {app: api, pod-template-hash: 5b8d6c7f49}}, spec: &api-old-spec {<<: *api-spec, containers: [{name: api, image: "example.com/api:1.8", resources: {requests: {cpu: "1", memory: 2Gi}}}]}}
- apiVersion: v1
  kind: Pod
  metadata: &api-5b8d6c7f49-pod {name: api-5b8d6c7f49-4kx7p, namespace: shop, labels: {app: api, pod-template-hash: 5b8d6c7f49}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-5b8d6c7f49, controller: true}]}
  spec: {<<: *api-old-spec, nodeName: general-1, tolerations: [*not-ready, *unreachable]}
  status: *running
- {apiVersion: v1, kind: Pod, metadata: {<<: *api-5b8d6c7f49-pod, name: api-5b8d6c7f49-9wq2m}, spec: {<<: *api-old-spec, nodeName: general-2, tolerations: [*not-ready, *unreachable]}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *api-5b8d6c7f49-pod, name: api-5b8d6c7f49-t6hzc}, spec: {<<: *api-old-spec, nodeName: general-3, tolerations: [*not-ready, *unreachable]}, status: *running}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: api-7d4f8b9c65, namespace: shop, labels: {app: api, pod-template-hash: 7d4f8b9c65}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: api, controller: true}]}
  spec:
    replicas: 1
    selector: {matchLabels: {app: api, pod-template-hash: 7d4f8b9c65}}
    template: {metadata: {labels: {app: api, pod-template-hash: 7d4f8b9c65}}, spec: *api-spec}
- apiVersion: v1
  kind: Pod
  metadata: &api-7d4f8b9c65-pod {name: api-7d4f8b9c65-r8v5n, namespace: shop, labels: {app: api, pod-template-hash: 7d4f8b9c65}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d4f8b9c65, controller: true}]}
  spec: {<<: *api-spec, tolerations: [*not-ready, *unreachable]}
  status: {phase: Pending}

# Pending: one replica a node, and a node of the team's pool is cordoned
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: ledger, namespace: payments}
  spec:
    replicas: 3
    selector: {matchLabels: {app: ledger}}
    template:
      metadata: {labels: {app: ledger}}
      spec: &ledger-spec
        containers: [{name: ledger, image: "example.com/ledger:3.2", resources: {requests: {cpu: "1", memory: 2Gi}}}]
        nodeSelector: {pool: payments}
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: ledger}}}]
        tolerations: [&ledger-toleration {key: team, value: payments, effect: NoSchedule}]
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: ledger-84c6f5d7b9, namespace: payments, labels: {app: ledger, pod-template-hash: 84c6f5d7b9}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: ledger, controller: true}]}
  spec:
    replicas: 3
    selector: {matchLabels: {app: ledger, pod-template-hash: 84c6f5d7b9}}
    template: {metadata: {labels: {app: ledger, pod-template-hash: 84c6f5d7b9}}, spec: *ledger-spec}
- apiVersion: v1
  kind: Pod
  metadata: &ledger-84c6f5d7b9-pod {name: ledger-84c6f5d7b9-4kx7p, namespace: payments, labels: {app: ledger, pod-template-hash: 84c6f5d7b9}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ledger-84c6f5d7b9, controller: true}]}
  spec: {<<: *ledger-spec, nodeName: payments-1, tolerations: [*ledger-toleration, *not-ready, *unreachable]}
  status: *running
- {apiVersion: v1, kind: Pod, metadata: {<<: *ledger-84c6f5d7b9-pod, name: ledger-84c6f5d7b9-9wq2m}, spec: {<<: *ledger-spec, nodeName: payments-2, tolerations: [*ledger-toleration, *not-ready, *unreachable]}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *ledger-84c6f5d7b9-pod, name: ledger-84c6f5d7b9-t6hzc}, spec: {<<: *ledger-spec, tolerations: [*ledger-toleration, *not-ready, *unreachable]}, status: {phase: Pending}}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: ledger, namespace: payments}
  spec: {minAvailable: 2, selector: {matchLabels: {app: ledger}}}
  status: {expectedPods: 3, currentHealthy: 2, desiredHealthy: 2, disruptionsAllowed: 0}

# A model server on a GPU
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: inference, namespace: ml}
  spec:
    replicas: 1
    selector: {matchLabels: {app: inference}}
    template:
      metadata: {labels: {app: inference}}
      spec: &inference-spec
        containers: [{name: server, image: "example.com/inference:0.7", resources: {requests: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}, limits: {nvidia.com/gpu: "1"}}}]
        nodeSelector: {pool: gpu}
        tolerations: [&inference-toleration {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: inference-59d7b6c8f4, namespace: ml, labels: {app: inference, pod-template-hash: 59d7b6c8f4}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: inference, controller: true}]}
  spec:
    replicas: 1
    selector: {matchLabels: {app: inference, pod-template-hash: 59d7b6c8f4}}
    template: {metadata: {labels: {app: inference, pod-template-hash: 59d7b6c8f4}}, spec: *inference-spec}
- apiVersion: v1
  kind: Pod
  metadata: &inference-59d7b6c8f4-pod {name: inference-59d7b6c8f4-4kx7p, namespace: ml, labels: {app: inference, pod-template-hash: 59d7b6c8f4}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: inference-59d7b6c8f4, controller: true}]}
  spec: {<<: *inference-spec, nodeName: gpu-1, tolerations: [*inference-toleration, *not-ready, *unreachable]}
  status: *running

# Pending: the toleration has the wrong value
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: trainer, namespace: ml}
  spec:
    replicas: 1
    selector: {matchLabels: {app: trainer}}
    template:
      metadata: {labels: {app: trainer}}
      spec: &trainer-spec
        containers: [{name: trainer, image: "example.com/trainer:0.3", resources: {requests: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}, limits: {nvidia.com/gpu: "1"}}}]
        nodeSelector: {pool: gpu}
        tolerations: [&trainer-toleration {key: nvidia.com/gpu, value: "true", effect: NoSchedule}]
- apiVersion: v1
  kind: Pod
  metadata: &trainer-pod {name: trainer-0, namespace: ml, labels: {app: trainer}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: trainer, controller: true}]}
  spec: {<<: *trainer-spec, tolerations: [*trainer-toleration, *not-ready, *unreachable]}
  status: {phase: Pending}

# Queue workers on spot machines
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: worker, namespace: batch}
  spec:
    replicas: 3
    selector: {matchLabels: {app: worker}}
    template:
      metadata: {labels: {app: worker}}
      spec: &worker-spec
        containers: [{name: worker, image: "example.com/worker:4.0", resources: {requests: {cpu: "2", memory: 4Gi}}}]
        nodeSelector: {pool: spot}
        volumes: [{name: scratch, emptyDir: {}}]
        tolerations: [&worker-toleration {key: spot, value: "true", effect: NoSchedule}]
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: worker-7c5b9f6d48, namespace: batch, labels: {app: worker, pod-template-hash: 7c5b9f6d48}, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: worker, controller: true}]}
  spec:
    replicas: 3
    selector: {matchLabels: {app: worker, pod-template-hash: 7c5b9f6d48}}
    template: {metadata: {labels: {app: worker, pod-template-hash: 7c5b9f6d48}}, spec: *worker-spec}
- apiVersion: v1
  kind: Pod
  metadata: &worker-7c5b9f6d48-pod {name: worker-7c5b9f6d48-4kx7p, namespace: batch, labels: {app: worker, pod-template-hash: 7c5b9f6d48}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: worker-7c5b9f6d48, controller: true}]}
  spec: {<<: *worker-spec, nodeName: spot-1, tolerations: [*worker-toleration, *not-ready, *unreachable]}
  status: *running
- {apiVersion: v1, kind: Pod, metadata: {<<: *worker-7c5b9f6d48-pod, name: worker-7c5b9f6d48-9wq2m}, spec: {<<: *worker-spec, nodeName: spot-2, tolerations: [*worker-toleration, *not-ready, *unreachable]}, status: *running}
- {apiVersion: v1, kind: Pod, metadata: {<<: *worker-7c5b9f6d48-pod, name: worker-7c5b9f6d48-t6hzc}, spec: {<<: *worker-spec, nodeName: spot-3, tolerations: [*worker-toleration, *not-ready, *unreachable]}, status: *running}

# Pending twice over: no toleration, and more memory than a node has left
- apiVersion: batch/v1
  kind: Job
  metadata: {name: report, namespace: batch}
  spec:
    template:
      metadata: {labels: {app: report}}
      spec: &report-spec
        containers: [{name: report, image: "example.com/report:2.0", resources: {requests: {cpu: "2", memory: 32Gi}}}]
        nodeSelector: {pool: spot}
        restartPolicy: Never
- apiVersion: v1
  kind: Pod
  metadata: &report-pod {name: report-x2m9q, namespace: batch, labels: {app: report}, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: report, controller: true}]}
  spec: {<<: *report-spec, tolerations: [*not-ready, *unreachable]}
  status: {phase: Pending}
