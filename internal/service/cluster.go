package service

import (
	"cmp"
	"slices"
	"time"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/internal/pipeline"
)

const (
	blindSpotsEvery = 30 * time.Second
	maxBlindSpots   = 64
	// reviewedEachSecond spaces the reviews of a cluster with many open findings, since a review words them all anew.
	reviewedEachSecond = 500
)

// cluster is all that a worker knows of one cluster, apart from its share of the outbox.
type cluster struct {
	name     string
	clock    pipeline.Clock
	detector *detect.Detector
	// savedSums has a hash of each stored part of a detector. isReplaced says that they are an earlier detector's.
	savedSums  map[string]uint64
	isReplaced bool
	// heard is when, by the wall clock, its last event was read. A restart counts as that.
	heard   time.Time
	silence *finding.Finding
	// mixed is set while its events are known to be several clusters', and mixing is when signs of that were seen.
	mixed  *finding.Finding
	mixing ingest.Span
	// current says that its events are no longer old history, and restored that it was known at the last commit.
	current, restored bool
	pace              pace
	// retired is when it was given up. It is kept a while longer so that its last messages go out.
	retired   time.Time
	forgotten bool
	// placeholder says that it is expected, and has never sent anything.
	placeholder bool
	// mutes has the latest of each open finding that has had one.
	mutes map[string]mute
	// recordedFrom is where its time stood when this process first had its events.
	recordedFrom time.Time

	// findings caches detector.Open, which every resync needs, while fresh is set.
	findings                            []finding.Finding
	fresh                               bool
	evictions                           int64
	blindSpots                          map[string]bool
	reviewDue, statusDue, blindSpotsDue time.Time
}

// cluster returns the named cluster, which may push out the one that has been quiet longest.
func (w *worker) cluster(name string, now time.Time) *cluster {
	c, known := w.clusters.Get(name)
	if known {
		return c
	}
	c = &cluster{
		name: name, heard: now, savedSums: map[string]uint64{},
		mutes: map[string]mute{}, blindSpots: map[string]bool{}, blindSpotsDue: now.Add(blindSpotsEvery),
	}
	w.reset(c)
	if w.clusters.Add(name, c) {
		w.metrics.evictions.WithLabelValues("clusters").Inc()
		w.evictionLog.Error().Int("limit", w.MaxClusters).Str("newCluster", name).
			Msg("too many clusters: the one that has been quiet longest was dropped, with its findings. " +
				"Raise --max-clusters, or check what names the clusters")
	}
	return c
}

// reset wipes a cluster's history. The outbox's next review closes the findings that it had.
func (w *worker) reset(c *cluster) {
	c.clock = pipeline.Clock{}
	c.silence = nil
	c.mixed = nil
	w.setDetector(c, w.newDetector(c, w.Objects))
}

func (w *worker) newDetector(c *cluster, objects *detect.Objects) *detect.Detector {
	d := pipeline.NewDetector(c.name, w.settings.Rules, objects)
	if w.box.WantsChanges() {
		d.RecordChanges()
	}
	if w.history != nil {
		d.KeepJournal()
	}
	return d
}

func (w *worker) setDetector(c *cluster, d *detect.Detector) {
	c.detector = d
	c.isReplaced = true
	c.fresh = false
	c.evictions = d.Evictions()
	w.unsaved.clusters[c] = true
}

// loadDetector gives a cluster its stored history under the present rules, and passes on what they make of it.
func (w *worker) loadDetector(c *cluster, objects *detect.Objects, restore func(*detect.Detector) error) error {
	d := w.newDetector(c, objects)
	if err := restore(d); err != nil {
		return err
	}
	w.setDetector(c, d)
	w.consume(c, pipeline.Output{Updates: d.Updates()})
	return nil
}

func (w *worker) forget(name string, c *cluster) {
	c.forgotten = true
	w.box.Drop(name)
	w.tellHistory(c, nil, time.Now())
	w.unsaved.remove(c)
	if w.awaited == c {
		w.awaited = nil
	}
}

