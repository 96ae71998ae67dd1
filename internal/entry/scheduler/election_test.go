package scheduler

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/engine/schedconfig"
)

// slowLock grants every renewal, after three seconds.
type slowLock struct{ resourcelock.Interface }

func (slowLock) Update(context.Context, resourcelock.LeaderElectionRecord) error {
	time.Sleep(3 * time.Second)
	return nil
}

func TestLeaseCountsFromTheRequestAndNeverComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tenure, end := context.WithCancelCause(t.Context())
		l := &lease{Interface: slowLock{}, end: end, replica: &Replica{Options: Options{Config: schedconfig.Default(kube.BerthScheduler)}}}
		if err := l.Update(t.Context(), resourcelock.LeaderElectionRecord{}); err != nil {
			t.Fatal(err)
		}
		if time.Sleep(6 * time.Second); !l.held() {
			t.Error("not held 9s after the request")
		}
		if time.Sleep(2 * time.Second); l.held() || !errors.Is(context.Cause(tenure), errLeaseLapsed) {
			t.Error("still held 11s after the request")
		}
		if err := l.Update(t.Context(), resourcelock.LeaderElectionRecord{}); err == nil || l.held() {
			t.Error("a late renewal went on with the old term")
		}
		request := httptest.NewRequest(http.MethodPost, "/", nil)
		if _, err := (fence{http.NewFileTransport(nil), l.held}).RoundTrip(request); !errors.Is(err, errLeaseLapsed) { //nolint:bodyclose // there is none
			t.Errorf("a write got past the fence: %v", err)
		}
	})
}
