package outage

import (
	"slices"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/recent"
	"github.com/tussle/tussle/internal/words"
)

const maxTimeouts = 256

// timeout is a request that got 504 and named no webhook. It waits for a like one that does.
type timeout struct {
	fact.Evidence
	User    string          `json:"user"`
	Program string          `json:"program,omitempty"`
	Call    fact.FailedCall `json:"call"`
}

func (r *rule) onTimeout(c *engine.Cluster, f *fact.Fact) {
	maxGap := r.settings[finding.Lockout].MaxGap
	r.Timeouts = slices.DeleteFunc(r.Timeouts, func(t timeout) bool { return f.At.Sub(t.At) > maxGap })
	latest := timeout{f.Evidence, f.Who.User, f.Who.Program, *f.Call}
	r.Timeouts = recent.Append(r.Timeouts, latest, maxTimeouts)
	r.Unplaced++
	for _, e := range outages(c) {
		o := outageOf(e)
		if e.Subject.Kind == finding.Lockout && e.IsOpenAt(f.At) && o.hangs() && o.Traffic.Of(f.Call.Class) != nil {
			r.placeTimeouts(c, &fact.FailedCall{Webhook: e.Subject.Name, Class: f.Call.Class})
			return
		}
	}
	if suspect := r.hangingWebhook(c, f); suspect != nil {
		r.placeTimeouts(c, suspect)
	}
}

// placeTimeouts counts the waiting timeouts that are like a call to a hanging webhook as that webhook's failures.
func (r *rule) placeTimeouts(c *engine.Cluster, like *fact.FailedCall) {
	var others []timeout
	for _, t := range r.Timeouts {
		if t.Call.Class != like.Class {
			others = append(others, t)
			continue
		}
		t.Call.Webhook = like.Webhook
		t.Call.Object = like.Object
		r.Unplaced--
		who := &fact.Actor{Writer: finding.Writer{User: t.User}, Program: t.Program}
		r.onFailure(c, &fact.Fact{Evidence: t.Evidence, Who: who, Call: &t.Call})
	}
	r.Timeouts = others
}

// hangingWebhook names the webhook behind lasting timeouts of which none names one. A slow etcd looks the same, so
// etcd must have given no error, and the webhook must intercept all that times out, be allowed to take that long,
// and have no rival on another backend.
func (r *rule) hangingWebhook(c *engine.Cluster, f *fact.Fact) *fact.FailedCall {
	settings := r.settings[finding.Lockout]
	if f.At.Sub(r.EtcdFailed) <= settings.MaxGap {
		return nil
	}
	var classes []fact.Class
	var longest time.Duration
	var run Traffic
	for _, t := range r.Timeouts {
		classes = words.AppendNew(classes, t.Call.Class)
		longest = max(longest, t.Call.Took)
		run.Fail(Failure{At: t.At, Class: t.Call.Class}, settings.MaxGap, settings.MaxGap)
	}
	if !run.Of(f.Call.Class).Reaches(settings.Requests, settings.For) {
		return nil
	}
	c.CatchUp()
	var suspect *fact.FailedCall
	// Mutating webhooks are called in turn, and then validating ones at once.
	var mutating, validating time.Duration
	for _, h := range c.Histories.WithWebhooks() {
		for _, part := range h.Live().AllWebhooks() {
			webhook := c.Parsed(part)
			mayMiss := func(class fact.Class) bool { return !webhook.SurelyIntercepts(class, c.Namespaces) }
			if slices.ContainsFunc(classes, mayMiss) {
				continue
			}
			if suspect != nil && suspect.Address != fact.AddressOf(part) {
				return nil
			}
			if suspect == nil || part.Name < suspect.Webhook {
				suspect = &fact.FailedCall{Webhook: part.Name, Object: h.Object, Address: fact.AddressOf(part), Class: f.Call.Class}
			}
			own := time.Duration(part.Get(object.Timeout).Parsed().Int()) * time.Second
			if h.Object.Kind == object.Mutating.Kind {
				mutating += own
			} else {
				validating = max(validating, own)
			}
		}
	}
	if mutating+validating < longest {
		return nil
	}
	return suspect
}

func (r *rule) BlindSpots(c *engine.Cluster) []finding.BlindSpot {
	spots := r.unexplainedEvents(c)
	if r.Unplaced == 0 {
		return spots
	}
	return append(spots, finding.BlindSpot{Topic: "timeouts", Text: words.Count(r.Unplaced, "request") +
		" timed out (504), and the log does not show whether a webhook or the apiserver itself was slow."})
}
