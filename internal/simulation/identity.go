package simulation

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/store"
)

// stamp gives a new object what an API server does: a UID, a creation time and its first generation.
func (c *Cluster) stamp(obj store.Object) {
	key := store.KeyOf(obj)
	sum := sha256.Sum256([]byte(string(key.Kind) + "/" + key.String() + "@" + strconv.FormatInt(c.Revision(), 10)))
	obj.SetUID(types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])))
	obj.SetCreationTimestamp(metav1.NewTime(c.now))
	obj.SetGeneration(1)
}
