//go:build reference

package scenario

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/testkit/reference"
)

// atOnce is how many scenarios run side by side. They mostly wait.
const atOnce = 30

// plane is the control plane that the scenarios share.
type plane struct {
	*reference.Cluster
	listers map[kube.Kind]cache.GenericLister
	// runs has each scenario that is under way, by its namespace.
	runs sync.Map
}

// Record plays the scenarios of these seeds on a real control plane, with real kubectl and `berth run`, and calls done with each.
func Record(t *testing.T, seeds []uint64, done func(*Recording)) {
	p := &plane{Cluster: reference.Start(t), listers: map[kube.Kind]cache.GenericLister{}}
	p.Apply(shared)
	p.watch(t)
	p.StartKubeletsWith(reference.Timing{Heartbeat: 3 * time.Second, Start: StartTime, Stop: StopTime})
	p.StartControllers("--node-monitor-period=500ms", "--node-monitor-grace-period="+NodeGrace.String(), "--resource-quota-sync-period=3s")
	p.StartBerth()

	var all sync.WaitGroup
	var mu sync.Mutex
	slots := make(chan struct{}, atOnce)
	for _, seed := range seeds {
		slots <- struct{}{}
		time.Sleep(time.Second) // so that they do not all want the processor together
		all.Go(func() {
			defer func() { <-slots }()
			recording, err := p.record(t.Context(), seed)
			if err != nil {
				t.Errorf("seed %d: %v", seed, err)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			done(recording)
		})
	}
	all.Wait()
}

func (p *plane) watch(t *testing.T) {
	factory := informers.NewSharedInformerFactory(p.Client, 0)
	for _, kind := range kube.Kinds {
		if kind == kube.Event {
			continue
		}
		informer, err := factory.ForResource(kind.GroupVersionKind().GroupVersion().WithResource(kind.Resource()))
		if err == nil {
			p.listers[kind] = informer.Lister()
			_, err = informer.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
				AddFunc: func(obj any) { p.changed(obj, false) }, UpdateFunc: func(_, obj any) { p.changed(obj, false) }, DeleteFunc: func(obj any) { p.changed(obj, true) },
			})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
}

func (p *plane) changed(changed any, gone bool) {
	if obj, is := changed.(kube.Object); is {
		if r, running := p.runs.Load(p.scenarioOf(obj)); running {
			r.(*run).changed(obj, gone)
		}
	}
}

// scenarioOf is empty for what all share.
func (p *plane) scenarioOf(obj kube.Object) string {
	switch o := obj.(type) {
	case *corev1.Namespace:
		return o.Name
	case *corev1.Node:
		return o.Labels["scenario"]
	case *corev1.PersistentVolume:
		return o.Spec.ClaimRef.Namespace
	case *storagev1.VolumeAttachment:
		name, _, _ := strings.Cut(o.Spec.NodeName, "-")
		return name
	}
	return obj.GetNamespace()
}

// objects returns a scenario's objects of type T, by name.
func objects[T kube.Object](r *run) (found []T) {
	var none T
	all, _ := r.listers[kube.KindOf(none)].List(labels.Everything())
	for _, obj := range all {
		if r.scenarioOf(obj.(T)) == r.name {
			found = append(found, obj.(T))
		}
	}
	slices.SortFunc(found, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return found
}

func (r *run) dump() json.RawMessage {
	var items []kube.Object
	for _, kind := range kube.Kinds {
		if r.listers[kind] == nil {
			continue
		}
		all, _ := r.listers[kind].List(labels.Everything())
		for _, obj := range all {
			if owner := r.scenarioOf(obj.(kube.Object)); owner == r.name || owner == "" {
				item := obj.DeepCopyObject().(kube.Object)
				item.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
				item.SetManagedFields(nil)
				items = append(items, item)
			}
		}
	}
	slices.SortFunc(items, func(a, b kube.Object) int { return kube.KeyOf(a).Compare(kube.KeyOf(b)) })
	return json.RawMessage(kube.JSON(object{"apiVersion": "v1", "kind": "List", "items": items}))
}

func (p *plane) record(ctx context.Context, seed uint64) (*Recording, error) {
	r := newRun(p, newGenerator(seed))
	p.runs.Store(r.name, r)
	defer r.clear(ctx)
	if err := r.setUp(ctx); err != nil {
		return nil, err
	}
	prelude, midway, sequel := r.stepper().prelude()
	for _, step := range prelude {
		r.perform(ctx, step) // a drain that gives up is meant to
	}
	if midway {
		time.Sleep(StartTime / 2)
	} else if len(prelude) > 0 {
		r.awaitRest(ctx)
	}

	recording := &Recording{Seed: seed, Namespace: r.name, Steps: r.stepper().runbook(sequel), Files: r.files}
	// The counts hear of a change later than the dump shows it, so both are taken in a moment without one.
	for !bytes.Equal(recording.Cluster, r.dump()) {
		recording.Cluster = r.dump()
		time.Sleep(100 * time.Millisecond)
		r.beginCounting()
	}
	recording.Now = time.Now().UTC()
	for _, step := range recording.Steps {
		ending := r.perform(ctx, step)
		if recording.Endings = append(recording.Endings, ending); ending != Returned {
			break
		}
	}
	r.awaitRest(ctx)
	var err error
	recording.Workloads, err = r.endCounting()
	return recording, cmp.Or(err, ctx.Err())
}

func (r *run) stepper() stepper {
	return stepper{r.generator, slices.DeleteFunc(objects[*corev1.Pod](r), func(pod *corev1.Pod) bool { return !kube.Active(pod) })}
}

func (r *run) setUp(ctx context.Context) error {
	if _, err := r.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.name}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := r.kubectl(ctx, r.makeNodes(), "create", "--validate=false", "-f", "-"); err != nil {
		return err
	}
	r.awaitNodes(ctx, r.nodes)
	if err := r.kubectl(ctx, r.makeWorkloads(), "apply", "--validate=false", "-f", "-"); err != nil {
		return err
	}
	for _, w := range r.workloads {
		if w.kind == kube.CronJob {
			if err := r.kubectl(ctx, "", "create", "job", w.name+"-1", "--from="+w.typeAndName()); err != nil {
				return err
			}
		}
	}
	r.awaitRest(ctx)
	return nil
}

// clear takes away what would keep the control plane busy.
func (r *run) clear(ctx context.Context) {
	r.runs.Delete(r.name)
	_ = r.kubectl(ctx, "", "delete", "deploy,rs,sts,ds,cronjob,job,rc,pdb,pods", "--all", "--force", "--wait=false")
	for _, node := range objects[*corev1.Node](r) {
		_ = r.Client.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{})
	}
}

func (r *run) kubectl(ctx context.Context, stdin string, args ...string) error {
	_, err := r.KubectlUntil(ctx, stdin, append([]string{"-n", r.name}, args...)...)
	return err
}
