package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// unseen counts what the log did not show.
type unseen struct {
	Writes int `json:"writes"`
	// Bodiless counts successful writes with no resulting object, and Cut those whose bodies the platform dropped.
	Bodiless int `json:"bodiless"`
	Cut      int `json:"cut"`
	Nameless int `json:"nameless"`
	// Mute counts refusals that came with no reason.
	Mute       int     `json:"mute"`
	Gaps       int     `json:"gaps"`
	TooLate    int     `json:"tooLate"`
	Undeclared counted `json:"undeclared,omitempty"`
}

func (u *unseen) noteWrite(w *write) {
	switch {
	case w.refusal != nil && w.refusal.Sort == unknownSort:
		u.Mute++
	case !w.succeeded():
	case w.result != nil || w.deletes():
		u.Writes++
	default:
		u.Writes++
		u.Bodiless++
		if w.cut {
			u.Cut++
		}
	}
}

func (u *unseen) noteNameless(w *write) {
	if w.succeeded() {
		u.Nameless++
	}
}

// noteGap counts a missing write, and takes that back when the write arrives late.
func (u *unseen) noteGap(e *entry) {
	switch {
	case e.gap && e.claim(countedAsGap):
		u.Gaps++
	case !e.gap && e.marks&countedAsGap != 0:
		e.marks &^= countedAsGap
		u.Gaps--
	}
}

// BlindSpots says, in sentences, what the facts so far could not show.
func (d *Detector) BlindSpots() []string {
	u := &d.unseen
	var spots []string
	add := func(n int, noun, text string) {
		if n > 0 {
			spots = append(spots, count(n, noun)+" "+text)
		}
	}
	if u.Bodiless > 0 {
		reason := "the audit level leaves them out"
		if u.Cut > 0 {
			reason = fmt.Sprintf("the platform dropped or cut %d", u.Cut)
		}
		spots = append(spots, fmt.Sprintf("%d of %s to webhook configurations had no resulting body (%s). That hides which fields changed, "+
			"fights with slow answers, drift and lockout risks.", u.Bodiless, count(u.Writes, "successful write"), reason))
	}
	add(u.Gaps, "change", "had no write in the log, as the versions show. Nobody is blamed for those. Is an apiserver's log missing?")
	add(u.Nameless, "write", "named no configuration, and could not be placed in any history.")
	add(u.Mute, "conflict", "came with no message, so a refused apply cannot be told from a stale update. Such a log hides lockouts too.")
	add(u.TooLate, "event", "arrived too late to be placed in a history.")
	add(int(d.evictions), "record", "of objects or findings had to be dropped for lack of room, which can hide a slow fight.")
	for _, source := range u.Undeclared {
		add(source.Count, "write", "to "+source.Name+" had no body, so what it declares is unknown. A drift rule with a literal value does not need it.")
	}
	return slices.Concat(spots, d.unknownTargets(), d.unjudgedRisks())
}

// unknownTargets names the drift rules that have a declared value and nothing to compare it with.
func (d *Detector) unknownTargets() []string {
	var spots []string
	for i := range d.driftRules {
		rule := &d.driftRules[i]
		declared := slices.ContainsFunc(d.declarationsOf(rule), func(d *declaration) bool { return d.Value != "" })
		seen := slices.ContainsFunc(d.histories.Values(), func(h *history) bool {
			live := h.live()
			return rule.targets(h.object) && live != nil && (rule.Target.Webhook == "" || findPart(live.webhooks, rule.Target.Webhook) != nil)
		})
		if declared && !seen {
			spots = append(spots, fmt.Sprintf("The live %s of %s is unknown, so the drift rule %q is not checked.",
				rule.Target.Field, cmp.Or(rule.Target.Webhook, rule.Target.Name), rule.Name))
		}
	}
	return spots
}

func (d *Detector) unjudgedRisks() []string {
	const most = 10
	var spots []string
	for _, h := range d.histories.Values() {
		live := h.live()
		if live == nil {
			continue
		}
		var doubts, unlabelled []string
		for _, webhook := range live.webhooks {
			a := d.assessed(webhook)
			doubts, unlabelled = appendNew(doubts, a.doubts...), appendNew(unlabelled, a.unlabelled...)
		}
		if len(unlabelled) > 0 {
			doubts = append(doubts, "its selector depends on the labels of "+list(unlabelled, 4)+", and no file gave those Namespaces")
		}
		if len(doubts) > 0 {
			spots = append(spots, fmt.Sprintf("The lockout risk of %s is judged only in part: %s.", h.object.Name, strings.Join(doubts, "; ")))
		}
	}
	slices.Sort(spots)
	if len(spots) > most {
		spots = append(spots[:most], "The same holds for "+count(len(spots)-most, "more configuration")+".")
	}
	return spots
}

// Seen says how much a Detector has had to go on.
type Seen struct {
	// Writes counts successful writes, and Bodiless those among them that did not show their result.
	Writes, Bodiless int
	// Configurations counts the histories that are remembered.
	Configurations int
}

// Seen returns the counts so far.
func (d *Detector) Seen() Seen {
	return Seen{Writes: d.unseen.Writes, Bodiless: d.unseen.Bodiless, Configurations: d.histories.Len()}
}
