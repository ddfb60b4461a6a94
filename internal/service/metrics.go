package service

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/pipeline"
	"github.com/tussle/tussle/sinks/outbox"
)

// metrics has no label that a log can choose: only kinds, severities, sinks and sources.
type metrics struct {
	registry                *prometheus.Registry
	otherRecords, strays    prometheus.Counter
	updates, evictions      *prometheus.CounterVec
	delivered, failed, lost *prometheus.CounterVec
	commits                 prometheus.Histogram
	splitClusters           prometheus.Gauge
}

func newMetrics(s *Service) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), prometheus.CollectorFunc(s.collectGauges))
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	counterOf := func(name, help string, count *atomic.Int64) {
		auto.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(count.Load()) })
	}
	counterOf("tussle_records_total", "Audit events read, skipped ones too.", &s.events)
	counterOf("tussle_unreadable_records_total", "Records that were cut, oversized or not audit events.", &s.unreadable)
	if s.History != nil {
		stats := &s.History.Stats
		gaugeOf := func(name, help string, value *atomic.Int64) {
			auto.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value.Load()) })
		}
		gaugeOf("tussle_history_queue_bytes", "What waits to be stored in the history, compressed.", &stats.Queued)
		gaugeOf("tussle_history_size_bytes", "The size of the history's database.", &stats.Size)
		counterOf("tussle_history_failures_total", "Attempts to store the history that failed.", &stats.Failures)
		counterOf("tussle_history_lost_total", "Writes and failed calls left out of the history.", &stats.Lost)
	}
	m := &metrics{
		registry:     registry,
		otherRecords: counter("tussle_other_records_total", "Records of other logs that share the stream.").WithLabelValues(),
		strays: counter("tussle_stray_timestamps_total",
			"Timestamps ignored for being far in the future.").WithLabelValues(),
		updates:   counter("tussle_findings_total", "Findings that fired, escalated or resolved.", "kind", "transition"),
		evictions: counter("tussle_evictions_total", "Entries dropped from a full table.", "table"),
		delivered: counter("tussle_deliveries_total", "Messages delivered.", "sink"),
		failed:    counter("tussle_failed_deliveries_total", "Attempts to deliver that failed.", "sink"),
		lost: counter("tussle_lost_messages_total",
			"Messages that a sink rejected for good, or that its full queue dropped.", "sink", "reason"),
		commits: auto.NewHistogram(prometheus.HistogramOpts{
			Name: "tussle_commit_duration_seconds", Help: "Time taken to make the state durable.",
		}),
		splitClusters: auto.NewGauge(prometheus.GaugeOpts{
			Name: "tussle_split_clusters", Help: "Clusters whose events arrive on several partitions, in group mode.",
		}),
	}
	// A series that starts at zero lets increase() see its first step.
	m.evictions.WithLabelValues("clusters")
	m.evictions.WithLabelValues("history")
	for _, kind := range finding.Kinds() {
		m.updates.WithLabelValues(string(kind), string(finding.Fired))
	}
	return m
}

// countDeliveries adds what the outbox has done since the last call.
func (w *worker) countDeliveries() {
	m, earlier := w.metrics, w.counted
	w.counted = map[string]outbox.Stats{}
	for _, now := range w.box.Stats() {
		before := earlier[now.Sink]
		m.delivered.WithLabelValues(now.Sink).Add(float64(now.Delivered - before.Delivered))
		m.failed.WithLabelValues(now.Sink).Add(float64(now.Failed - before.Failed))
		m.lost.WithLabelValues(now.Sink, "rejected").Add(float64(now.Rejected - before.Rejected))
		m.lost.WithLabelValues(now.Sink, "dropped").Add(float64(now.Dropped - before.Dropped))
		w.counted[now.Sink] = now
	}
}

// collectGauges reads the workers at each scrape, so a partition that has moved leaves no series behind.
func (s *Service) collectGauges(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value int64, labels prometheus.Labels) {
		desc := prometheus.NewDesc(name, help, nil, labels)
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value))
	}
	var ready, clusters int64
	lags, depths, open := map[string]int64{}, map[string]int64{}, map[[2]string]int64{}
	s.eachWorker(func(w *worker) {
		w.countDeliveries()
		for sink, stats := range w.counted {
			depths[sink] += int64(stats.Depth)
		}
		for name, source := range w.merge.sources {
			lags[pipeline.Storable(name)] = source.lag
		}
		clusters += int64(w.clusters.Len())
	})
	delete(lags, "")
	for _, f := range s.open() {
		open[[2]string{string(f.Kind), f.Severity.String()}]++
	}
	if s.health.problem() == nil {
		ready = 1
	}
	gauge("tussle_ready", "1 while every source is being read.", ready, nil)
	gauge("tussle_clusters", "Clusters being tracked.", clusters, nil)
	for name, lag := range lags {
		gauge("tussle_lag", "What waits to be read: messages in a partition, bytes in a file, seconds in a cloud.",
			lag, prometheus.Labels{"source": name})
	}
	for sink, depth := range depths {
		gauge("tussle_outbox_depth", "Messages waiting to be delivered.", depth, prometheus.Labels{"sink": sink})
	}
	for _, kind := range finding.Kinds() {
		for severity := finding.Info; severity <= finding.Critical; severity++ {
			gauge("tussle_findings_open", "Findings that are firing.", open[[2]string{string(kind), severity.String()}],
				prometheus.Labels{"kind": string(kind), "severity": severity.String()})
		}
	}
}
