# Tolerates nothing of ours.
apiVersion: v1
kind: Pod
metadata:
  name: plain
spec:
  nodeSelector: {kubernetes.io/hostname: worker-1}
  containers:
  - {name: main, image: "example.com/plain:1"}
---
# Stays for ten minutes under the NoExecute taint.
apiVersion: v1
kind: Pod
metadata:
  name: patient
spec:
  nodeSelector: {kubernetes.io/hostname: worker-1}
  tolerations:
  - {key: repair, operator: Exists, effect: NoExecute, tolerationSeconds: 600}
  containers:
  - {name: main, image: "example.com/patient:1"}
---
# With no effect named, it tolerates all three, for good.
apiVersion: v1
kind: Pod
metadata:
  name: rooted
spec:
  nodeSelector: {kubernetes.io/hostname: worker-1}
  tolerations:
  - {key: repair, operator: Exists}
  containers:
  - {name: main, image: "example.com/rooted:1"}
