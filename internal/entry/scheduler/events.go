package scheduler

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/simulation/controllers"
)

const (
	// While bindings are under way, only a few of the writers work, so that the API server's time goes to those first.
	eventWriters, eventWritersInBurst = 32, 4
	eventBacklog                      = 16384
	eventTries                        = 5
	// The API server's limits.
	maxEventMessage, maxEventInstance, maxEventName = 1024, 128, 253
)

type event struct {
	// related is the pod that preempts.
	pod, related                  *corev1.Pod
	kind, reason, action, message string
	annotations                   map[string]string
	at                            time.Time
}

// recorder writes events under a rate limit of their own. Unlike client-go's, it keeps
// nothing of an event once that is written, and starts no goroutine for each.
type recorder struct {
	session *leaderSession
	backlog chan *event
	limiter *rate.Limiter
	writers sync.WaitGroup
	inBurst atomic.Bool
	last    time.Time
}

func (t *leaderSession) startRecorder() *recorder {
	r := &recorder{session: t, backlog: make(chan *event, eventBacklog), limiter: newLimiter(t.Config.Client)}
	r.writers.Add(eventWriters)
	for i := range eventWriters {
		t.workers.Go(func() {
			defer r.writers.Done()
			for {
				select {
				case e, open := <-r.backlog:
					if !open {
						return
					}
					if r.write(t.ctx, e); i >= eventWritersInBurst {
						r.awaitLull(t.ctx)
					}
				case <-t.ctx.Done():
					return
				}
			}
		})
	}
	return r
}

func (r *recorder) awaitLull(ctx context.Context) {
	for r.inBurst.Load() && ctx.Err() == nil {
		sleep(ctx, 100*time.Millisecond)
	}
}

// record belongs to the loop, and never blocks it.
func (r *recorder) record(e event) {
	if e.at = time.Now().Round(0); !e.at.After(r.last) { // the time is part of the name
		e.at = r.last.Add(time.Nanosecond)
	}
	r.last = e.at
	select {
	case r.backlog <- &e:
	default:
		r.session.metrics.events.WithLabelValues("dropped").Inc()
	}
}

// flush writes what is left, for as long as ctx lasts. Nothing may be recorded afterwards.
func (r *recorder) flush(ctx context.Context) {
	close(r.backlog)
	r.inBurst.Store(false)
	defer context.AfterFunc(ctx, func() { r.session.fail(nil) })()
	r.writers.Wait()
}

func (r *recorder) write(ctx context.Context, e *event) {
	object := e.object(r.session.host)
	var err error
	for range eventTries {
		if err = r.limiter.Wait(ctx); err != nil {
			return
		}
		if err = r.session.api.createEvent(ctx, object); serverBackoff(err) == 0 {
			break
		}
		sleep(ctx, serverBackoff(err))
	}
	if err == nil || apierrors.IsAlreadyExists(err) {
		r.session.metrics.events.WithLabelValues("written").Inc()
		return
	}
	r.session.metrics.events.WithLabelValues("failed").Inc()
	if !apierrors.IsNotFound(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		r.session.Log.Warn("Could not write an event", "pod", kube.KeyOf(e.pod), "reason", e.reason, "error", err)
	}
}

func (e *event) object(host string) *corev1.Event {
	suffix := "." + strconv.FormatInt(e.at.UnixNano(), 16)
	object := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: e.pod.Namespace, Name: strings.TrimRight(cut(e.pod.Name, maxEventName-len(suffix)), ".-") + suffix},
		InvolvedObject: *referenceTo(e.pod), Type: e.kind, Reason: e.reason, Message: e.message,
	}
	object.Annotations = e.annotations
	if len(e.message) > maxEventMessage {
		object.Message = cut(e.message, maxEventMessage-len(" ...")) + " ..."
	}
	if e.reason == controllers.TaintEvictionReason { // Kubernetes' controller still writes the older form
		object.Source.Component, object.ReportingController = controllers.TaintEvictionSource, controllers.TaintEvictionSource
		object.FirstTimestamp, object.LastTimestamp, object.Count = metav1.NewTime(e.at), metav1.NewTime(e.at), 1
		return object
	}
	object.ReportingController = e.pod.Spec.SchedulerName
	if e.related != nil {
		object.Related, object.ReportingController = referenceTo(e.related), e.related.Spec.SchedulerName
	}
	object.ReportingInstance = cut(object.ReportingController+"-"+host, maxEventInstance)
	object.EventTime, object.Action = metav1.NewMicroTime(e.at), e.action
	return object
}

func referenceTo(pod *corev1.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}
}

func cut(text string, bytes int) string { return strings.ToValidUTF8(text[:min(len(text), bytes)], "") }
