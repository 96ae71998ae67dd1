# A cluster on 1.33 for --from: a sidecar's host port clashes with another pod's, which counts only from 1.34.
apiVersion: v1
kind: Node
metadata: {name: worker}
status: {allocatable: {cpu: 4, pods: 110}, nodeInfo: {kubeletVersion: v1.33.4}}
---
apiVersion: v1
kind: Pod
metadata: {name: ingress}
spec: {nodeName: worker, containers: [{name: main, image: ingress, ports: [{containerPort: 80, hostPort: 80}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: shop}
spec:
  nodeName: worker
  containers: [{name: main, image: shop}]
  initContainers: [{name: proxy, image: proxy, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}]
