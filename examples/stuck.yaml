# Wrong twice: the label is disk=ssd, and that node has a taint.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: report
spec:
  replicas: 1
  selector:
    matchLabels: {app: report}
  template:
    metadata:
      labels: {app: report}
    spec:
      nodeSelector: {disk: SSD}
      containers:
      - name: report
        image: example.com/report:1
        resources:
          requests: {cpu: 100m, memory: 128Mi}
