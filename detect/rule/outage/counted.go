package outage

import (
	"cmp"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
)

const maxFailing = 256

// counted is what the apiserver's metrics, or Events, show of an outage. They may count the same calls as a log does.
type counted struct {
	// Calls has all the calls to the webhook since the first that failed.
	Calls fact.Calls `json:"calls,omitzero"`
	// FailedAfter is a time that the latest failure is sure not to precede.
	FailedAfter time.Time `json:"failedAfter,omitzero"`
}

// failing is a webhook of which the metrics have lately counted failed calls, of a lockout or of a bypass.
type failing struct {
	Callee fact.Callee  `json:"callee"`
	Kind   finding.Kind `json:"kind"`
	Recent samples      `json:"recent"`
	// Steady has the failures since a request last passed, and Untold those that belong to no finding.
	Steady stretch   `json:"steady,omitzero"`
	Untold int       `json:"untold,omitempty"`
	Last   time.Time `json:"last"`
}

func (w *failing) subject() episode.Subject {
	return episode.Subject{Kind: w.Kind, Name: w.Callee.Webhook}
}

func failuresOf(kind finding.Kind, calls fact.Calls) int {
	if kind == finding.Bypass {
		return calls.Unchecked
	}
	return calls.Rejected
}

func (w *failing) failures(calls fact.Calls) int { return failuresOf(w.Kind, calls) }

func (w *failing) add(next sample) {
	w.Recent = w.Recent.with(next, window)
	failures := w.failures(next.Calls)
	if failures > 0 {
		w.Last = next.Seen.At
	}
	if failures < next.Calls.Total() {
		w.Steady = stretch{}
	} else {
		w.Steady.add(next, true)
	}
}

func (r *rule) onMetrics(c *engine.Cluster, f *fact.Fact) (changed bool) {
	before := len(r.Failing)
	r.Failing = slices.DeleteFunc(r.Failing, func(w *failing) bool { return f.At.Sub(w.Last) > r.settings[w.Kind].MaxGap })
	changed = len(r.Failing) != before
	metrics := f.Survey.Metrics
	if metrics == nil {
		r.countingSince = time.Time{}
		return changed
	}
	r.countingSince = cmp.Or(r.countingSince, f.At)
	for _, callee := range metrics.Calls.Callees() {
		next := sample{metrics.From, f.Evidence, metrics.Calls[callee]}
		if next.Calls.Allowed+next.Calls.Denied > 0 {
			r.answered.Add(callee.Webhook, f.At)
		}
		for _, kind := range []finding.Kind{finding.Lockout, finding.Bypass} {
			if w := r.track(callee, kind, next); w != nil {
				changed = true
				r.judgeSample(c, w, next, f.Survey)
			}
		}
	}
	return changed
}

// track returns nil for a webhook that has not been failing in that way.
func (r *rule) track(callee fact.Callee, kind finding.Kind, next sample) *failing {
	at := slices.IndexFunc(r.Failing, func(w *failing) bool { return w.Callee == callee && w.Kind == kind })
	if at < 0 && (failuresOf(kind, next.Calls) == 0 || len(r.Failing) == maxFailing) {
		return nil
	}
	if at < 0 {
		at = len(r.Failing)
		r.Failing = append(r.Failing, &failing{Callee: callee, Kind: kind})
	}
	r.Failing[at].add(next)
	return r.Failing[at]
}

