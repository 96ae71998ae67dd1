package harm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

type dataLoss struct {
	pods   int
	volume string
}

func (loss dataLoss) finding(key kube.Key, source, message string) Finding {
	return Finding{
		Type: DataLost, Key: key, Data: fact.Data{"pods": loss.pods, "volume": loss.volume, "source": source},
		Message: message, extent: loss.pods, part: source,
	}
}

// lostVolumes finds the volumes that could be used only on a node that was removed.
func lostVolumes(r *recorder) (found []Finding) {
	var removed []*corev1.Node
	for name, gone := range r.RemovedNodes {
		if gone {
			removed = append(removed, r.NodesBefore[name])
		}
	}
	if len(removed) == 0 {
		return nil
	}
	slices.SortFunc(removed, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, volume := range store.List[*corev1.PersistentVolume](r, "") {
		affinity, claim := volume.Spec.NodeAffinity, volume.Spec.ClaimRef
		if affinity == nil || affinity.Required == nil || claim == nil {
			continue
		}
		selector := nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
		reaches := func(node *corev1.Node) bool {
			matches, _ := selector.Match(node) // an invalid selector matches nothing
			return matches
		}
		if at := slices.IndexFunc(removed, reaches); at >= 0 && tiedToHost(affinity.Required, removed[at]) {
			found = append(found, Finding{
				Type: DataLost, Key: kube.Key{Kind: kube.PersistentVolumeClaim, Namespace: claim.Namespace, Name: claim.Name}, BadNews: true,
				Data:    fact.Data{"volume": volume.Name, "source": "local", "node": removed[at].Name},
				Message: fmt.Sprintf("Its volume %s is local to %s, which is removed.", volume.Name, removed[at].Name),
			})
		}
	}
	return found
}

func tiedToHost(selector *corev1.NodeSelector, node *corev1.Node) bool {
	return !slices.ContainsFunc(selector.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), func(r corev1.NodeSelectorRequirement) bool {
			return len(r.Values) == 1 && (r.Values[0] == node.Name || r.Values[0] == node.Labels[corev1.LabelHostname])
		})
	})
}

// deletedVolume tells of the data that goes with a claim. That is asked for, so it is no bad news. A pod's own scratch
// volume, and one that the steps have made, are no news at all.
func deletedVolume(r *recorder, volume *corev1.PersistentVolume) []Finding {
	key := kube.Key{Kind: kube.PersistentVolumeClaim, Namespace: volume.Spec.ClaimRef.Namespace, Name: volume.Spec.ClaimRef.Name}
	claim := r.Origin.Get(key)
	if claim == nil {
		return nil
	}
	if owner, _ := kube.ControllerOf(claim); owner.Kind == kube.Pod && strings.HasPrefix(key.Name, owner.Name+"-") {
		return nil
	}
	return []Finding{{
		Type: DataLost, Key: key, Data: fact.Data{"volume": volume.Name, "source": "claim"},
		Message: "The claim is deleted, and so is its volume " + volume.Name + " with all its data, as its reclaim policy is Delete.",
	}}
}
