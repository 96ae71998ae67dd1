# A cluster for --from: its one node is full, and its NodePool has no room for another.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  limits: {cpu: 6}
  disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1m}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
---
apiVersion: v1
kind: Node
metadata: {name: general-1, labels: {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: medium}}
status: {capacity: {cpu: 4, memory: 16Gi, pods: 58}, allocatable: {cpu: 3900m, memory: 15Gi, pods: 58}}
---
apiVersion: v1
kind: Pod
metadata: {name: old}
spec: {nodeName: general-1, containers: [{name: main, image: app, resources: {requests: {cpu: 3}}}]}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: new}
spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 3}}}]}
