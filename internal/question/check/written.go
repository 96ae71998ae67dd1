package check

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth/berth/internal/base/nearmiss"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
)

// checkWritten finds what the API server would refuse or drop.
func (c *checker) checkWritten() {
	placementField := regexp.MustCompile(`(?i)tolerat|taint|affinity|selector|spread|topology|resources|requests|limits|priority|schedul|nodename|hostport|available|surge`)
	for _, stray := range c.Manifests.Strays {
		if !placementField.MatchString(stray.Path + stray.Advice) {
			continue
		}
		fix := "Remove it, or correct its name."
		if stray.Advice != "" {
			fix = words.Capital(stray.Advice)
		}
		c.report(strayField, stray.Object, stray.Path, fmt.Sprintf("Kubernetes does not know the field %s: kubectl refuses it, and Helm drops it.", stray.Path), fix)
		c.Manifests.Warnings = slices.DeleteFunc(c.Manifests.Warnings, func(warning string) bool { return warning == stray.Warning })
	}
	for obj := range c.Manifests.All() {
		if admission.Default(obj); isPartial(obj) {
			c.report(partialObject, obj, "", "It has no selector and no containers, so it is taken for a patch, and is neither validated nor placed.",
				"Check the whole: kubectl kustomize DIR | berth check -f -")
			continue
		}
		// What admission does to a pod depends on the cluster, and waits until there is one.
		check := admission.Validate
		if _, isWorkload := workload.Of(obj); isWorkload {
			check = admission.New(nil).Admit
		}
		if err := check(obj); err != nil {
			c.invalid[obj] = true
			c.reportRefusal(obj, "", err)
		}
	}
}

// reportRefusal gives a finding for each field of a refusal. For a workload's pod, specPath leads to the template's spec.
func (c *checker) reportRefusal(obj inventory.Object, specPath string, err error) {
	if err == nil {
		return
	}
	lead := "The API server refuses it: "
	if specPath != "" {
		lead = "The API server refuses its pods: "
	}
	status, _ := errors.AsType[*apierrors.StatusError](err)
	if status == nil || status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0 {
		c.report(refused, obj, specPath, lead+err.Error()+".", "Change the pod to suit the cluster, or create what it names.")
		return
	}
	for _, cause := range status.ErrStatus.Details.Causes {
		if strings.Contains(cause.Message, "does not match template") && strings.Contains(err.Error(), "spec.selector: Required") {
			continue // one fault, told once
		}
		field := cause.Field
		if specPath != "" {
			field = specPath + strings.TrimPrefix(field, "spec")
		}
		c.report(refused, obj, field, lead+cause.Field+": "+cause.Message+".", remedyFor(cause.Message))
	}
}

func remedyFor(refusal string) string {
	quoted := regexp.MustCompile(`"([^"]*)"`).FindAllStringSubmatch(refusal, -1)
	switch {
	case strings.Contains(refusal, "must be empty when `operator` is 'Exists'"):
		return "Remove the value to match any, or use operator Equal."
	case strings.Contains(refusal, "when `tolerationSeconds` is set"):
		return "Remove tolerationSeconds, or set the effect to " + string(corev1.TaintEffectNoExecute) + "."
	case strings.Contains(refusal, "when `key` is empty"):
		return "Give the key of the taint that it should tolerate."
	case strings.Contains(refusal, "does not match template"):
		return "Give the template the labels that spec.selector asks for."
	case strings.HasPrefix(refusal, "Required value"):
		return "Add the field."
	case strings.HasPrefix(refusal, "Unsupported value") && len(quoted) > 1:
		for _, supported := range quoted[1:] {
			if nearmiss.Word(quoted[0][1], supported[1]) {
				return "Write " + supported[1] + "."
			}
		}
		return "Use one of the supported values."
	}
	return "Correct that field."
}
