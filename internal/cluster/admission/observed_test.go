package admission_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

const (
	defaults = "{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}, " +
		"{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}"
	gpu          = "containers: [{CONTAINER, resources: {limits: {nvidia.com/gpu: 1}}}]"
	plain        = "containers: [{CONTAINER}]"
	toleratesGPU = "{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}"
	annotated    = `---
{apiVersion: v1, kind: Namespace, metadata: {name: default, annotations: {
  scheduler.alpha.kubernetes.io/node-selector: pool=team,
  scheduler.alpha.kubernetes.io/defaultTolerations: '[{"key": "team", "operator": "Exists"}]'}}}
`
	ofWeb = ", labels: {app: a}, ownerReferences: [{kind: StatefulSet, name: web, controller: true}]"
)

func pod(metadata, spec string) string {
	return "---\n{apiVersion: v1, kind: Pod, metadata: {name: " + metadata + "}, spec: {" + spec + "}}\n"
}

func web(status string) string {
	return "---\n{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {SELECTOR, TEMPLATE}, status: {" + status + "}}\n"
}

// summary is what admission gave a pod beyond the default tolerations.
func summary(pod *corev1.Pod) string {
	var parts []string
	for _, t := range pod.Spec.Tolerations {
		if t.TolerationSeconds == nil {
			parts = append(parts, t.Key)
		} else if *t.TolerationSeconds != 300 {
			parts = append(parts, fmt.Sprint(*t.TolerationSeconds, "s"))
		}
	}
	if len(pod.Spec.NodeSelector) > 0 {
		parts = append(parts, labels.Set(pod.Spec.NodeSelector).String())
	}
	if *pod.Spec.Priority != 0 {
		parts = append(parts, fmt.Sprint("priority ", *pod.Spec.Priority))
	}
	return strings.Join(parts, " ")
}

func TestInference(t *testing.T) {
	for name, test := range map[string]struct {
		cluster, manifest string
		chosen            map[admission.Plugin]bool
		want              string
		says              []string
	}{
		"a toleration after the defaults is admission's": {
			cluster: pod("old", gpu+", tolerations: ["+defaults+", "+toleratesGPU+"]"), manifest: pod("new", gpu),
			want: "nvidia.com/gpu", says: []string{"ExtendedResourceToleration is on, because pod default/old"},
		},
		"one before them is its author's": {
			cluster: pod("old", gpu+", tolerations: ["+toleratesGPU+", "+defaults+"]"), manifest: pod("new", gpu),
			says: []string{"ExtendedResourceToleration is off, as it is by default"},
		},
		"the newest pod decides": {
			cluster: pod("old, creationTimestamp: '2025-01-01T00:00:00Z'", gpu+", tolerations: ["+defaults+", "+toleratesGPU+"]") +
				pod("recent, creationTimestamp: '2026-01-01T00:00:00Z'", gpu+", tolerations: ["+defaults+"]"),
			manifest: pod("new", gpu), says: []string{"is off, because pod default/recent lacks"},
		},
		"a flag decides": {
			cluster: pod("old", gpu+", tolerations: ["+defaults+"]"), manifest: pod("new", gpu),
			chosen: map[admission.Plugin]bool{admission.ExtendedResourceToleration: true}, want: "nvidia.com/gpu",
		},
		"nothing is assumed where nothing depends on it": {cluster: pod("old", gpu), manifest: pod("new", plain)},
		"annotations that pods obey": {
			cluster:  annotated + pod("old", plain+", nodeSelector: {pool: team}, tolerations: ["+defaults+", {key: team, operator: Exists}]"),
			manifest: pod("new", plain), want: "team pool=team", says: []string{"PodNodeSelector is on", "PodTolerationRestriction is on"},
		},
		"annotations that pods ignore": {
			cluster: annotated + pod("old", plain), manifest: pod("new", plain),
			says: []string{"PodNodeSelector is off, because", "PodTolerationRestriction is off, because"},
		},
		"what all pods have beyond their template is a webhook's": {
			cluster: web("") + pod("web-0"+ofWeb, plain+", nodeSelector: {arch: arm, id: a}, tolerations: ["+defaults+", {key: spot}, {key: once}]") +
				pod("web-1"+ofWeb, plain+", nodeSelector: {arch: arm, id: b}, tolerations: ["+defaults+", {key: spot}]"),
			manifest: web(""), want: "spot arch=arm", says: []string{`StatefulSet default/web have toleration spot="" and nodeSelector arch=arm, which their template lacks`},
		},
		"other default toleration times carry over": {
			cluster:  web("") + pod("web-0"+ofWeb, plain+", tolerations: ["+strings.ReplaceAll(defaults, "300", "60")+"]"),
			manifest: web(""), want: "60s 60s", says: []string{"for 60s"},
		},
		"what an older template had is not": {
			cluster: web("updateRevision: web-2") + pod("web-0"+ofWeb, plain+", tolerations: [{key: spot}]"), manifest: web(""),
		},
		"pods that meet a level which their template does not were mended": {
			cluster: "---\n{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {pod-security.kubernetes.io/enforce: restricted}}}\n" + web("") +
				pod("web-0"+ofWeb, "containers: [{CONTAINER, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}], "+
					"securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}"),
			manifest: pod("new", plain), says: []string{"a webhook mends new pods too"},
		},
		"an unseen class has its pods' priority": {
			cluster: pod("old", plain+", priorityClassName: high, priority: 7"), manifest: pod("new", plain+", priorityClassName: high"), want: "priority 7",
		},
		"an unseen class without pods": {
			cluster: pod("old", plain), manifest: pod("new", plain+", priorityClassName: high, runtimeClassName: boxed"),
			says: []string{"PriorityClass high was not seen", "RuntimeClass boxed was not seen"},
		},
		"a class among the manifests": {
			cluster:  pod("old", plain),
			manifest: pod("new", plain+", priorityClassName: high") + "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}",
			want:     "priority 9",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, err := source.Dump([]string{"-"}, strings.NewReader(shorthand.Replace(test.cluster)))
			if err != nil {
				t.Fatal(err)
			}
			manifests := parse(t, shorthand.Replace(test.manifest))
			chain := admission.Infer(cluster, manifests, test.chosen)
			if err := chain.AdmitAll(cluster, manifests); err != nil {
				t.Fatal(err)
			}
			for w := range workload.All(store.New(manifests.All())) {
				sample, _ := w.Sample()
				if err := chain.Admit(sample); err != nil {
					t.Fatal(err)
				}
				manifests.Pods = append(manifests.Pods, sample)
			}
			if diff := cmp.Diff(test.want, summary(manifests.Pods[0])); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if !slices.EqualFunc(chain.Warnings(), test.says, strings.Contains) {
				t.Errorf("said %q, want %q", chain.Warnings(), test.says)
			}
		})
	}
}

func TestRefusalsNameTheirLines(t *testing.T) {
	cluster := parse(t, shorthand.Replace(strings.Replace(web(""), "SELECTOR", "selector: {matchLabels: {app: old}}", 1)))
	manifests := parse(t, shorthand.Replace(web("")+pod("p", plain+",\n  tolerations: [{key: a},\n    {key: b, effect: Never}]")))
	err := admission.Infer(cluster, manifests, nil).AdmitAll(cluster, manifests)
	want := []string{`stdin:2: StatefulSet.apps "web" is invalid: spec.selector`, `stdin:6: Pod "p" is invalid: spec.tolerations[1].effect`}
	if err == nil || !slices.EqualFunc(strings.Split(err.Error(), "\n"), want, strings.HasPrefix) {
		t.Errorf("got %v, want %q", err, want)
	}
}
