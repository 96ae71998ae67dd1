# Tries to tolerate every taint.
apiVersion: v1
kind: Pod
metadata:
  name: trespasser
spec:
  tolerations:
  - {operator: Exists}
  containers:
  - {name: main, image: "example.com/trespasser:1"}
