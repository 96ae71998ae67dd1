package simulation

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/fleet"
	"github.com/berth/berth/internal/simulation/karpenter"
	"github.com/berth/berth/internal/simulation/nodegroups"
)

// Scalers has the controllers that add and remove nodes.
type Scalers struct {
	Fleet      *fleet.Fleet
	Karpenter  *karpenter.Controller
	NodeGroups *nodegroups.Controller
}

func (c *Cluster) startAutoscalers() {
	controllers.Add(c.manager, c.newPodAutoscaler)
	c.Fleet = controllers.Add(c.manager, func(env controllers.Env) *fleet.Fleet { return fleet.New(env, c) })
	c.Karpenter = controllers.Add(c.manager, func(env controllers.Env) *karpenter.Controller { return karpenter.NewController(env, c.View, c.Fleet) })
	c.NodeGroups = controllers.Add(c.manager, func(env controllers.Env) *nodegroups.Controller {
		return nodegroups.NewController(env, c.View, c.Fleet)
	})
}

// Autoscaled reports whether the cluster has an autoscaler for nodes that is played.
func (c *Cluster) Autoscaled() bool { return karpenter.Present(c.View) || c.NodeGroups.Present() }

// Join implements [fleet.Cluster].
func (c *Cluster) Join(node *corev1.Node, like string) error {
	node.Spec.Unschedulable = true // which daemons tolerate
	if err := c.Add(node); err != nil {
		return err
	}
	for _, view := range [...]*cluster.View{c.View, c.Origin} {
		if drivers := fleet.DriversLike(view, like, node.Name); drivers != nil {
			c.Put(drivers)
			break
		}
	}
	models := cluster.SlicesOn(c, like)
	if len(models) == 0 {
		models = cluster.SlicesOn(c.Origin, like)
	}
	for _, slice := range cluster.SlicesFor(models, node.Name) {
		slice.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(node, kube.Node.GroupVersionKind())}
		_ = c.Add(slice) // its name is new, and no quota counts it
	}
	c.StandIns.CopyDaemons(like, node.Name)
	return nil
}

// PlaceOn implements [fleet.Cluster].
func (c *Cluster) PlaceOn(pod *corev1.Pod, node string) {
	defer c.TimeEngine()()
	nominated := *c.Judgeable(pod) // a scheduler takes the node that a pod is nominated for, if it fits
	nominated.Status.NominatedNodeName = node
	if decision := c.Engine().Place(&nominated); decision.Node == node && pod.Status.NominatedNodeName == "" && c.scheduler.wants(pod) {
		c.Bind(pod, decision)
	}
}

// interruptionTaint stands for that of whichever agent drains a spot machine that is not Karpenter's.
const interruptionTaint = "berth/spot-interruption"

// Interrupt has the cloud give notice of taking a machine back. The node is drained meanwhile. A managed pool then
// makes up for it by itself, which Karpenter does only for pods that need the room.
func (c *Cluster) Interrupt(node *corev1.Node) {
	gone := c.now.Add(time.Duration(wellknown.NoticeSeconds(node)) * time.Second)
	if _, retiring := c.Fleet.RetirementOf(node.Name); c.Karpenter.Interrupt(node, gone) {
		return
	} else if pool := cluster.PoolOf(node); !retiring && !c.Autoscalers.Off && pool.Managed && pool.Label != wellknown.KarpenterPool {
		c.Fleet.Launch(fleet.Launch{
			Node: fleet.Renamed(fleet.FreshCopy(node), c.Fleet.NewName(node.Name)), Like: node.Name,
			ReadyAt: gone.Add(c.Catalogue().BootTime("")), By: "The cloud", Why: "to replace " + node.Name,
		})
	}
	c.Fleet.Retire(node, fleet.Retirement{By: "The cloud", Reason: fleet.Interrupted, Taint: interruptionTaint, Vanishes: gone})
}

// Outlooks says what each of a cluster's autoscalers does about some pods that fit nowhere, by pod.
func Outlooks(view *cluster.View, now time.Time, pods ...*corev1.Pod) map[kube.Key][]fleet.Outlook {
	byPod := map[kube.Key][]fleet.Outlook{}
	add := func(outlooks []fleet.Outlook) {
		for i, outlook := range outlooks {
			byPod[kube.KeyOf(pods[i])] = append(byPod[kube.KeyOf(pods[i])], outlook)
		}
	}
	if len(pods) > 0 && karpenter.Present(view) {
		add(karpenter.Read(view, now).Outlooks(pods...))
	}
	if len(pods) > 0 {
		if groups := nodegroups.Read(view, now); groups != nil {
			add(groups.Outlooks(pods...))
		}
	}
	return byPod
}

// FateOf says what the autoscaler that has a node makes of it, if one has.
func FateOf(view *cluster.View, node *corev1.Node) (fate fleet.Fate, owned bool) {
	if karpenter.Owns(view, node) {
		return karpenter.Read(view, view.ReadAt).FateOf(node)
	}
	if groups := nodegroups.Read(view, view.ReadAt); groups != nil {
		return groups.FateOf(node)
	}
	return fate, false
}
