# Custom resources are stored, and nothing acts on them.
. "$(dirname "$0")/../walkthroughs/lib.sh"

mkdir -p "$tmp"/chart/{crds,templates}
cat >"$tmp/chart/crds/ferries.yaml" <<'YAML'
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ferries.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Ferry, plural: ferries, shortNames: [fy]}
  versions:
    - {name: v1beta1, served: true, storage: false}
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: [{name: Decks, type: integer, jsonPath: .spec.decks}]
      schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {decks: {type: integer, description: How many floors.}}}}}}
YAML
kubectl apply -f "$tmp/chart/crds"
kubectl wait crd/ferries.example.com --for=condition=Established --timeout=10s
ferry() { object example.com/v1 Ferry "$1" "spec: {decks: $2}"; }

kubectl get ferries -w >"$tmp/watched" &
ferry north 2 | is 'ferry.example.com/north created' kubectl apply -f -
ferry north 2 | is 'ferry.example.com/north unchanged' kubectl apply -f -
eventually shows 'north 2' cat "$tmp/watched"
ferry north 3 | is 'ferry.example.com/north configured' kubectl apply -f -
is $'NAME DECKS\nnorth 3' kubectl get fy
eventually shows 'north 3' cat "$tmp/watched"
shows 'How many floors.' kubectl explain ferry.spec.decks

kubectl patch ferry north --subresource=status --type=merge -p '{"status": {"afloat": true}, "spec": {"decks": 9}}'
kubectl label ferries.v1beta1.example.com north sea=baltic
is 'example.com/v1beta1 2 3 true' field ferries.v1beta1.example.com/north '{.apiVersion} {.metadata.generation} {.spec.decks} {.status.afloat}'
is ferry.example.com/north kubectl get ferries -l sea=baltic -o name

ferry south 1 | kubectl apply --server-side --field-manager=alice -f -
ferry south 2 | refused 'conflict with "alice"' kubectl apply --server-side --field-manager=bob -f -
kubectl delete ferry south
kubectl delete crd ferries.example.com
refused 'could not find the requested resource' kubectl get --raw /apis/example.com/v1/ferries

step 'a chart brings a definition and an object of it'
echo '{apiVersion: v2, name: port, version: 0.1.0}' >"$tmp/chart/Chart.yaml"
ferry west 4 >"$tmp/chart/templates/ferry.yaml"
shows 'STATUS: deployed' helm install port "$tmp/chart" --wait --timeout 30s
shows 'west 4' kubectl get ferries
helm uninstall port --wait --timeout 30s
is '' kubectl get ferries -o name
