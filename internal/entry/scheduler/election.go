package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errLeaseLapsed = errors.New("the Lease was not renewed in time")

// campaign waits for the Lease and serves one session.
func (r *Replica) campaign(ctx context.Context) error {
	settings := r.Config.Election
	leases, err := coordination.NewForConfigAndClient(r.API, r.http)
	if err != nil {
		return err
	}
	// The Lease outlives ctx, so that it is still held while the last writes finish.
	tenure, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	// Under a new name, a replica that lost the Lease waits like any other for its own last writes to drain.
	identity := r.host + "_" + string(uuid.NewUUID())
	lock := &lease{replica: r, end: end, Interface: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: settings.Namespace, Name: settings.Name},
		Client:    leases, LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}
	elected, retired := make(chan struct{}), make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: settings.LeaseDuration, RenewDeadline: settings.RenewDeadline, RetryPeriod: settings.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: func() { end(errLeaseLapsed); close(retired) },
		},
	})
	if err != nil {
		return err
	}
	leading := r.metrics.leading.WithLabelValues(settings.Name)
	go elector.Run(tenure)

	select {
	case <-elected:
		leading.Set(1)
		err = r.serve(ctx, tenure, lock.held)
		leading.Set(0)
	case <-ctx.Done():
	case <-tenure.Done():
	}
	held, cause := lock.held(), context.Cause(tenure)
	end(nil)
	<-retired
	switch {
	case errors.Is(cause, errLeaseLapsed):
		r.Log.Warn("Standing by again", "reason", cause)
	case cause != nil:
		return cause
	case errors.Is(err, errWritesInDoubt):
		r.Log.Warn("Leaving the Lease to expire", "reason", err)
		return nil
	case held:
		lock.release(context.WithoutCancel(ctx))
	}
	return err
}

// lease knows until when it is safely held. The elector alone does not: after a pause, it
// takes a whole renew deadline to notice that another replica has long been leading.
type lease struct {
	resourcelock.Interface
	replica *Replica
	end     context.CancelCauseFunc

	until    atomic.Pointer[time.Time]
	watchdog *time.Timer
	answered bool
}

func (l *lease) held() bool {
	until := l.until.Load()
	// The monotonic clock may stand still while a machine is suspended, so the wall clock is asked too.
	return until != nil && time.Now().Before(*until) && time.Now().Before(until.Round(0))
}

func (l *lease) Get(ctx context.Context) (record *resourcelock.LeaderElectionRecord, raw []byte, err error) {
	err = l.request(ctx, func(ctx context.Context) error {
		record, raw, err = l.Interface.Get(ctx)
		return err
	})
	return record, raw, err
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(ctx, func(ctx context.Context) error { return l.Interface.Create(ctx, record) })
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(ctx, func(ctx context.Context) error { return l.Interface.Update(ctx, record) })
}

func (l *lease) renew(ctx context.Context, write func(context.Context) error) error {
	until := time.Now().Add(l.replica.Config.Election.RenewDeadline)
	if err := l.request(ctx, write); err != nil {
		return err
	}
	if l.watchdog != nil {
		if l.watchdog.Stop(); !l.held() { // another replica may have led in between
			l.end(errLeaseLapsed)
			return errLeaseLapsed
		}
	}
	l.until.Store(&until)
	l.watchdog = time.AfterFunc(time.Until(until), func() { l.end(errLeaseLapsed) })
	return nil
}

func (l *lease) request(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, l.replica.Config.Election.RenewDeadline/2) // leaves time for a second try
	defer cancel()
	err := do(ctx)
	answered := err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	l.replica.seesLease.Store(answered)
	l.answered = l.answered || err == nil
	if denied(err) && !l.answered && !l.replica.established.Load() {
		l.end(fmt.Errorf("cannot use the Lease %s: %w", l.Describe(), err))
	}
	return err
}

// release spares the next leader the wait.
func (l *lease) release(ctx context.Context) {
	err := l.request(ctx, func(ctx context.Context) error {
		record, _, err := l.Interface.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return err
		}
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		return l.Interface.Update(ctx, *record)
	})
	if err != nil {
		l.replica.Log.Warn("Leaving the Lease to expire", "reason", err)
	}
}
