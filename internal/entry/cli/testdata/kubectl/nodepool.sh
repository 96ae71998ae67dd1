# flags: --speed 30
# A NodePool launches a node for pods that fit nowhere, stops at its limit, and removes the node once it is empty.
. "$(dirname "$0")/../walkthroughs/lib.sh"

pool() {
  cat <<YAML
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: extra}
spec:
  weight: $1
  limits: {cpu: 8}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: any}
      requirements: [{key: karpenter.k8s.aws/instance-category, operator: In, values: [m]}]
---
{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: any}}
YAML
}
pool 500 | refused 'weight must be from 1 to 100' kubectl apply -f -
pool 1 | kubectl apply -f -
kubectl wait --for=condition=Ready nodepool/extra

deployment web 0 | create
kubectl set resources deployment web --requests=cpu=6
kubectl scale deployment web --replicas=2
eventually is 'extra-new-1=1 waiting=1' layout web
shows 'extra-new-1 sandbox-8 spot zone-a extra-new-1 True' kubectl get nodeclaims
shows 'extra any 1 True' kubectl get nodepools

kubectl scale deployment web --replicas=0
eventually is '' kubectl get nodeclaims -o name
is '' kubectl get nodes -l karpenter.sh/nodepool -o name

kubectl set resources deployment web --requests=cpu=1
kubectl scale deployment web --replicas=1
kubectl autoscale deployment web --min=3 --max=5
eventually is 3 kubectl get deployment web -o 'jsonpath={.status.readyReplicas}'
shows 'web Deployment/web <none> 3 5' kubectl get hpa
