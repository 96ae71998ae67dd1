package steps

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
)

type scale struct {
	Selection
	replicas, expected int32
}

func defineScale(flags *pflag.FlagSet) builder {
	s := &scale{}
	s.addFlags(flags, true)
	flags.Int32Var(&s.replicas, "replicas", -1, "the new `number` of replicas")
	flags.Int32Var(&s.expected, "current-replicas", -1, "refuse unless this is the present `number`")
	return func(args []string, scope Scope) (Action, error) {
		if s.replicas < 0 {
			return nil, errors.New("the --replicas=COUNT flag is required, and COUNT must be greater than or equal to 0")
		}
		return s, s.parse(args, scope)
	}
}

func (s *scale) play(p *Player) error {
	objects, err := s.objects(p)
	for _, old := range objects {
		w, isWorkload := workload.OfAny(old)
		if s.expected >= 0 && s.expected != w.Replicas {
			return fmt.Errorf("expected replicas to be %d, was %d", s.expected, w.Replicas)
		}
		obj := old.DeepCopyObject().(kube.Object)
		if custom, is := obj.(*unstructured.Unstructured); is && isWorkload {
			custom.Object["spec"].(map[string]any)["replicas"] = int64(s.replicas)
		} else if field := workload.ReplicasField(obj); field != nil {
			*field = &s.replicas
		} else {
			return fmt.Errorf("%s cannot be scaled", kube.KeyOf(obj).TypeAndName())
		}
		if err := update(p, old, obj); err != nil {
			return err
		}
	}
	return err
}
