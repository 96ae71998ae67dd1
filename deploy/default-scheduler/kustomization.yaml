# Berth in kube-scheduler's place. The two share a Lease, so only one of them acts at a time.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources: [../base]
configMapGenerator:
  - name: berth
    files: [scheduler.yaml]
patches:
  - target: {kind: Role, name: "berth:lease"}
    patch: |
      - {op: add, path: /rules/0/resourceNames/-, value: kube-scheduler}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: berth, namespace: kube-system}
      spec:
        template:
          spec:
            containers:
              - name: berth
                args: [run, "--listen=:10251", --log-format=json, --config=/etc/berth/scheduler.yaml]
                volumeMounts: [{name: config, mountPath: /etc/berth, readOnly: true}]
            volumes: [{name: config, configMap: {name: berth}}]
