package detect

import (
	"cmp"
	"fmt"
	"strings"
)

// divergence is what a drift has beside the common parts of an episode.
type divergence struct {
	Rule string `json:"rule"`
	// Source is the declaring resource and Path its field. A literal rule has neither.
	Source   string `json:"source,omitempty"`
	Path     string `json:"path,omitempty"`
	Field    string `json:"field"`
	Declared string `json:"declared"`
	// DeclaredBy and LiveBy are labels of writers, where the log shows them.
	DeclaredBy string        `json:"declaredBy,omitempty"`
	LiveBy     string        `json:"liveBy,omitempty"`
	Live       []liveSetting `json:"live"`
	Backend    string        `json:"backend,omitempty"`
	Advice     string        `json:"advice,omitempty"`
}

type liveSetting struct {
	Webhook string `json:"webhook"`
	Text    string `json:"text"`
}

func (d *Detector) observeDeclaration(fact *Fact) {
	d.catchUp()
	next := fact.declaration
	previous, known := d.declarations.Get(next.Key)
	if known && previous.Cause.Key != 0 && !fact.at.After(previous.Cause.At) {
		return
	}
	if d.declarations.Add(next.Key, next) {
		d.evictions++
	}
	if !next.Known {
		d.unseen.Undeclared.add(next.Key.Source)
	}
	for i := range d.driftRules {
		rule := &d.driftRules[i]
		for _, kind := range []string{mutatingKind, validatingKind} {
			h, known := d.histories.Peek(Object{Kind: kind, Name: rule.Target.Name})
			if known && rule.Name == next.Key.Rule && rule.targets(h.object) {
				d.compare(rule, next, h, next.Cause)
			}
		}
	}
}

func (d *Detector) reviewDrift(h *history, cause evidence) {
	for i := range d.driftRules {
		if rule := &d.driftRules[i]; rule.targets(h.object) {
			for _, declared := range d.declarationsOf(rule) {
				d.compare(rule, declared, h, cause)
			}
		}
	}
}

func (d *Detector) declarationsOf(rule *DriftRule) []*declaration {
	if rule.isLiteral() {
		return []*declaration{{Key: declarationKey{Rule: rule.Name}, Known: true, Value: rule.literal()}}
	}
	var found []*declaration
	for _, declared := range d.declarations.Values() {
		if declared.Key.Rule == rule.Name {
			found = append(found, declared)
		}
	}
	return found
}

// compare starts, updates or ends the drift between one declaration and one configuration.
func (d *Detector) compare(rule *DriftRule, declared *declaration, h *history, cause evidence) {
	about := subject{Kind: Drift, Object: h.object, Name: rule.Name + "\x00" + declared.Key.Source}
	e, live := d.current(about, cause.At), h.live()
	if !declared.Known || live == nil && !h.deleted() {
		// Not knowing is no evidence of a drift, nor of its repair.
		if e != nil && !e.fired() {
			d.end(e, cause.At)
		}
		return
	}
	found := diverge(rule, declared, live)
	switch {
	case found == nil && e != nil:
		d.end(e, cause.At)
	case found == nil:
	default:
		if e == nil {
			e = d.begin(newEpisode(about, Warning, Bodies, cause))
			d.schedule(e, cause.At.Add(d.rules.Drift.For))
		} else if found.Declared == e.Drift.Declared {
			// A later write that leaves the value alone did not declare it.
			found.DeclaredBy = e.Drift.DeclaredBy
		}
		found.LiveBy = h.setterOf(fieldID{found.Live[0].Webhook, rule.Target.Field})
		e.Drift = found
	}
}

// setterOf returns the label of whoever gave a field its present value, if the log shows that.
func (h *history) setterOf(field fieldID) string {
	for i := h.analysed - 1; i >= 0; i-- {
		e := h.log[i]
		sets := e.write.creates()
		for _, change := range e.own {
			sets = sets || change.field == field
		}
		if sets {
			return e.who.writer().Label(nil)
		}
		if e.outcome == Accepted || e.gap {
			break
		}
	}
	return ""
}

func diverge(rule *DriftRule, declared *declaration, live *config) *divergence {
	if live == nil || declared.Value == "" {
		return nil
	}
	want := newValue(rule.Target.Field, declared.Value)
	found := &divergence{
		Rule: rule.Name, Source: declared.Key.Source, Path: rule.Source.Path,
		Field: rule.Target.Field, Declared: want.String(), Advice: rule.Advice,
	}
	if declared.Who != nil {
		found.DeclaredBy = declared.Who.writer().Label(nil)
	}
	for _, webhook := range live.webhooks {
		has := webhook.get(rule.Target.Field)
		// A ConfigMap can only declare the string "5" for the number 5, so the shown forms are compared.
		if cmp.Or(rule.Target.Webhook, webhook.name) == webhook.name && has.String() != want.String() && !reorders(has, want) && len(found.Live) < maxFields {
			found.Live, found.Backend = append(found.Live, liveSetting{webhook.name, has.String()}), webhook.backend()
		}
	}
	if len(found.Live) == 0 {
		return nil
	}
	return found
}

func (v *divergence) narrate(s *situation) {
	f := s.finding
	declarer := cmp.Or(v.Source, "rule "+v.Rule)
	var actual []string
	for _, live := range v.Live {
		field := fieldID{live.Webhook, v.Field}
		s.addField(field, false)
		actual = appendNew(actual, live.Text)
		f.Fields = append(f.Fields, Field{Path: field.path(), Values: []Value{
			{Text: v.Declared, Writer: declarer}, {Text: live.Text, Writer: cmp.Or(v.LiveBy, "the live configuration")},
		}})
	}
	if len(v.Live) == 1 {
		f.Webhook = v.Live[0].Webhook
	}
	const longest = 60
	f.Summary = fmt.Sprintf("%s declares %s %s, but the live value is %s", declarer, v.Field, clip(v.Declared, longest), clip(list(actual, 2), longest))
	if v.Source != "" {
		detail := "Declared in " + strings.Trim(v.Path, "{}$.")
		if v.DeclaredBy != "" {
			detail += " by " + v.DeclaredBy
		}
		f.Details = append(f.Details, detail+"; that setting is not in effect.")
	}
	s.backend, s.ownAdvice = v.Backend, v.Advice
	if v.Field == failurePolicyField && v.Declared == "Fail" {
		s.traits = append(s.traits, "to-fail")
		f.Details = append(f.Details, "While the webhook's backend is down, requests pass unchecked although they are meant to be rejected.")
	}
}
