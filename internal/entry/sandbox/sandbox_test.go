package sandbox

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation"
)

type fixture struct {
	*Sandbox
	*kubernetes.Clientset
	t      *testing.T
	config *rest.Config
}

func start(t *testing.T, speed float64) *fixture {
	t.Helper()
	t.Parallel()
	box := must(Start(Fresh(3, kube.Release{}), Options{Speed: speed}))(t)
	t.Cleanup(box.Stop)
	config := must(clientcmd.NewDefaultClientConfig(box.Kubeconfig, nil).ClientConfig())(t)
	config.QPS = -1
	return &fixture{box, kubernetes.NewForConfigOrDie(config), t, config}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (f *fixture) await(what string, done func() bool) {
	f.t.Helper()
	if wait.PollUntilContextTimeout(f.t.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		f.t.Fatal("waited in vain for " + what)
	}
}

func (f *fixture) deploy(replicas int32, node string) {
	labels := map[string]string{"app": "web"}
	must(f.AppsV1().Deployments("default").Create(f.t.Context(), &appsv1.Deployment{
		ObjectMeta: named("web"),
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "web"}}},
		}},
	}, metav1.CreateOptions{}))(f.t)
}

// flood makes many changes to ConfigMaps at once.
func (f *fixture) flood(changes int, value string) {
	_ = f.cluster.Write(func(sim *simulation.Cluster) error {
		for range changes {
			sim.Put(&corev1.ConfigMap{ObjectMeta: named("flood"), Data: map[string]string{"key": value}})
		}
		return nil
	})
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func TestManyWritersLoseNoUpdate(t *testing.T) {
	const writers, rounds = 8, 6
	f := start(t, 100)
	maps := f.CoreV1().ConfigMaps("default")
	first := must(maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("tally"), Data: map[string]string{"count": "0"}}, metav1.CreateOptions{}))(t)
	watcher := must(maps.Watch(t.Context(), metav1.ListOptions{ResourceVersion: first.ResourceVersion}))(t)
	defer watcher.Stop()
	f.deploy(1, "")

	increment := func() error {
		tally, err := maps.Get(t.Context(), "tally", metav1.GetOptions{})
		if err == nil {
			count, _ := strconv.Atoi(tally.Data["count"])
			tally.Data["count"] = strconv.Itoa(count + 1)
			_, err = maps.Update(t.Context(), tally, metav1.UpdateOptions{})
		}
		return err
	}
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			for round := range rounds {
				err := increment()
				for apierrors.IsConflict(err) {
					err = increment()
				}
				// Patches name no version, and the Deployment's controller is writing too.
				patch := fmt.Appendf(nil, `{"metadata": {"labels": {"w%d-%d": ""}}, "spec": {"replicas": %d}}`, writer, round, writer+round)
				_, patchErr := f.AppsV1().Deployments("default").Patch(t.Context(), "web", types.MergePatchType, patch, metav1.PatchOptions{})
				_, listErr := f.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
				if err != nil || patchErr != nil || listErr != nil {
					t.Error(err, patchErr, listErr)
				}
			}
		})
	}
	if group.Wait(); t.Failed() {
		return
	}
	if labels := must(f.AppsV1().Deployments("default").Get(t.Context(), "web", metav1.GetOptions{}))(t).Labels; len(labels) != writers*rounds {
		t.Errorf("%d of %d patches are left", len(labels), writers*rounds)
	}
	if count := must(maps.Get(t.Context(), "tally", metav1.GetOptions{}))(t).Data["count"]; count != strconv.Itoa(writers*rounds) {
		t.Fatalf("%s of %d updates are left", count, writers*rounds)
	}
	for want := 1; want <= writers*rounds; want++ {
		if got := (<-watcher.ResultChan()).Object.(*corev1.ConfigMap).Data["count"]; got != strconv.Itoa(want) {
			t.Fatalf("the watch gives %s, want %d", got, want)
		}
	}
}

func TestStalledWatcherHoldsNobodyUp(t *testing.T) {
	f := start(t, 1)
	stalled := must(f.CoreV1().RESTClient().Get().Resource("configmaps").Param("watch", "true").Stream(t.Context()))(t)
	defer stalled.Close()
	f.flood(200, strings.Repeat("x", 100_000)) // more than all buffers on the way hold
	must(stalled.Read(make([]byte, 1)))(t)
	f.flood(30_001, "")

	maps := f.CoreV1().ConfigMaps("default")
	watcher := must(maps.Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=next"}))(t)
	defer watcher.Stop()
	must(maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("next")}, metav1.CreateOptions{}))(t)
	if event := <-watcher.ResultChan(); event.Type != watch.Added {
		t.Errorf("another watcher gets %v", event)
	}
	if rest := string(must(io.ReadAll(stalled))(t)); !strings.Contains(rest[len(rest)-300:], `"code":410`) {
		t.Errorf("the stalled watcher is not told to list again: %s", rest[len(rest)-300:])
	}
}

