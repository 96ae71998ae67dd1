package diagnose

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

type portTaken engine.PortTaken

func (o portTaken) key() obstacleKey {
	return obstacleKey{kind: "port", subject: strconv.Itoa(int(o.Port)), detail: string(o.Protocol)}
}

func (portTaken) distance(*Diagnosis) float64 { return byHolder }

func (o portTaken) describe(d *Diagnosis, g *group, all []obstacle) wording {
	holders := words.Some(distinct(all, func(o portTaken) string { return podName(d, o.Holder) }), 2)
	port := fmt.Sprintf("host port %d/%s", o.Port, o.Protocol)
	f := wording{
		Blocker:   worded(engine.PortTaken(o), port+" is held by "+holders),
		predicate: fmt.Sprintf("%s %s taken by %s", g.verb("has", "have"), port, holders),
	}
	switch holder := workload.OwnerOf(d.View, o.Holder); {
	case holder == d.Owner.Key:
		f.notes = append(f.notes, "A host port allows one replica on each node.")
	case holder.Kind == kube.DaemonSet:
		f.notes = append(f.notes, fmt.Sprintf("The DaemonSet %s/%s holds that port on every node it runs on.", holder.Namespace, holder.Name))
	}
	if d.Pod.Spec.HostNetwork {
		f.notes = append(f.notes, "With hostNetwork, every containerPort is a host port.")
	}
	return f
}

func (o portTaken) remedies(t *trial) []Change {
	if t.fresh {
		return o.move(t)
	}
	return slices.Concat(t.makeRoom(o.Holder), t.addNode(), o.move(t))
}

// move takes the next port that nothing on the node, and nothing in the pod, uses.
func (o portTaken) move(t *trial) []Change {
	eachPort := func(spec *corev1.PodSpec, visit func(*corev1.ContainerPort)) {
		for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
			for i := range c.Ports {
				visit(&c.Ports[i])
			}
		}
	}
	taken := map[int32]bool{}
	for _, pod := range append(t.engine.PodsOn(t.node.Name), t.pod) {
		eachPort(&pod.Spec, func(p *corev1.ContainerPort) { taken[p.HostPort] = true })
	}
	free := o.Port
	for taken[free] {
		free++
	}
	// Replicas would only clash again on the new port.
	if free > 65535 || workload.OwnerOf(t.View, o.Holder) == t.Owner.Key {
		return nil
	}
	effect := "Its clients must then use the new port."
	if t.pod.Spec.HostNetwork {
		effect = fmt.Sprintf("With hostNetwork this only declares the port: the program must also be told to listen on %d.", free)
	}
	return []Change{{
		Code: "MoveHostPort", Subject: o.key().subject, Data: fact.Data{"to": free},
		Summary: fmt.Sprintf("move its host port from %d to %d", o.Port, free), Cost: costMovePort, Effects: []string{effect},
		Template: func(p *corev1.PodTemplateSpec) {
			eachPort(&p.Spec, func(port *corev1.ContainerPort) {
				if p.Spec.HostNetwork && port.ContainerPort == o.Port {
					port.ContainerPort = free
				}
				if port.HostPort == o.Port {
					port.HostPort = free
				}
			})
		},
	}}
}