// advance gives the detector the clock's next step.
func (w *worker) advance(c *cluster, now time.Time) {
	if c.clock.IsMisled(now) {
		w.Log.Error().Str("cluster", c.name).Time("clock", c.clock.Latest).
			Msg("wrong timestamps moved the cluster's clock far into the future; restarting detection for it")
		w.reset(c)
		return
	}
	if c.clock.Strays > 0 {
		w.metrics.strays.Add(float64(c.clock.Strays))
		w.badInputLog.Warn().Str("cluster", c.name).
			Msg("an event's timestamp is far ahead of the others, so the timestamp is ignored")
		c.clock.Strays = 0
	}
	step := c.clock.Step(now)
	if len(step.Believed)+len(step.Doubted) == 0 && !step.Now.After(c.detector.Clock()) && step.Late.IsZero() {
		return
	}
	w.notePace(c, now)
	c.recordedFrom = cmp.Or(c.recordedFrom, c.detector.Clock(), step.First)
	output := pipeline.Detect(c.detector, step)
	c.fresh = false
	w.unsaved.clusters[c] = true
	w.judgeMixing(c)
	w.consume(c, output)
}

// consume is the pipeline's last stage: all that a cluster has to tell goes through here, to each consumer.
// They only gather it, under the worker's lock, and act once the next commit has made it durable.
func (w *worker) consume(c *cluster, output pipeline.Output) {
	for i := range output.Updates {
		u := &output.Updates[i]
		w.reviewMute(c, u)
		w.metrics.updates.WithLabelValues(string(u.Finding.Kind), string(u.Transition)).Inc()
	}
	if w.history != nil {
		w.history.Add(c.name, output.Updates, output.Journal)
	}
	news := len(output.Updates) + len(output.Changes)
	if news == 0 {
		return
	}
	w.box.Add(c.name, output.Updates, output.Changes)
	w.unsaved.clusters[c] = true
	w.unsaved.news += news
	w.commitSoon()
}

func (c *cluster) open() []finding.Finding {
	if !c.fresh {
		c.findings = slices.Clip(c.detector.Open())
		c.fresh = true
	}
	open := c.findings
	for _, own := range []*finding.Finding{c.silence, c.mixed} {
		if own != nil {
			open = append(open, *own)
		}
	}
	if len(c.mutes) > 0 {
		open = slices.Clone(open)
		for i := range open {
			open[i].Decision = c.muteOf(&open[i])
		}
	}
	return open
}

// review is a cluster's part of a resync.
func (w *worker) review(c *cluster, now time.Time) {
	w.advance(c, now)
	if now.Before(c.reviewDue) {
		return
	}
	w.applyDecisions(c)
	open := c.open()
	w.box.Review(c.name, open)
	if now.After(c.statusDue) {
		w.tellHistory(c, open, now)
	}
	c.reviewDue = now.Add(time.Duration(len(open)/reviewedEachSecond) * time.Second)
	if evictions := c.detector.Evictions(); evictions > c.evictions {
		w.metrics.evictions.WithLabelValues("history").Add(float64(evictions - c.evictions))
		c.evictions = evictions
	}
	if !now.After(c.blindSpotsDue) {
		return
	}
	c.blindSpotsDue = now.Add(blindSpotsEvery)
	for _, spot := range c.detector.BlindSpotsByTopic() {
		// Each is logged once, however its counts grow.
		if !c.blindSpots[spot.Topic] && len(c.blindSpots) < maxBlindSpots {
			c.blindSpots[spot.Topic] = true
			w.logBlindSpot(c.name, spot.Text)
		}
	}
}

func (s *Service) logBlindSpot(cluster, text string) {
	s.Log.Warn().Str("cluster", cluster).Str("detail", text).Msg("blind spot")
}