func TestWatchFromTooLongAgo(t *testing.T) {
	f := start(t, 1)
	f.flood(10_000, "")
	watcher := must(f.CoreV1().Pods("").Watch(t.Context(), metav1.ListOptions{ResourceVersion: "2"}))(t)
	defer watcher.Stop()
	if event := <-watcher.ResultChan(); !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("got %v", event)
	}
}

func TestRefusedRequests(t *testing.T) {
	f := start(t, 1)
	client := must(rest.HTTPClientFor(rest.AnonymousClientConfig(f.config)))(t)
	const maps, pods = "/api/v1/namespaces/default/configmaps", "/api/v1/namespaces/default/pods"
	huge, token := `{"data": {"key": "`+strings.Repeat("x", 4<<20)+`"}}`, f.config.BearerToken
	for name, c := range map[string]struct {
		token, method, path string
		body                io.Reader
		want                int
	}{
		"no token":           {"", "GET", "/version", nil, 401},
		"another token":      {"guess", "GET", maps, nil, 401},
		"oversized":          {token, "POST", maps, strings.NewReader(huge), 413},
		"of unstated size":   {token, "POST", maps, io.MultiReader(strings.NewReader(huge)), 413},
		"not JSON":           {token, "POST", maps, strings.NewReader("{"), 400},
		"of another kind":    {token, "POST", maps, strings.NewReader(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}`), 400},
		"with a bad name":    {token, "POST", maps, strings.NewReader(`{"metadata": {"name": "A b"}}`), 422},
		"an empty pod":       {token, "POST", pods, strings.NewReader(`{"metadata": {"name": "a"}}`), 422},
		"an unknown kind":    {token, "GET", "/api/v1/ships", nil, 404},
		"an unknown field":   {token, "GET", pods + "?fieldSelector=spec.colour=red", nil, 400},
		"a bad version":      {token, "GET", pods + "?watch=1&resourceVersion=x", nil, 400},
		"an unknown verb":    {token, "DELETE", pods + "/a/status", nil, 405},
		"a system namespace": {token, "DELETE", "/api/v1/namespaces/kube-system", nil, 403},
	} {
		request := must(http.NewRequestWithContext(t.Context(), c.method, f.config.Host+c.path, c.body))(t)
		if c.token != "" {
			request.Header.Set("Authorization", "Bearer "+c.token)
		}
		response, err := client.Do(request)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if response.Body.Close(); response.StatusCode != c.want {
			t.Errorf("%s: status %d, want %d", name, response.StatusCode, c.want)
		}
	}
}

// TestEveryKindIsStored sends the emptiest object of each kind, which must be stored and shown, or refused as invalid.
func TestEveryKindIsStored(t *testing.T) {
	f := start(t, 1)
	client := f.CoreV1().RESTClient()
	for _, list := range must(f.ServerPreferredResources())(t) {
		for _, r := range list.APIResources {
			path := "/apis/" + list.GroupVersion
			if list.GroupVersion == "v1" {
				path = "/api/v1"
			}
			if r.Namespaced {
				path += "/namespaces/default"
			}
			body := fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": "empty"}}`, list.GroupVersion, r.Kind)
			err := client.Post().AbsPath(path, r.Name).SetHeader("Content-Type", "application/json").Body(body).Do(t.Context()).Error()
			if apierrors.IsInvalid(err) || err == nil && len(r.Verbs) == 1 || apierrors.IsBadRequest(err) && !slices.Contains(r.Verbs, "create") {
				continue
			} else if err != nil {
				t.Errorf("%s: %v", r.Kind, err)
			}
			must(client.Patch(types.MergePatchType).AbsPath(path, r.Name, "empty").Body([]byte(`{"metadata": {"labels": {"a": "b"}}}`)).DoRaw(t.Context()))(t)
			table := must(client.Get().AbsPath(path, r.Name).Param("labelSelector", "a=b").SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(t.Context()))(t)
			if !strings.Contains(string(table), `"empty"`) {
				t.Errorf("%s is not listed: %s", r.Kind, table)
			}
			must(client.Delete().AbsPath(path, r.Name, "empty").DoRaw(t.Context()))(t)
		}
	}
}

func TestInformersFollow(t *testing.T) {
	f := start(t, 100)
	f.deploy(3, "")
	factory := informers.NewSharedInformerFactoryWithOptions(f, 0, informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.FieldSelector = "status.phase=Running" }))
	pods := factory.Core().V1().Pods().Informer()
	factory.Start(t.Context().Done())
	f.await("three running pods", func() bool { return pods.HasSynced() && len(pods.GetStore().List()) == 3 })
	must(0, f.AppsV1().Deployments("default").Delete(t.Context(), "web", metav1.DeleteOptions{}))(t)
	f.await("no pods", func() bool { return len(pods.GetStore().List()) == 0 })
}

