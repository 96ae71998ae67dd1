package steps

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/simulation/controllers"
)

// These are the parts of a fix that a runbook has no words for.

type actionFunc func(p *Player) error

func (f actionFunc) play(p *Player) error { return f(p) }

// byHand needs no control plane.
type byHand struct{ actionFunc }

// ByHand is a step that leaves the cluster as some work outside kubectl would: with new nodes, each of which bears the
// name of the node that it is like, with other objects written, and with some pods stopped.
func ByHand(nodes []*corev1.Node, written []kube.Object, stopped []*corev1.Pod) Step {
	return Step{Args: kube.Command{"by", "hand"}, Action: byHand{func(p *Player) error {
		for _, obj := range written {
			obj = obj.DeepCopyObject().(kube.Object)
			if node, isNode := obj.(*corev1.Node); isNode && kube.NodeReady(node) {
				delete(node.Annotations, controllers.FailureAnnotation)
			}
			p.Update(obj)
		}
		p.Doing = Deleting
		for _, pod := range stopped {
			if held, is := p.Get(kube.KeyOf(pod)).(*corev1.Pod); is && len(held.Finalizers) > 0 {
				held = new(*held)
				held.Finalizers = nil
				p.Put(held)
			}
			p.Delete(kube.KeyOf(pod), new(int64(0)))
		}
		return addNodes(p, nodes)
	}}}
}

// Recreation is "get | patch --local | replace --force", with a JSON patch.
func Recreation(key kube.Key, jsonPatch string) (Step, error) {
	step, err := Parse(kube.Kubectl(key.Namespace, "patch", key.TypeAndName(), "--type=json", "-p", jsonPatch), Scope{})
	if err != nil {
		return step, err
	}
	edit := step.Action.(*patch)
	step.Action = actionFunc(func(p *Player) error {
		old, err := LookUp(p, key)
		if err != nil {
			return err
		}
		obj, err := edit.patched(old)
		if err != nil {
			return err
		}
		if err := (&Deletion{Selection: edit.Selection, wait: true}).play(p); err != nil {
			return err
		}
		p.settle()
		if pod, isPod := obj.(*corev1.Pod); isPod && kube.Active(pod) { // what admission has added is in it already
			pod.UID, pod.Status = "", corev1.PodStatus{Phase: corev1.PodPending}
			return p.Add(pod)
		}
		return p.Create(withoutStatus(obj))
	})
	return step, nil
}

// Applied is "apply" for manifests that have been admitted. Each replaces the object of its name.
func Applied(manifests []kube.Object) Step {
	return Step{Args: kube.Command{"apply"}, Action: actionFunc(func(p *Player) (err error) {
		isFixed := func(obj kube.Object) bool { return kube.KindOf(obj) == kube.Pod || kube.KindOf(obj) == kube.Job }
		for _, obj := range manifests {
			if isFixed(obj) { // it cannot be changed, and must be gone before anything new comes
				p.Doing = Deleting
				p.Delete(kube.KeyOf(obj), new(int64(0)))
				p.Doing = Nothing
				p.settle()
			}
		}
		for _, obj := range manifests {
			obj = obj.DeepCopyObject().(kube.Object)
			switch kind, old := kube.KindOf(obj), p.Get(kube.KeyOf(obj)); {
			case isFixed(obj):
				obj.SetUID("")
				err = p.Add(obj)
			case old == nil:
				obj.SetUID("")
				err = p.Add(withoutStatus(obj))
			case kind != kube.PersistentVolumeClaim:
				err = update(p, old, obj)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})}
}

// FullDrain is a drain that nothing but a budget or a pod that does not go holds up.
func FullDrain(node string) Step {
	step, _ := Parse(kube.Command{"drain", "node/" + node, "--ignore-daemonsets", "--delete-emptydir-data", "--force"}, Scope{}) // its flags are right
	return step
}

// Change is how a repository's manifests differ from their earlier version.
type Change struct {
	Manifests *inventory.Inventory
	Namespace string
	// Applied are some of the Manifests. Rolled has those with a new template, though a snapshot may hide that.
	Applied         []kube.Object
	Removed, Rolled []kube.Key
}

// Step deploys it as a pipeline would, which goes on past an object that is refused.
func (c Change) Step() Step {
	return Step{Args: kube.Command{"apply"}, Action: actionFunc(func(p *Player) error {
		p.Doing = Deleting
		for _, key := range c.Removed {
			if p.Get(key) != nil {
				p.Delete(key, nil)
			}
		}
		p.Doing = Nothing
		a := &apply{c.Manifests, c.Namespace}
		for _, obj := range c.Applied {
			if !isInert(obj) {
				_ = a.applyOne(p, obj) // the caller validates
			}
		}
		for _, key := range c.Rolled {
			if restart, err := Parse(kube.Kubectl(key.Namespace, "rollout", "restart", key.TypeAndName()), Scope{}); err == nil && slices.Contains(p.MayRoll, key) {
				_ = restart.Action.play(p) // a paused one does not roll
			}
		}
		return nil
	})}
}
