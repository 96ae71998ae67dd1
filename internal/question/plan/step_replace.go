package plan

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
)

type replacement struct {
	selection
	surge, unavailable int
	bootTime           time.Duration
}

func defineReplace(flags *pflag.FlagSet) builder {
	rep := &replacement{}
	rep.addFlags(flags, true)
	flags.IntVar(&rep.surge, "max-surge", 1, "how many new nodes may come before old ones go")
	flags.IntVar(&rep.unavailable, "max-unavailable", 0, "how many old nodes may go before new ones come")
	flags.DurationVar(&rep.bootTime, "boot-time", 2*time.Minute, "how long a new node takes to be Ready")
	return func(args []string, _ Scope) (action, error) {
		if rep.surge < 0 || rep.unavailable < 0 || rep.bootTime < 0 || rep.surge == 0 && rep.unavailable == 0 {
			return nil, errors.New("--max-surge, --max-unavailable and --boot-time cannot be negative, and one of the first two must be above 0")
		}
		return rep, rep.parseNodes(args)
	}
}

func (rep *replacement) play(r *run) error {
	nodes, err := rep.nodes(r)
	if err != nil {
		return err
	}
	d := &drain{force: true, ignoreDaemonSets: true, deleteEmptyDirData: true, gracePeriod: -1, skipWaitAfter: 60, podSelector: labels.Everything()}
	boot := func(old []*corev1.Node) error {
		if len(old) == 0 {
			return nil
		}
		r.advanceTo(r.Now().Add(rep.bootTime))
		var models []*corev1.Node
		for _, node := range old {
			// A managed pool makes its nodes as it always has.
			if _, _, managed := wellknown.Pool(node); managed {
				node = cmp.Or(r.changedNodes[node.Name], node)
			}
			models = append(models, freshCopy(node))
		}
		return r.addNodes(models)
	}
	for batch := range slices.Chunk(nodes, min(rep.surge, len(nodes))+min(rep.unavailable, len(nodes))) {
		surged := min(rep.surge, len(batch))
		if err := boot(batch[:surged]); err != nil {
			return err
		}
		r.cordon(batch, true)
		if err := d.empty(r, batch...); err != nil {
			return err
		}
		for _, node := range batch {
			r.Remove(store.KeyOf(node))
		}
		r.settle()
		if err := boot(batch[surged:]); err != nil {
			return err
		}
	}
	return nil
}
