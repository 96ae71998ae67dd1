# A snapshot of one sandbox is the start of another.
. "$(dirname "$0")/../walkthroughs/lib.sh"

kubectl taint node worker-3 pool=video:NoSchedule
deployment web 3 '' 'requests: {cpu: 3}' | create
eventually is 'waiting=1 worker-1=1 worker-2=1' layout web
berth snapshot >"$tmp/snapshot.json"

export -f layout
shows 'waiting=1 worker-1=1 worker-2=1' berth sandbox --from "$tmp/snapshot.json" -- bash -ec "kubectl config set-context --current --namespace $ns; layout web"
shows 'Diagnosis*It needs 3 CPU' berth sandbox --from "$tmp/snapshot.json" -- kubectl describe pods -n "$ns"
shows 'worker-1=1 worker-2=1 worker-3=1' berth sandbox --from "$tmp/snapshot.json" -- bash -ec "kubectl config set-context --current --namespace $ns
  kubectl taint node worker-3 pool-; kubectl rollout status deployment/web --timeout=30s; layout web"
is 'waiting=1 worker-1=1 worker-2=1' layout web

step 'what a copy assumes about admission is said, and can be overruled'
berth snapshot --demo "$tmp/demo.json"
pool='kubectl annotate namespace default scheduler.alpha.kubernetes.io/node-selector=team=maps; kubectl run a --image=a -o yaml'
shows 'warning: Assuming that the admission plugin PodNodeSelector is off' berth sandbox --from "$tmp/demo.json" -- bash -ec "$pool"
shows 'team: maps' berth sandbox --from "$tmp/demo.json" --enable-admission-plugins=PodNodeSelector -- bash -ec "$pool"
lacks 'team: maps' berth sandbox --disable-admission-plugins=PodNodeSelector -- bash -ec "$pool"

step 'all of the demo can be shown'
berth sandbox --demo -- bash -ec 'kubectl describe nodes,pv,all,pvc,pdb -A; kubectl get nodes,pv,sc,pc,all,pvc,pdb,events -A -o wide' >/dev/null
