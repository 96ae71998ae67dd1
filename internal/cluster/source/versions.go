package source

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	drav1beta1 "k8s.io/dynamic-resource-allocation/api/v1beta1"

	"github.com/berth/berth/internal/base/kube"
)

const eventsGroup = "events.k8s.io"

// kindFor finds the Go type for any version of a kind. It is empty for a kind that stays unstructured.
func kindFor(meta metav1.TypeMeta) (kube.Kind, error) {
	version, err := schema.ParseGroupVersion(meta.APIVersion)
	kind := kube.KindNamed(meta.Kind)
	switch {
	case meta.Kind == "":
		return "", notAnObject("it has no kind")
	case meta.Kind == "Kustomization" && (meta.APIVersion == "" || version.Group == "kustomize.config.k8s.io"):
		return "", notAnObject("it is a kustomization: pipe in the output of kubectl kustomize, and give - as the file")
	case meta == metav1.TypeMeta{APIVersion: "v1", Kind: "Config"}:
		return "", notAnObject("it is a kubeconfig: give that with --kubeconfig")
	case meta == metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}:
		return "", errors.New("this is an error from the API server, in place of the objects that were asked for")
	case kind == "" && (err != nil || meta.APIVersion == ""):
		return "", notAnObject("it has no valid apiVersion")
	case kind == "":
		return "", nil
	}
	sameGroup := version.Group == kind.GroupKind().Group || version.Group == "extensions" && kind.GroupKind().Group == appsv1.GroupName ||
		version.Group == eventsGroup && kind == kube.Event
	if sameGroup && meta.Kind == kind.Name() && strings.HasPrefix(version.Version, "v") {
		return kind, nil
	}
	if !sameGroup && strings.Contains(version.Group, ".") { // a namesake, such as Knative's Service
		return "", nil
	}
	return "", fmt.Errorf("there is no kind %q in apiVersion %q: write kind: %s and apiVersion: %s",
		meta.Kind, meta.APIVersion, kind.Name(), kind.GroupVersionKind().GroupVersion())
}

// target is what to decode into so as to fill obj. Old versions differ only in their defaults, but for Events and devices.
func target(obj kube.Object, meta metav1.TypeMeta) any {
	if e, ok := obj.(*corev1.Event); ok && strings.HasPrefix(meta.APIVersion, eventsGroup) {
		return &struct {
			*corev1.Event
			Regarding  *corev1.ObjectReference `json:"regarding"`
			Note       *string                 `json:"note"`
			Controller *string                 `json:"reportingController"`
			First      *metav1.Time            `json:"deprecatedFirstTimestamp"`
			Last       *metav1.Time            `json:"deprecatedLastTimestamp"`
			Count      *int32                  `json:"deprecatedCount"`
		}{e, &e.InvolvedObject, &e.Message, &e.ReportingController, &e.FirstTimestamp, &e.LastTimestamp, &e.Count}
	}
	if meta.APIVersion == resourcev1beta1.SchemeGroupVersion.String() {
		if earlier, err := scheme.Scheme.New(resourcev1beta1.SchemeGroupVersion.WithKind(meta.Kind)); err == nil {
			return earlier
		}
	}
	return obj
}

// EarlierDeviceVersions returns the versions before v1 in which a kind of devices is read, the newest first.
func EarlierDeviceVersions(kind kube.Kind) []string {
	if kind == kube.DeviceTaintRule {
		return []string{"v1beta2", "v1alpha3"}
	}
	return []string{"v1beta2", "v1beta1"}
}

var deviceConversions = sync.OnceValue(func() *runtime.Scheme {
	conversions := runtime.NewScheme()
	utilruntime.Must(drav1beta1.AddToScheme(conversions))
	return conversions
})

// convert fills obj from what [target] gave for it, if that has another shape.
func convert(decoded any, obj kube.Object) error {
	if earlier, is := decoded.(kube.Object); is && reflect.TypeOf(earlier) != reflect.TypeOf(obj) && kube.KindOf(obj) != kube.Event {
		return deviceConversions().Convert(earlier, obj, nil)
	}
	return nil
}

// upgrade makes an object of an old version mean the same in the present one.
func upgrade(obj kube.Object, kind kube.Kind, meta metav1.TypeMeta) {
	if obj.GetObjectKind().GroupVersionKind() != kind.GroupVersionKind() {
		obj.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
	}
	if !strings.HasSuffix(meta.APIVersion, "/v1beta1") {
		return
	}
	impliedSelector := func(selector **metav1.LabelSelector, template *corev1.PodTemplateSpec) {
		if *selector == nil {
			*selector = &metav1.LabelSelector{MatchLabels: maps.Clone(template.Labels)}
		}
	}
	switch o := obj.(type) {
	case *appsv1.Deployment:
		impliedSelector(&o.Spec.Selector, &o.Spec.Template)
	case *appsv1.ReplicaSet:
		impliedSelector(&o.Spec.Selector, &o.Spec.Template)
	case *appsv1.StatefulSet:
		impliedSelector(&o.Spec.Selector, &o.Spec.Template)
	case *appsv1.DaemonSet:
		impliedSelector(&o.Spec.Selector, &o.Spec.Template)
	case *policyv1.PodDisruptionBudget:
		if o.Spec.Selector != nil && o.Spec.Selector.Size() == 0 { // selected no pod then, and every pod now
			o.Spec.Selector = nil
		}
	}
}
