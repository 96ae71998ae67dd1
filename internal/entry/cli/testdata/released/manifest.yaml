apiVersion: v1
kind: Pod
metadata: {name: probe, namespace: shop}
spec:
  tolerations: [{operator: Exists}]
  containers: [{name: main, image: app, resources: {requests: {memory: 512m}}}]
