# The toleration lets it onto the GPU nodes; the selector and the request send it there.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trainer
spec:
  replicas: 2
  selector:
    matchLabels: {app: trainer}
  template:
    metadata:
      labels: {app: trainer}
    spec:
      nodeSelector: {pool: gpu}
      tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
      - name: trainer
        image: example.com/trainer:1
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {nvidia.com/gpu: 1}
