# Every pod of this namespace is sent to the team's pool, and may tolerate nothing else.
# The API server needs the admission plugins PodNodeSelector and PodTolerationRestriction.
apiVersion: v1
kind: Namespace
metadata:
  name: blue
  annotations:
    scheduler.alpha.kubernetes.io/node-selector: team=blue
    scheduler.alpha.kubernetes.io/defaultTolerations: |
      [{"key": "team", "value": "blue", "effect": "NoSchedule"}]
    # The list must also allow what Kubernetes itself adds to pods.
    scheduler.alpha.kubernetes.io/tolerationsWhitelist: |
      [{"key": "team", "value": "blue", "effect": "NoSchedule"},
       {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"},
       {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"},
       {"key": "node.kubernetes.io/memory-pressure", "operator": "Exists", "effect": "NoSchedule"}]
---
# It says nothing about placement.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
  namespace: blue
spec:
  replicas: 2
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      containers:
      - name: app
        image: example.com/app:1
        resources:
          requests: {cpu: 100m, memory: 128Mi}
