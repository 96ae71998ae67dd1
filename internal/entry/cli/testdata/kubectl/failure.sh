# flags: --speed 60
# A node goes silent, its pod leaves after 50 + 300 seconds of the cluster's time, and the node comes back.
. "$(dirname "$0")/../walkthroughs/lib.sh"

kubectl cordon worker-2 worker-3
deployment web 1 | create
eventually is 'worker-1=1' layout web
kubectl uncordon worker-2
refused 'Unsupported value: "down": supported values: "silent"' kubectl annotate node worker-1 berth/failure=down

began=$(millis)
kubectl annotate node worker-1 berth/failure=silent
eventually is 'node.kubernetes.io/unreachable:NoExecute node.kubernetes.io/unreachable:NoSchedule' taints worker-1
shows 'worker-1 NotReady' kubectl get nodes
eventually is 'leaving=1 worker-2=1' layout web
between 5800 60000 $(($(millis) - began))

kubectl annotate node worker-1 berth/failure-
is '' taints worker-1
eventually is 'worker-2=1' layout web

kubectl annotate node worker-2 berth/failure=disk-pressure
is node.kubernetes.io/disk-pressure:NoSchedule taints worker-2
kubectl annotate node worker-2 berth/failure-
