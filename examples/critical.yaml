# Kept to the system pool, where it may preempt.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dns
  namespace: kube-system
spec:
  replicas: 1
  selector:
    matchLabels: {app: dns}
  template:
    metadata:
      labels: {app: dns}
    spec:
      priorityClassName: system-cluster-critical
      nodeSelector: {pool: system}
      tolerations:
      - {key: CriticalAddonsOnly, operator: Exists}
      containers:
      - name: dns
        image: example.com/dns:1
        resources:
          requests: {cpu: 100m, memory: 128Mi}
---
# Has to run beside etcd.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backup
  namespace: kube-system
spec:
  replicas: 1
  selector:
    matchLabels: {app: backup}
  template:
    metadata:
      labels: {app: backup}
    spec:
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      containers:
      - name: backup
        image: example.com/backup:1
        resources:
          requests: {cpu: 100m, memory: 128Mi}
