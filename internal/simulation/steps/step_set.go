package steps

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
)

// set is "set image" and "set resources".
type set struct {
	Selection
	edits []containerEdit
}

// containerEdit is a change to the containers whose names match a pattern.
type containerEdit struct {
	pattern string
	apply   func(*corev1.Container)
}

func defineSet(flags *pflag.FlagSet) builder {
	s := &set{}
	s.addFlags(flags, true)
	containers := flags.StringP("containers", "c", "*", "for resources: the `names` of the containers, in which * matches anything")
	requests := flags.String("requests", "", "for resources: `amounts` such as cpu=100m,memory=256Mi")
	limits := flags.String("limits", "", "for resources: `amounts` such as cpu=200m,memory=512Mi")
	return func(args []string, scope Scope) (Action, error) {
		if len(args) == 0 || args[0] != "image" && args[0] != "resources" {
			return nil, errors.New("write: set image TYPE/NAME CONTAINER=IMAGE, or set resources TYPE/NAME --requests=cpu=1")
		}
		objects, images, err := splitChanges(args[1:], "image", "=")
		switch {
		case err != nil:
		case args[0] == "image":
			err = s.parseImages(images, *requests+*limits != "")
		default:
			objects, err = args[1:], s.parseResources(*containers, *requests, *limits)
		}
		if err != nil {
			return nil, err
		}
		return s, s.parse(objects, scope)
	}
}

func (s *set) parseImages(pairs []string, hasAmounts bool) error {
	if hasAmounts {
		return errors.New("--requests and --limits are for set resources")
	}
	if len(pairs) == 0 {
		return errors.New("at least one image update is required")
	}
	for _, pair := range pairs {
		name, image, _ := strings.Cut(pair, "=")
		if name == "" || image == "" {
			return fmt.Errorf("invalid image format: %s", pair)
		}
		s.edits = append(s.edits, containerEdit{name, func(c *corev1.Container) { c.Image = image }})
	}
	return nil
}

func (s *set) parseResources(pattern, requestsText, limitsText string) error {
	if requestsText == "" && limitsText == "" {
		return errors.New("you must specify an update to requests or limits (in the form of --requests/--limits)")
	}
	requests, badRequests := parseAmounts(requestsText)
	limits, badLimits := parseAmounts(limitsText)
	merge := func(have *corev1.ResourceList, amounts corev1.ResourceList) {
		if *have == nil && len(amounts) > 0 {
			*have = corev1.ResourceList{}
		}
		maps.Copy(*have, amounts)
	}
	s.edits = []containerEdit{{pattern, func(c *corev1.Container) {
		merge(&c.Resources.Requests, requests)
		merge(&c.Resources.Limits, limits)
	}}}
	return errors.Join(badRequests, badLimits)
}

func parseAmounts(text string) (corev1.ResourceList, error) {
	amounts := corev1.ResourceList{}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		name, value, _ := strings.Cut(pair, "=")
		amount, err := resource.ParseQuantity(value)
		if err != nil {
			return nil, fmt.Errorf("invalid argument syntax %s, expected <resource>=<value>: %w", pair, err)
		}
		amounts[corev1.ResourceName(name)] = amount
	}
	return amounts, nil
}

func (s *set) play(p *Player) error {
	objects, err := s.objects(p)
	for _, old := range objects {
		obj := old.DeepCopyObject().(kube.Object)
		var spec *corev1.PodSpec
		if pod, isPod := obj.(*corev1.Pod); isPod {
			spec = &pod.Spec
		} else if w, isWorkload := workload.Of(obj); isWorkload {
			spec = &w.Template.Spec
		} else {
			return fmt.Errorf("%s is not a pod or does not have a pod template that kubectl knows", kube.KeyOf(obj).TypeAndName())
		}
		for _, edit := range s.edits {
			if inInit, inMain := edit.applyTo(spec.InitContainers), edit.applyTo(spec.Containers); !inInit && !inMain {
				return fmt.Errorf("unable to find container named %q", edit.pattern)
			}
		}
		if err := update(p, old, obj); err != nil {
			return err
		}
	}
	return err
}

func (e containerEdit) applyTo(containers []corev1.Container) (found bool) {
	for i := range containers {
		if matches, _ := path.Match(e.pattern, containers[i].Name); matches { // a malformed pattern matches nothing
			e.apply(&containers[i])
			found = true
		}
	}
	return found
}