func (r *rule) judgeSample(c *engine.Cluster, w *failing, next sample, survey *fact.Survey) {
	about, settings, failures := w.subject(), r.settings[w.Kind], w.failures(next.Calls)
	e := c.Current(about, next.Seen.At)
	if e != nil && e.HasFired() {
		r.continueCounted(c, e, w, next, survey)
		return
	}
	resolved := c.ResolvedUntil(about)
	if next.From.Before(resolved) {
		w.Steady = stretch{}
		return
	}
	w.Untold += failures
	if failures == 0 || !isCalled(c, about, w.Callee.Kind) {
		return
	}
	lasting, isSteady := w.Steady, w.isSteady(settings)
	if !isSteady {
		lasting = w.Recent.since(resolved, w.failures)
		failed := w.failures(lasting.Calls)
		if failed < max(intermittentFailures, settings.Requests) || failed*intermittentOneIn < lasting.Calls.Total() ||
			!lasting.lasts(settings.Lasting()) {
			return
		}
	}
	if e == nil {
		e = c.Begin(about, begun(w.Kind), finding.Metadata, lasting.First, &outage{})
	}
	w.Untold = 0
	o := outageOf(e)
	o.Object.Kind = cmp.Or(o.Object.Kind, w.Callee.Kind)
	o.Calls = lasting.Calls
	o.Intermittent = !isSteady
	o.FailedAfter = next.From
	c.AddEvidence(e, next.Seen)
	r.explainCounted(c, e, survey, next.Seen.At)
}

func (w *failing) isSteady(settings *Settings) bool {
	return w.failures(w.Steady.Calls) >= settings.Requests && w.Steady.lasts(settings.Lasting())
}

// continueCounted keeps a finding open, or sees it recover. Where a log has its requests, the log says when they pass.
func (r *rule) continueCounted(c *engine.Cluster, e *episode.Episode, w *failing, next sample, survey *fact.Survey) {
	o := outageOf(e)
	isNamesake := o.Object.Kind != "" && o.Object.Kind != w.Callee.Kind
	if isNamesake || next.From.Before(o.Recovering.Add(-takesEffect)) {
		return
	}
	o.Calls = o.Calls.Plus(next.Calls)
	lately := next.Calls
	if !o.Recovering.IsZero() {
		lately = w.Recent.since(o.Recovering.Add(-takesEffect), w.failures).Calls
	}
	switch isFailing := w.failures(next.Calls) > 0 && w.failures(lately)*strayOneIn >= lately.Total(); {
	case o.Down != "":
	case isFailing:
		if w.isSteady(r.settings[w.Kind]) {
			o.Intermittent = false
		} else if !o.Recovering.IsZero() {
			o.Intermittent = true
		}
		o.Recovering = time.Time{}
		o.Fault = ""
		o.FailedAfter = next.From
		c.AddEvidence(e, next.Seen)
		r.explainCounted(c, e, survey, next.Seen.At)
	case o.Requests == 0 && o.Recovering.IsZero():
		r.recover(c, e, next.Seen.At)
	}
}

func (r *rule) recover(c *engine.Cluster, e *episode.Episode, at time.Time) {
	outageOf(e).Recovering = at
	c.Schedule(e, at.Add(min(recoveredAfter, r.settings[e.Subject.Kind].Lasting())))
}

// explainCounted brings the cause, the command and the severity up to date, and fires the episode if it has not.
func (r *rule) explainCounted(c *engine.Cluster, e *episode.Episode, survey *fact.Survey, at time.Time) {
	o := outageOf(e)
	if o.Requests > 0 {
		r.fire(c, e, at)
		r.schedule(c, e)
		return
	}
	rating := o.diagnoseCounted(c, e, survey)
	r.fire(c, e, at)
	r.completeBackend(c, e, survey)
	c.Raise(e, rating)
	r.schedule(c, e)
}

// endCounted ends the outages whose webhooks can no longer fail in that way, and those that only Events have shown
// once a call is answered.
func (r *rule) endCounted(c *engine.Cluster, at time.Time) {
	for _, e := range outages(c) {
		o := outageOf(e)
		answered, _ := r.answered.Peek(e.Subject.Name)
		isAnswering := o.Calls.Total() == 0 && answered.After(e.Last)
		if o.isOnlyCounted() && o.Recovering.IsZero() && (isAnswering || !isCalled(c, e.Subject, o.Object.Kind)) {
			r.recover(c, e, at)
		}
	}
}

func (o *outage) isOnlyCounted() bool {
	return o.Requests == 0 && o.Fault == "" && !o.FailedAfter.IsZero()
}
