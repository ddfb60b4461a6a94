package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/ingest/kafka/broker"
	"github.com/tussle/tussle/internal/historydb"
	"github.com/tussle/tussle/internal/pipeline"
	"github.com/tussle/tussle/sinks/present"
)

const (
	// The history hears how a cluster stands each statusEvery while counts grow there, and otherwise each calmStatusEvery.
	statusEvery, calmStatusEvery = 3 * time.Second, 15 * time.Second
	// statusEachFinding spaces that further, so that thousands of open findings take a small share of the time.
	statusEachFinding = 20 * time.Millisecond
)

// tellHistory says how a cluster stands.
func (w *worker) tellHistory(c *cluster, open []finding.Finding, now time.Time) {
	if w.history == nil || w.seesOnlyOutages {
		return
	}
	wait := calmStatusEvery
	if slices.ContainsFunc(open, func(f finding.Finding) bool { return !present.IsState(&f) }) {
		wait = statusEvery
	}
	status := historydb.Status{Open: open, Noted: time.Now(), Cluster: historydb.Cluster{
		Name: c.name, First: c.recordedFrom, Last: c.detector.Clock(),
		Seen: historydb.Seen{
			BlindSpots: c.detector.BlindSpots(), Blips: c.detector.Blips(), Resources: w.settings.Rules.Resources,
		},
	}}
	// A restart counts as hearing from a cluster, but only for the alert on its silence.
	if c.heard.After(w.started) && !c.placeholder {
		status.Heard = c.heard
	}
	w.history.Tell(status)
	c.statusDue = now.Add(wait + time.Duration(len(open))*statusEachFinding)
}

// drainHistory stores what is left. It has DrainTimeout once someone has asked the process to stop.
func (w *worker) drainHistory(ctx context.Context) error {
	draining, cancel := broker.WithGrace(ctx, w.DrainTimeout)
	defer cancel()
	if err := w.commit(context.WithoutCancel(ctx), true); err != nil {
		return err
	}
	err := w.history.Drain(draining)
	switch {
	case err == nil:
	case w.save != nil:
		w.Log.Warn().Err(err).Msg("stopping with history that is not stored yet; it is saved, and will be stored later")
	case ctx.Err() == nil:
		return fmt.Errorf("the history is incomplete: %w", err)
	default:
		w.Log.Error().Err(err).Msg("stopping with history that is not stored yet; without a state directory it is lost")
	}
	return nil
}

// People mute and accept through any member, in the history. Each worker takes from there what is about its own
// findings, and keeps that with its state, so that it holds while the history cannot be read.

const decisionsEvery, decisionsTimeout = time.Second, 10 * time.Second

// mute is a decision, with the severity that the finding had. It does not hold for a higher one.
type mute struct {
	finding.Decision
	Severity finding.Severity `json:"severity"`
}

// followDecisions reads them until it is stopped.
func (s *Service) followDecisions(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, decisionsTimeout)
			defer cancel()
			// The queues log why the history cannot be used.
			if latest, err := s.History.Decisions(ctx); err == nil {
				s.decisions.Store(&latest)
			}
		}, decisionsEvery)
	})
	return func() {
		cancel()
		following.Wait()
	}
}

// applyDecisions takes on those that are new to a cluster.
func (w *worker) applyDecisions(c *cluster) {
	latest := w.decisions.Load()
	if latest == nil || len(*latest)+len(c.mutes) == 0 {
		return
	}
	open := c.open()
	maps.DeleteFunc(c.mutes, func(id string, _ mute) bool {
		return !slices.ContainsFunc(open, func(f finding.Finding) bool { return f.ID == id })
	})
	for _, f := range open {
		decision, known := (*latest)[f.ID], c.mutes[f.ID]
		switch {
		case decision.Action == finding.Accepted:
			c.detector.Accept(f.ID, decision)
			c.fresh = false
			w.consume(c, pipeline.Output{Updates: c.detector.Updates(), Changes: c.detector.Changes()})
		case decision.At.After(known.At), decision.At.Equal(known.At) && decision.Lifted != "" && known.Lifted == "":
			c.mutes[f.ID] = mute{decision, f.Severity}
			w.unsaved.clusters[c] = true
			w.commitSoon()
		}
	}
}

// muteOf returns the mute that holds for a finding, or nil.
func (c *cluster) muteOf(f *finding.Finding) *finding.Decision {
	if m := c.mutes[f.ID]; m.Mutes(time.Now()) && f.Severity <= m.Severity {
		return &m.Decision
	}
	return nil
}

// reviewMute gives an update its finding's mute, unless it tells of something worse.
func (w *worker) reviewMute(c *cluster, u *finding.Update) {
	f := &u.Finding
	m := c.mutes[f.ID]
	switch {
	case !m.Mutes(time.Now()) || f.Decision != nil:
	case u.Transition == finding.Widened || f.Severity > m.Severity:
		m.Decision = m.Lift("it got worse", time.Now())
		c.mutes[f.ID] = m
		if w.history != nil {
			w.history.Lift(historydb.Decided{Finding: f.ID, Decision: m.Decision})
		}
	default:
		f.Decision = &m.Decision
	}
}
