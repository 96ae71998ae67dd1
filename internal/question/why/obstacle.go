package why

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/engine"
)

// obstacle is a blocker on one node, as a person thinks of it. Each kind has a file with its wording and its remedies.
type obstacle interface {
	// key is equal for obstacles that can be told as one.
	key() obstacleKey
	// distance says how far the node is from taking the pod on this account.
	distance(d *diagnosis) float64
	// describe words the obstacle for a group; all has it for each of the group's nodes.
	describe(d *diagnosis, g *group, all []obstacle) wording
	// remedies lists changes that may lift it on the trial's node. Whether they do is for the engine to say.
	remedies(t *trial) []change
}

type obstacleKey struct{ kind, subject, detail, variant string }

// The distances, from a slip in the manifest to nodes that were never meant for the pod.
const (
	bySlip     = 0.5
	forNow     = 1
	byDesign   = 3
	byReserve  = 6
	byChoice   = 10
	byPinning  = 100
	sampleSize = 3 // the names that a sentence lists
)

// wording is an obstacle in words.
type wording struct {
	Blocker
	// predicate follows the group's nodes in a sentence: "have the taint ...".
	predicate string
	// whole, if set, tells the cause better than any sentence about a group.
	whole string
	// choice names the pod's wish that rules the nodes out: "its nodeSelector pool=gpu".
	choice string
	notes  []string
}

// verb agrees with the group's size.
func (g *group) verb(one, many string) string { return words.Agree(len(g.nodes), one, many) }

func (d *diagnosis) appendObstacles(found []obstacle, blockers []engine.Blocker) []obstacle {
	add := func(o obstacle) {
		key := o.key()
		if !slices.ContainsFunc(found, func(earlier obstacle) bool { return earlier.key() == key }) {
			found = append(found, o)
		}
	}
	for _, blocker := range blockers {
		switch b := blocker.(type) {
		case engine.Cordoned:
			add(cordon{})
		case engine.Untolerated:
			if b.Key == corev1.TaintNodeUnschedulable {
				add(cordon{})
			} else {
				add(untolerated(b))
			}
		case engine.SelectorMismatch:
			add(d.selectorDemand(b))
		case engine.AffinityMismatch:
			for _, o := range d.affinityDemands(b) {
				add(o)
			}
		case engine.Shortage:
			add(shortage(b))
		case engine.PortTaken:
			add(portTaken(b))
		case engine.NoPartner:
			add(noPartner(b))
		case engine.Repelled:
			add(repelled(b))
		case engine.NoTopologyLabel:
			add(noTopologyLabel(b))
		case engine.TooSkewed:
			add(tooSkewed(b))
		case engine.UnusableClaim:
			add(unusableClaim(b))
		case engine.VolumeOutOfReach:
			add(distantVolumeOf(b))
		case engine.WrongZone:
			add(distantZoneOf(b))
		case engine.NoVolume:
			add(noVolume(b))
		case engine.ClaimInUse:
			add(volumeInUse{b, "claim " + b.Name, b.Holder})
		case engine.DiskInUse:
			add(volumeInUse{b, "the disk of volume " + b.Volume, b.Holder})
		case engine.AttachLimit:
			add(attachLimit(b))
		default:
			add(plain{b})
		}
	}
	return found
}

// plain is any blocker of which no more is known than its own words.
type plain struct{ engine.Blocker }

func (o plain) key() obstacleKey          { return obstacleKey{kind: o.Rule(), subject: o.String()} }
func (plain) distance(*diagnosis) float64 { return byPinning }
func (plain) remedies(*trial) []change    { return nil }

func (o plain) describe(_ *diagnosis, g *group, _ []obstacle) wording {
	return wording{Blocker: Blocker{Rule: o.Rule(), Detail: o.String()}, predicate: g.verb("is", "are") + " ruled out, as " + o.String(), choice: o.String()}
}

// podName names another pod as far as the reader may know it.
func (d *diagnosis) podName(other *corev1.Pod) string {
	if d.Discreet && other.Namespace != d.pod.Namespace {
		return "a pod of another namespace"
	}
	return qualified(other)
}

func qualified(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// distinct lists what the obstacles of a group name, each once, in the order met.
func distinct[O obstacle](all []obstacle, name func(O) string) []string {
	var names []string
	seen := map[string]bool{}
	for _, o := range all {
		if text := name(o.(O)); !seen[text] {
			seen[text], names = true, append(names, text)
		}
	}
	return names
}