func TestFinalizersHoldANamespace(t *testing.T) {
	f := start(t, 1000)
	must(f.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "held"}}, metav1.CreateOptions{}))(t)
	maps, key := f.CoreV1().ConfigMaps("held"), kube.Key{Kind: kube.Namespace, Name: "held"}
	must(maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{"example.com/hold"}}}, metav1.CreateOptions{}))(t)
	must(0, f.CoreV1().Namespaces().Delete(t.Context(), "held", metav1.DeleteOptions{}))(t)
	later := f.cluster.Now().Add(time.Minute)
	f.await("a minute to pass", func() bool { return f.cluster.Now().After(later) })
	if f.cluster.Get(key) == nil || must(maps.Get(t.Context(), "a", metav1.GetOptions{}))(t).DeletionTimestamp == nil {
		t.Fatal("the finalizer holds nothing")
	}
	must(maps.Patch(t.Context(), "a", types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{}))(t)
	f.await("the namespace to go", func() bool { return f.cluster.Get(key) == nil })
}

func TestACopyKeepsItsAgesAndClocks(t *testing.T) {
	inv := Fresh(1, kube.Release{})
	inv.Now = time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	tainted := metav1.NewTime(inv.Now.Add(-time.Hour))
	inv.Nodes[1].Spec.Taints = []corev1.Taint{{Key: "fire", Effect: corev1.TaintEffectNoExecute, TimeAdded: &tainted}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "unlisted", Name: "a", CreationTimestamp: tainted},
		Spec:       corev1.PodSpec{NodeName: "worker-1", Tolerations: []corev1.Toleration{{Key: "fire", TolerationSeconds: new(int64(3 * 3600))}}},
	}
	inv.Pods = append(inv.Pods, pod)
	box := must(Start(inv, Options{Speed: 1}))(t)
	defer box.Stop()
	box.cluster.Read(func(sim *simulation.Cluster) {
		if due, _ := sim.TaintEviction.Deadline(kube.KeyOf(pod)); time.Until(due).Round(time.Hour) != 2*time.Hour {
			t.Errorf("the pod is evicted at %v, want in two hours", due)
		}
		if store.Get[*corev1.Namespace](sim, "", "unlisted") == nil || pod.UID != "" {
			t.Error("the pod's namespace is missing, or the inventory was changed")
		}
	})
}

// A Deployment that names a node which evicts its pods at once goes round for ever, in Kubernetes too.
func TestEndlessEvictionLetsTimePass(t *testing.T) {
	f := start(t, 100)
	setTaints := func(taints string) {
		must(f.CoreV1().Nodes().Patch(t.Context(), "worker-1", types.MergePatchType, []byte(`{"spec": {"taints": [`+taints+`]}}`), metav1.PatchOptions{}))(t)
	}
	setTaints(`{"key": "fire", "effect": "NoExecute"}`)
	f.deploy(2, "worker-1")
	setTaints("")
	f.await("the pods to run", func() bool {
		return must(f.AppsV1().Deployments("default").Get(t.Context(), "web", metav1.GetOptions{}))(t).Status.ReadyReplicas == 2
	})
}

// These pods are evicted and replaced far faster than any machine can play it.
func TestClockSlipsUnderMoreThanItCanPlay(t *testing.T) {
	const speed = 3600
	f := start(t, speed)
	f.deploy(300, "")
	must(f.AppsV1().Deployments("default").Patch(t.Context(), "web", types.MergePatchType,
		[]byte(`{"spec": {"template": {"spec": {"tolerations": [{"key": "fire", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}]}}}}`), metav1.PatchOptions{}))(t)
	for i := range 3 {
		must(f.CoreV1().Nodes().Patch(t.Context(), fmt.Sprint("worker-", i+1), types.MergePatchType,
			[]byte(`{"spec": {"taints": [{"key": "fire", "effect": "NoExecute"}]}}`), metav1.PatchOptions{}))(t)
	}
	began, showed := time.Now(), f.cluster.Now()
	f.await("the clock to lose an hour, and to go on", func() bool {
		must(f.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"}}, metav1.CreateOptions{}))(t)
		passed := f.cluster.Now().Sub(showed)
		return passed > 10*time.Second && passed < speed*time.Since(began)-time.Hour
	})
}

func TestWorkBeyondOneSliceIsFinished(t *testing.T) {
	f := start(t, 1)
	for _, replicas := range []int32{6000, 10} {
		if replicas > 10 {
			f.deploy(replicas, "")
		} else {
			must(f.AppsV1().Deployments("default").Patch(t.Context(), "web", types.MergePatchType, []byte(`{"spec": {"replicas": 10}}`), metav1.PatchOptions{}))(t)
		}
		f.await(fmt.Sprint(replicas, " pods, each placed or refused"), func() (done bool) {
			f.cluster.Read(func(sim *simulation.Cluster) {
				pods := store.List[*corev1.Pod](sim, "default")
				done = len(pods) == int(replicas) && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return kube.Condition(pod, corev1.PodScheduled) == nil })
			})
			return done
		})
	}
}
