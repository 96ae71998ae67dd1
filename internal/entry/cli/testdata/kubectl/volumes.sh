# A StatefulSet's volumes are made in its pods' zones, and hold the pods there.
. "$(dirname "$0")/../walkthroughs/lib.sh"

object apps/v1 StatefulSet db "spec: {replicas: 3, selector: {matchLabels: {app: db}}, template: $(template db),
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}" >"$tmp/db.yaml"
kubectl apply -f "$tmp/db.yaml"
kubectl rollout status statefulset/db --timeout=30s
is 'worker-1=1 worker-2=1 worker-3=1' layout db
shows 'data-db-0 Bound pvc-* 1Gi RWO standard' kubectl get pvc
shows 'standard (default)' kubectl get storageclasses
sed 's/1Gi/2Gi/' "$tmp/db.yaml" | refused 'updates to statefulset spec for fields other than' kubectl apply -f -

node=$(field pod/db-0 '{.spec.nodeName}')
kubectl drain "$node" --timeout=30s
waits db-0 "didn't match PersistentVolume's node affinity"
shows 'Warning Diagnosis * berth No node fits: *cordoned' kubectl describe pod db-0
shows "kubectl uncordon $node" berth why pod/db-0
kubectl uncordon "$node"
runs_on db-0 "$node"

step 'history and undo'
kubectl set image statefulset/db main=example/app:2
kubectl rollout status statefulset/db --timeout=30s
is 'statefulset.apps/db rolled back' kubectl rollout undo statefulset/db
kubectl rollout status statefulset/db --timeout=30s
is example/app:1 field pod/db-0 '{.spec.containers[0].image}'
is $'statefulset.apps/db\nREVISION CHANGE-CAUSE\n2 <none>\n3 <none>' kubectl rollout history statefulset/db

kubectl delete statefulset db
kubectl delete pvc --all
eventually is '' kubectl get pv -o name
