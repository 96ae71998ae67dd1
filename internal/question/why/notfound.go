package why

import (
	"errors"
	"fmt"
	"strings"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/nearmiss"
)

func notFound(view *cluster.View, ref kube.Key) error {
	message := fmt.Sprintf("%s %q not found", ref.Kind.Resource(), ref.Name)
	if ref.Name == "" {
		message = "no " + ref.Kind.Resource() + " found"
	}
	if ref.Namespace != "" {
		message += " in namespace " + ref.Namespace
	}
	if gap, missing := view.Unseen.In(ref.Kind, ref.Namespace); missing && gap.Forbidden && gap.Failure == "" {
		return fmt.Errorf("%s: that takes the right to list %s", message, ref.Kind.Resource())
	}
	var guesses []string
	for _, kind := range kube.Kinds {
		for obj := range view.All(kind) {
			other := kube.KeyOf(obj)
			near := other.Kind == ref.Kind && other.Namespace == ref.Namespace && nearmiss.Word(other.Name, ref.Name)
			if near || other.Name == ref.Name && hasPlacement(kind) && kind != kube.PodDisruptionBudget {
				guess := other.TypeAndName()
				if other.Namespace != "" && other.Namespace != ref.Namespace {
					guess = "-n " + other.Namespace + " " + guess
				}
				guesses = append(guesses, "'"+guess+"'")
			}
		}
	}
	if len(guesses) > 0 {
		message += "; did you mean " + strings.Join(guesses[:min(len(guesses), words.Sample)], " or ") + "?"
	}
	return errors.New(message)
}
