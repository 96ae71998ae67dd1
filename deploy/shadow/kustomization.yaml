# One replica that only watches, with no right to write.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - target: {labelSelector: app.kubernetes.io/component=write}
    patch: |
      $patch: delete
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: any}
  - target: {kind: Deployment, name: berth}
    patch: |
      - {op: replace, path: /spec/replicas, value: 1}
      - {op: remove, path: /spec/template/spec/priorityClassName}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --shadow}
