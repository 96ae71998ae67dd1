# Prefers spot nodes, and falls back to the others.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 3
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      terminationGracePeriodSeconds: 25  # within the shortest notice, 30 seconds
      tolerations:
      - {key: spot, operator: Equal, value: "true", effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions:
              - {key: node.kubernetes.io/lifecycle, operator: In, values: [spot]}
      containers:
      - name: worker
        image: example.com/worker:1
        resources:
          requests: {cpu: 100m, memory: 128Mi}
