# Berth beside the cluster's own scheduler, for pods with "schedulerName: berth".
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources: [read.yaml, write.yaml, deployment.yaml]
labels:
  - pairs: {app.kubernetes.io/name: berth}
    includeSelectors: true
images:
  # Build the Containerfile, push the image, and name it here.
  - {name: berth, newName: example.com/berth, newTag: dev}
