# Logs tell a container's simulated life, and nothing can be run in one.
. "$(dirname "$0")/../walkthroughs/lib.sh"

pod pair "$(on worker-1), initContainers: [{name: setup, image: example/setup}, {name: proxy, image: example/proxy, restartPolicy: Always}]" | create
runs_on pair worker-1
shows 'pair 2/2 Running' kubectl get pods
shows '[simulated] Container main started from the image example/app:1 on worker-1.' kubectl logs pair
shows '[simulated] Container proxy started from the image example/proxy' kubectl logs pair -c proxy
is '[simulated] Exited with status 0.' kubectl logs pair -c setup -f --tail=1
shows '20*Z [simulated] Container main' kubectl logs pair --timestamps
refused 'container other is not valid' kubectl logs pair -c other
refused 'previous terminated container' kubectl logs pair --previous

refused 'no container runs in the sandbox' kubectl exec pair -- true
refused 'no container runs in the sandbox' kubectl attach pair
refused 'no container runs in the sandbox' kubectl port-forward pair :80

step 'following ends with the pod'
kubectl logs pair -c proxy -f >"$tmp/log" &
eventually shows 'proxy started' cat "$tmp/log"
kubectl taint node worker-1 fire:NoExecute
wait $!
shows 'Told to stop: Taint manager' cat "$tmp/log"
shows 'the pod is gone' cat "$tmp/log"
