package outage

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// diagnoseCounted takes the error from an Event if there is one, and else from how the calls failed.
func (o *outage) diagnoseCounted(c *engine.Cluster, e *episode.Episode, survey *fact.Survey) episode.Rating {
	name := e.Subject.Name
	var rejections []fact.Rejection
	trait := traitOfCalls(o.Calls)
	if e.Subject.Kind == finding.Lockout {
		rejections = currentRejections(c, survey, name, e.First)
	}
	if latest := latestOf(rejections); latest != nil {
		o.Backend.Address = cmp.Or(latest.Address, o.Backend.Address)
		if trait == OtherFailure || !latest.Last.Before(e.First) {
			o.Message = latest.Message
			trait = failureOf(&fact.FailedCall{Message: latest.Message}).trait
		}
	}
	webhook := o.locate(c, e.Subject)
	if o.Failures.Top() != trait {
		o.Failures = nil
		o.Failures.Add(trait, 1)
		o.Traits = nil
		o.Clues = nil
	}
	if webhook == nil {
		o.noteEvents(rejections)
		return begun(e.Subject.Kind)
	}
	o.readCABundle(webhook, e.Last)
	if e.Subject.Kind == finding.Bypass {
		return begun(finding.Bypass)
	}
	foreseen := o.foresee(c, c.Parsed(webhook), rejections)
	o.findExemptions(c, e, webhook)
	if o.Intermittent {
		return begun(finding.Lockout)
	}
	return rateForeseen(e, foreseen, "every call fails")
}

// traitOfCalls says what metrics show of a cause. A refused connection and all faults of TLS look alike in them.
func traitOfCalls(calls fact.Calls) string {
	isMost := func(n int) bool { return 2*n > calls.Failed() }
	switch {
	case calls.Failed() == 0:
	case isMost(calls.NotFound):
		return WrongPath
	case isMost(calls.BadStatus):
		return BadAnswer
	case isMost(calls.Slow):
		return TimedOut
	}
	return OtherFailure
}

// holder is a webhook with its configuration.
type holder struct {
	ref     finding.Object
	webhook *object.Part
}

// candidates returns the webhooks that can fail as an outage does. The configurations' kind may be unknown.
func candidates(c *engine.Cluster, about episode.Subject, kind string) (found []holder) {
	for _, ref := range c.Holding(about.Name) {
		part := c.Histories.Find(ref).LastKnown().Webhook(about.Name)
		webhook := c.Parsed(part)
		if cmp.Or(kind, ref.Kind) == ref.Kind && !webhook.IsOff() && webhook.FailsOpen() == (about.Kind == finding.Bypass) {
			found = append(found, holder{ref, part})
		}
	}
	return found
}

// isCalled is false for a webhook that is gone, turned off, under the other failurePolicy, or not being watched.
func isCalled(c *engine.Cluster, about episode.Subject, kind string) bool {
	return fix.IsStatic(about.Name) || len(candidates(c, about, kind)) > 0
}

// locate notes the webhook's configuration and returns the webhook, unless it cannot be told from a namesake.
func (o *outage) locate(c *engine.Cluster, about episode.Subject) *object.Part {
	found := candidates(c, about, o.Object.Kind)
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(h holder) bool { return fact.AddressOf(h.webhook) != o.Backend.Address })
	}
	if len(found) == 0 {
		return nil
	}
	o.Object = found[0].ref
	o.Backend.Address = fact.AddressOf(found[0].webhook)
	return found[0].webhook
}

// describeCounted tells of an outage that only metrics or Events have shown.
func (o *outage) describeCounted(s *episode.Draft, how string) {
	kind, trait := s.Episode.Subject.Kind, o.Failures.Top()
	s.Situation.Add(trait)
	reason := o.reasonOf(trait)
	if trait == OtherFailure && o.Message == "" && o.Traits == nil {
		s.Situation.Add("no-error")
		reason = "its calls fail, and metrics do not say why"
		s.Say("A refused connection, a bad certificate and a reply of 500 all look alike in the metrics.")
	}
	effect := "fails open, so requests go unchecked"
	if kind == finding.Lockout {
		effect = "rejects requests"
	}
	s.Summary = fmt.Sprintf("%s %s%s: %s", s.Webhook, how, effect, reason)
	o.describeCalls(s)
	o.describeEvents(s)
	if o.Message != "" {
		s.Say("Latest error: " + o.Message)
	}
	if o.Object.Name == "" && !fix.IsStatic(s.Webhook) {
		// A command would turn the healthy namesakes off too.
		s.Say("Several configurations have a webhook of this name, and the metrics do not say which of them fails.")
		return
	}
	switch {
	case kind == finding.Bypass:
	case o.hangs():
		o.describeHarm(s)
		o.offerFix(s, fix.Hang)
	default:
		o.describeHarm(s)
		o.offerFix(s, fix.Refused)
	}
}

// describeCalls adds what the metrics have counted. That is never added to what a log shows.
func (o *outage) describeCalls(s *episode.Draft) {
	failed := failuresOf(s.Episode.Subject.Kind, o.Calls)
	s.Counts.Requests = max(s.Counts.Requests, failed)
	if failed > o.Requests {
		s.Sayf("According to the apiserver's metrics, which include dry runs, %d of %s failed.",
			failed, words.Count(o.Calls.Total(), "call"))
	}
	if failed > 0 && o.Calls.Mean() >= time.Second {
		s.Sayf("A request waited %s for it on average.", words.Period(o.Calls.Mean()))
	}
}
