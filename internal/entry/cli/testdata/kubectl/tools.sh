# What other tools ask of a cluster works, or is refused in plain words. Nothing hangs.
. "$(dirname "$0")/../walkthroughs/lib.sh"

deployment web 2 '' 'requests: {cpu: 100m}' | create
eventually shows 'Normal*Scheduled*pod/web-' kubectl get events.events.k8s.io
shows 'Successfully assigned' kubectl get events.events.k8s.io --field-selector regarding.kind=Pod -o 'jsonpath={.items[*].note}'
refused 'only for reading' kubectl delete events.events.k8s.io --all
refused 'Metrics API not available' kubectl top nodes

kubectl autoscale deployment web --min=2 --max=5 --cpu=60%
eventually shows 'web Deployment/web cpu: <unknown>/60% 2 5 2 ' kubectl get hpa

pod one "$(on worker-1)" | create
refused 'does not resize a pod in place' kubectl patch pod one --subresource=resize -p '{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 1}}}]}}'

for restart in Always Never; do
  shows 'nothing to attach to' timeout 30 kubectl run --rm -i --restart=$restart probe --image=busybox </dev/null
done

step 'Helm'
helm create "$tmp/chart"
helm install shop "$tmp/chart" --wait --timeout 30s
shows 'Succeeded' helm test shop --timeout 30s

step 'a copy takes an upgrade of a release, and the custom kinds that it has objects of'
kubectl apply -f - <<YAML
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollouts.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Rollout, plural: rollouts}
  versions: [{name: v1alpha1, served: true, storage: true}]
YAML
rollout='{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: canary}, spec: {replicas: 1,
  selector: {matchLabels: {app: canary}}, template: {metadata: {labels: {app: canary}}, spec: {containers: [{name: main, image: app}]}}}}'
printf -- '---\n%s\n' "$rollout" >"$tmp/rollout.yaml"
kubectl apply -f "$tmp/rollout.yaml"
berth snapshot >"$tmp/snapshot.json"
shows '3/3' berth sandbox --from "$tmp/snapshot.json" -- bash -ec "helm upgrade --install -n $ns shop $tmp/chart --set replicaCount=3 --wait --timeout 10s
  kubectl get deployments -n $ns shop-chart"
shows 'rollout.argoproj.io/canary' berth sandbox --from "$tmp/snapshot.json" -- kubectl apply -n "$ns" -f "$tmp/rollout.yaml"
kubectl create deployment shop-chart --image=web --dry-run=client -o yaml | kubectl patch --local -f - --type=json -o yaml \
  -p '[{"op": "remove", "path": "/spec"}]' >"$tmp/bare.yaml"
shows 'keeps those that the manifest leaves out' berth sandbox --from "$tmp/snapshot.json" -- kubectl apply -n "$ns" --server-side -f "$tmp/bare.yaml"
