package source

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// lenient accepts what an API server does.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

var scalars = sync.OnceValue(func() *json.Unmarshalers {
	return json.JoinUnmarshalers(json.UnmarshalFunc(decodeQuantity), json.UnmarshalFunc(decodeTime), json.UnmarshalFunc(dropManagedFields))
})

var plainOptions = sync.OnceValue(func() json.Options { return json.JoinOptions(lenient, json.WithUnmarshalers(scalars())) })

// sharingOptions decode each distinct text of a part once, and let objects share the result. Replicas are mostly
// alike, so this saves most of the time and memory. The options belong to one goroutine.
//
// Only parts whose defaults do not depend on the rest of the object may be shared, or that are copied to be defaulted.
func sharingOptions() json.Options {
	plain := plainOptions()
	// On a real cluster each pod's containers mount a volume of their own name, so their parts are shared too.
	parts := json.JoinUnmarshalers(
		scalars(), shared[[]corev1.EnvVar](plain), shared[corev1.ResourceList](plain), shared[*corev1.Probe](plain),
		shared[[]string](plain), shared[*corev1.SecurityContext](plain))
	ofContainers := json.JoinOptions(lenient, json.WithUnmarshalers(parts))
	return json.JoinOptions(lenient, json.WithUnmarshalers(json.JoinUnmarshalers(
		parts, shared[[]corev1.Container](ofContainers),
		shared[map[string]string](plain), shared[[]metav1.OwnerReference](plain), shared[*corev1.Affinity](plain),
		shared[[]corev1.Toleration](plain), shared[[]corev1.TopologySpreadConstraint](plain),
		shared[*corev1.ProjectedVolumeSource](plain), shared[[]corev1.PodCondition](plain),
	)))
}

func shared[T any](options json.Options) *json.Unmarshalers {
	const maxBytes = 2 << 20 // of remembered text; replicas stand close together in a dump
	seen, size := map[string]T{}, 0
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, out *T) error {
		text, err := dec.ReadValue()
		if err != nil {
			return err
		}
		if value, ok := seen[string(text)]; ok {
			*out = value
			return nil
		}
		*out = *new(T)
		if err := json.Unmarshal(text, out, options); err != nil {
			return err
		}
		if size += len(text); size > maxBytes {
			clear(seen)
			size = len(text)
		}
		seen[string(text)] = *out
		return nil
	})
}

// decodeQuantity refuses absurd numbers, on which the library would compute for minutes.
func decodeQuantity(text []byte, out *resource.Quantity) error {
	exponent := bytes.IndexAny(text, "eE")
	if len(text) > 64 || exponent >= 0 && len(bytes.Trim(text[exponent+1:], `+- "`)) > 2 {
		return errors.New("not a quantity")
	}
	return out.UnmarshalJSON(text)
}

// dropManagedFields saves much of a real object's memory: placement has no use for them.
func dropManagedFields([]byte, *[]metav1.ManagedFieldsEntry) error { return nil }

func decodeTime(text []byte, out *metav1.Time) (err error) {
	if string(text) == "null" {
		*out = metav1.Time{}
		return nil
	}
	out.Time, err = time.Parse(time.RFC3339, string(bytes.Trim(text, `"`)))
	return err
}
