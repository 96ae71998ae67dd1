package steps

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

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
		return s, s.parse(args, scope.Namespace)
	}
}

func (s *scale) play(p *Player) error {
	objects, err := s.objects(p)
	for _, old := range objects {
		if present := workload.Replicas(old); s.expected >= 0 && s.expected != present {
			return fmt.Errorf("expected replicas to be %d, was %d", s.expected, present)
		}
		obj := old.DeepCopyObject().(kube.Object)
		field := workload.ReplicasField(obj)
		if field == nil {
			return fmt.Errorf("%s cannot be scaled", kube.KeyOf(obj).TypeAndName())
		}
		*field = &s.replicas
		if err := update(p, old, obj); err != nil {
			return err
		}
	}
	return err
}
