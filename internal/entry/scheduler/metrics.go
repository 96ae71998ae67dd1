package scheduler

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// The results of an attempt.
const (
	scheduled     = "scheduled"
	unschedulable = "unschedulable"
	failed        = "error"
)

// metrics have kube-scheduler's names, labels and buckets where they mean the same.
type metrics struct {
	registry                   *prometheus.Registry
	attempts, events, shadowed *prometheus.CounterVec
	pending, cached, leading   *prometheus.GaugeVec
	attemptTime, podTime       *prometheus.HistogramVec
	algorithm, tries, victims  prometheus.Histogram
	preemptions, evictions     prometheus.Counter
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return add.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	doubling := func(name, help string, first float64, buckets int) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(first, 2, buckets)}
	}
	return &metrics{
		registry: registry,
		attempts: counter("scheduler_schedule_attempts_total", "Attempts to schedule a pod, by result.", "profile", "result"),
		pending:  gauge("scheduler_pending_pods", "Pods that wait to be tried, by queue.", "queue"),
		cached:   gauge("scheduler_cache_size", "Objects that the scheduler knows of.", "type"),
		leading:  gauge("leader_election_master_status", "1 while this replica holds the Lease.", "name"),
		attemptTime: add.NewHistogramVec(doubling("scheduler_scheduling_attempt_duration_seconds",
			"Time of one attempt, binding included.", 0.001, 15), []string{"profile", "result"}),
		podTime: add.NewHistogramVec(doubling("scheduler_pod_scheduling_sli_duration_seconds",
			"Time from when a pod could first be tried until it was bound.", 0.01, 20), []string{"attempts"}),
		algorithm:   add.NewHistogram(doubling("scheduler_scheduling_algorithm_duration_seconds", "Time to choose a node.", 0.001, 15)),
		tries:       add.NewHistogram(doubling("scheduler_pod_scheduling_attempts", "Attempts that it took to bind a pod.", 1, 5)),
		victims:     add.NewHistogram(doubling("scheduler_preemption_victims", "Victims of one preemption.", 1, 7)),
		preemptions: counter("scheduler_preemption_attempts_total", "Searches for pods to preempt.").WithLabelValues(),
		evictions:   counter("taint_eviction_controller_pod_deletions_total", "Pods deleted for a NoExecute taint.").WithLabelValues(),
		events:      counter("berth_events_total", "Events, by whether they were written, failed, or were dropped from a full backlog.", "result"),
		shadowed:    counter("berth_shadow_bindings_total", "Other schedulers' bindings, by what Berth makes of them.", "verdict"),
	}
}

func (m *metrics) attempted(w *queuedPod, result string) {
	m.attempts.WithLabelValues(w.pod.Spec.SchedulerName, result).Inc()
	m.attemptTime.WithLabelValues(w.pod.Spec.SchedulerName, result).Observe(time.Since(w.tried).Seconds())
}

func (m *metrics) bound(w *queuedPod) {
	m.attempted(w, scheduled)
	m.tries.Observe(float64(w.attempts))
	attempts := "15+"
	if w.attempts < 15 {
		attempts = strconv.Itoa(w.attempts)
	}
	m.podTime.WithLabelValues(attempts).Observe(time.Since(w.firstQueued).Seconds())
}
