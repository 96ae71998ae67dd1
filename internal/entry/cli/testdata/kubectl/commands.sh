# The rest of kubectl's commands.
. "$(dirname "$0")/../walkthroughs/lib.sh"

is yes kubectl auth can-i delete nodes -A
shows 'berth-sandbox' kubectl auth whoami
refused 'does not evaluate RBAC' kubectl auth can-i get pods --as=jo
shows 'Server Version: v1.34.3' kubectl version

deployment web 2 | create
kubectl expose deployment web --port=80 --type=NodePort
shows 'web NodePort 10.96.* <none> 80:3*/TCP' kubectl get services
kubectl create secret generic token --from-literal=key=value
shows 'token Opaque 1' kubectl get secrets
kubectl autoscale deployment web --max=3
kubectl create cronjob nightly --image=example/app:1 --schedule='0 3 * * *'
kubectl create job --from=cronjob/nightly tonight
kubectl wait job/tonight --for=condition=Complete --timeout=30s
kubectl describe all,secrets,serviceaccounts >/dev/null
kubectl rollout restart deployment/web
kubectl rollout status deployment/web --timeout=30s
before=$(pods -l app=web)
shows 'evicting pod' kubectl drain -l topology.kubernetes.io/zone --dry-run=server
is "$before" pods -l app=web
refused 'the sandbox takes at most 150000' kubectl scale deployment web --replicas=2000000000

step 'a List is checked by kubectl itself'
list() { echo "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Pod, metadata: {name: listed}, spec: $(spec "$1" 'requests: {cpu: 1}')}]}" | sed '1i---'; }
list 'toleration: []' | refused 'unknown field "toleration"' create
list '' | is 'pod/listed created' create

step 'applying a pod again can add a toleration'
pod kept | kubectl apply -f -
pod kept 'tolerations: [{key: a, operator: Exists, effect: NoSchedule}]' | is 'pod/kept configured' kubectl apply -f -
is 'a:NoSchedule not-ready:NoExecute:300 unreachable:NoExecute:300' tolerations kept

step 'dependents can be left behind'
kubectl delete deployment web --cascade=orphan
shows 'replicaset.apps/web-' kubectl get replicasets -o name

step 'a node can be added'
object v1 Node extra 'status: {capacity: {cpu: 64, memory: 1Gi, pods: 10}}' | create
defer kubectl delete node extra
pod large '' 'requests: {cpu: 32}' | create
runs_on large extra
kubectl delete pod large
