package simulation

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"reflect"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Create admits and stores a new object, which it changes and then owns.
func (c *Cluster) Create(obj kube.Object) error {
	if err := c.Admit(obj); err != nil {
		return err
	}
	return c.Add(obj)
}

// Recreate implements [controllers.API].
func (c *Cluster) Recreate(pod *corev1.Pod) error { return c.Add(pod) }

// Admit is the first half of [Cluster.Create]. It changes the object as an API server would, and stores nothing.
func (c *Cluster) Admit(obj kube.Object) error {
	c.identify(obj)
	c.dateDeviceTaints(obj)
	return c.Admission.Admit(obj)
}

// Add is the second half of [Cluster.Create], for an object that has been admitted. It checks its name and its quota.
func (c *Cluster) Add(obj kube.Object) error {
	if obj.GetUID() == "" || obj.GetName() == "" {
		c.identify(obj)
	}
	key := kube.KeyOf(obj)
	if c.Get(key) != nil {
		resource, _ := meta.UnsafeGuessKindToResource(key.Kind.GroupKind().WithVersion(""))
		return apierrors.NewAlreadyExists(resource.GroupResource(), key.Name)
	}
	if err := cmp.Or(c.Admission.CheckNamespace(obj), c.Admission.CheckQuota(obj)); err != nil {
		return err
	}
	controllers.ChargeQuotas(c, obj)
	c.Put(obj)
	return nil
}

// AdmitChange is [Cluster.Admit] for a new version of a stored object.
func (c *Cluster) AdmitChange(old, next kube.Object) error {
	c.dateDeviceTaints(next)
	return c.Admission.AdmitChange(old, next)
}

// dateDeviceTaints says when a taint was added, unless its writer has.
func (c *Cluster) dateDeviceTaints(obj kube.Object) {
	date := func(taint *resourcev1.DeviceTaint) {
		taint.TimeAdded = cmp.Or(taint.TimeAdded, &metav1.Time{Time: c.now})
	}
	switch o := obj.(type) {
	case *resourcev1.DeviceTaintRule:
		date(&o.Spec.Taint)
	case *resourcev1.ResourceSlice:
		for _, device := range o.Spec.Devices {
			for i := range device.Taints {
				date(&device.Taints[i])
			}
		}
	}
}

// Update stores a user's change to an object, which it then owns. A new spec moves the generation, which is
// what controllers go by. Whether the change is allowed is the caller's to check.
func (c *Cluster) Update(obj kube.Object) {
	if old := c.Get(kube.KeyOf(obj)); old != nil {
		admission.Default(obj)
		obj.SetGeneration(old.GetGeneration())
		if !equality.Semantic.DeepEqual(specOf(old), specOf(obj)) {
			obj.SetGeneration(old.GetGeneration() + 1)
		}
	}
	c.Put(obj)
}

func specOf(obj kube.Object) any {
	if custom, is := obj.(*unstructured.Unstructured); is {
		return custom.Object["spec"]
	}
	if spec := reflect.ValueOf(obj).Elem().FieldByName("Spec"); spec.IsValid() {
		return spec.Interface()
	}
	return nil
}

// identify gives a new object a name if it has none, a UID, a creation time and its first generation.
func (c *Cluster) identify(obj kube.Object) {
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		c.generateName(obj)
	}
	key := kube.KeyOf(obj)
	sum := sha256.Sum256([]byte(string(key.Kind) + "/" + key.String() + "@" + strconv.FormatInt(c.Revision(), 10)))
	digits := hex.EncodeToString(sum[:16])
	obj.SetUID(types.UID(digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:]))
	obj.SetCreationTimestamp(metav1.NewTime(c.now))
	obj.SetGeneration(1)
}

// generateName counts by owner, so that a workload's pods get the same names whatever else goes on.
func (c *Cluster) generateName(obj kube.Object) {
	const longestPrefix, suffixLength = 58, 5
	prefix := obj.GetGenerateName()
	prefix = prefix[:min(len(prefix), longestPrefix)]
	owner, _ := kube.ControllerOf(obj)
	for obj.GetName() == "" || c.Get(kube.KeyOf(obj)) != nil {
		n := c.issued.Get(owner) + 1
		c.issued.Set(owner, n)
		sum := sha256.Sum256([]byte(obj.GetNamespace() + "/" + prefix + strconv.Itoa(n)))
		for i := range suffixLength {
			sum[i] &= 0x7f // one rune each
		}
		obj.SetName(prefix + rand.SafeEncodeString(string(sum[:suffixLength])))
	}
}
