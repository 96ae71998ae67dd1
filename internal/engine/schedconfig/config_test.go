package schedconfig

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/engine"
)

const header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	config, err := parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestDefaultsAreKubeSchedulers(t *testing.T) {
	config := mustParse(t, header)
	if diff := cmp.Diff([]engine.Profile{engine.DefaultProfile()}, config.Profiles); diff != "" {
		t.Error(diff)
	}
	if want := (Election{true, "kube-system", "kube-scheduler", 15 * time.Second, 10 * time.Second, 2 * time.Second}); config.Election != want {
		t.Errorf("election is %+v", config.Election)
	}
	if config.Client.QPS != -1 || config.Client.Burst != 100 || config.InitialBackoff != time.Second || config.MaxBackoff != 10*time.Second {
		t.Errorf("got %+v", config)
	}
}

func TestLeaseIsBerthsUnlessItServesTheDefaultScheduler(t *testing.T) {
	for text, want := range map[string]string{
		"profiles: [{schedulerName: packer}]":                                     "berth",
		"profiles: [{schedulerName: packer}, {schedulerName: default-scheduler}]": "kube-scheduler",
		"leaderElection: {resourceName: mine}":                                    "mine",
	} {
		if got := mustParse(t, header+text).Election.Name; got != want {
			t.Errorf("%s: Lease %s, want %s", text, got, want)
		}
	}
	if got := Default(kube.BerthScheduler).Election.Name; got != "berth" {
		t.Errorf("with no file: Lease %s", got)
	}
}

func TestProfiles(t *testing.T) {
	for text, change := range map[string]func(*engine.Profile){
		"plugins: {}": func(*engine.Profile) {},
		"plugins: {score: {disabled: [{name: '*'}], enabled: [{name: ImageLocality, weight: 7}]}}": func(p *engine.Profile) {
			p.Weights = map[string]int64{engine.ImageLocality: 7}
		},
		"plugins: {multiPoint: {enabled: [{name: TaintToleration}]}}": func(p *engine.Profile) { p.Weights[engine.TaintToleration] = 1 },
		"plugins: {multiPoint: {enabled: [{name: NodeAffinity, weight: 4}]}, score: {enabled: [{name: NodeAffinity, weight: 9}]}}": func(p *engine.Profile) {
			p.Weights[engine.NodeAffinity] = 9
		},
		"plugins: {multiPoint: {disabled: [{name: InterPodAffinity}, {name: DefaultPreemption}, {name: Foreign}]}}": func(p *engine.Profile) {
			p.Filters, p.Preempt = slices.DeleteFunc(p.Filters, func(name string) bool { return name == engine.InterPodAffinity }), false
			delete(p.Weights, engine.InterPodAffinity)
		},
		"plugins: {filter: {enabled: [{name: NodeName}]}}": func(p *engine.Profile) { p.Filters[0], p.Filters[1] = p.Filters[1], p.Filters[0] },
		"pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated, resources: [{name: cpu}, {name: a.io/gpu, weight: 5}]}}}]": func(p *engine.Profile) {
			p.Strategy, p.FitResources = engine.MostAllocated, []engine.WeightedResource{{Name: "cpu", Weight: 1}, {Name: "a.io/gpu", Weight: 5}}
		},
		"pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: RequestedToCapacityRatio, requestedToCapacityRatio: {shape: [{utilization: 80, score: 10}]}}}}]": func(p *engine.Profile) {
			p.Strategy, p.Shape = engine.RequestedToCapacityRatio, []engine.ShapePoint{{Utilization: 80, Score: 10}}
		},
		"pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List}}]": func(p *engine.Profile) { p.DefaultSpread, p.SystemSpread = nil, false },
		"pluginConfig: [{name: InterPodAffinity, args: {hardPodAffinityWeight: 0}}, {name: NodeAffinity, args: {addedAffinity: {}}}]": func(p *engine.Profile) {
			p.HardPodAffinityWeight, p.AddedAffinity = 0, &corev1.NodeAffinity{}
		},
	} {
		want := engine.DefaultProfile()
		change(&want)
		if diff := cmp.Diff(want, mustParse(t, header+"profiles: [{"+text+"}]").Profiles[0]); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

func TestRefusalsNameTheSetting(t *testing.T) {
	for text, want := range map[string]string{
		"extenders: [{urlPrefix: 'http://gpu-share'}]":                                        `extender at "http://gpu-share"`,
		"profiles: [{plugins: {permit: {enabled: [{name: Coscheduling}]}}}]":                  `profiles[0].plugins.permit: Berth has no plugin "Coscheduling"`,
		"profiles: [{plugins: {score: {enabled: [{name: NodePorts}]}}}]":                      "NodePorts does not run at this point",
		"profiles: [{plugins: {preFilter: {disabled: [{name: NodePorts}]}}}]":                 "preFilter: NodePorts is off here but on at filter",
		"profiles: [{plugins: {multiPoint: {disabled: [{name: '*'}]}}}]":                      "cannot do without PrioritySort",
		"profiles: [{pluginConfig: [{name: Trimaran}]}]":                                      "(Trimaran): no such plugin",
		"profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {scoringstrategy: {}}}]}]": `unknown field "scoringstrategy"`,
		"profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {}}}]}]": "scoringStrategy.type",
		"profiles: [{schedulerName: a}, {}]":                                                  "profiles[1].schedulerName is missing",
		"profiles: [{schedulerName: a}, {schedulerName: a}]":                                  `also named "a"`,
		"profiles: [{schedulerName: a}]\nleaderElection: {resourceName: kube-scheduler}":      "would stop the cluster's own scheduler",
		"leaderElection: {leaseDuration: 5s}":                                                 "leaseDuration",
		"leaderElection: {leaderelect: false}":                                                `unknown field "leaderElection.leaderelect"`,
		"parallelism: 1\nparallelism: 2":                                                      "line 4",
		"---\nkind: ConfigMap":                                                                "holds 2 documents",
	} {
		if _, err := parse([]byte(header + text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	clean := header + "profiles:\n- schedulerName: packer\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"\ufeff" + clean, wide, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n# empty\n---\n" + clean + "---\n"} {
		if diff := cmp.Diff(mustParse(t, clean), mustParse(t, text)); diff != "" {
			t.Errorf("%q:\n%s", text, diff)
		}
	}
}
