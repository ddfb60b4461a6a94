package refusal

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/incident"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/rule/contested"
	"github.com/tussle/tussle/internal/words"
)

// NewApplyRule returns the rule for a server-side apply of fields that another manager owns.
func NewApplyRule() engine.Rule { return &applyRule{} }

type applyRule struct{}

func (*applyRule) Kinds() []finding.Kind { return []finding.Kind{finding.ApplyConflict} }

func (*applyRule) NewDetail() episode.Detail { return &refusedApply{} }

type refusedApply struct {
	Fields []refusedField `json:"fields,omitempty"`
}

type refusedField struct {
	fact.OwnedField
	Path object.Path `json:"path,omitempty"`
	// Live is the value that the owner set, where a body has shown it.
	Live string `json:"live,omitempty"`
	// JSON is the same, where a patch could declare it.
	JSON string `json:"json,omitempty"`
}

func (*applyRule) OnWrite(c *engine.Cluster, step *history.Step) {
	h := step.History
	about := episode.Subject{Kind: finding.ApplyConflict, Object: h.Object}
	if step.IsNew && step.Write.Succeeded() {
		c.NoteSuccess(about, step)
	}
	if !step.IsNew || step.Outcome != history.Conflict || step.Write.Refusal.Reason != fact.FieldOwned {
		return
	}
	open := c.Current(about, step.At)
	if !step.At.After(c.ResolvedUntil(about)) {
		return
	}
	if open == nil {
		open = c.Begin(about, applyRefused, finding.Metadata, step.Evidence, &refusedApply{})
	}
	open.AddParty(step.Who).Conflicts++
	c.Extend(open, step.Evidence)
	for _, owned := range step.Write.Refusal.Owned {
		if !open.Detail.(*refusedApply).add(owned, h.Live()) {
			continue
		}
		if owner := onlyUserOf(owned.Manager, h.Log[:step.Index]); owner != nil {
			open.AddParty(owner)
		}
	}
	c.FireRecurring(open, nil, step.At)
}

func (r *refusedApply) Cause(e *episode.Episode) incident.Cause {
	cause := incident.Cause{Object: e.Subject.Object}
	for _, field := range r.Fields {
		cause.Fields = append(cause.Fields, field.Field)
	}
	return cause
}

// add reports whether the field is new to the episode.
func (r *refusedApply) add(owned fact.OwnedField, live *object.State) bool {
	known := slices.ContainsFunc(r.Fields, func(f refusedField) bool { return f.OwnedField == owned })
	if known || len(r.Fields) == episode.MaxFields {
		return false
	}
	field := refusedField{OwnedField: owned, Path: owned.Field.PathIn(live)}
	if v := live.Get(owned.Field); v.IsSet() {
		field.Live = v.String()
		field.JSON = contested.Declarable(owned.Field, v)
	}
	r.Fields = append(r.Fields, field)
	return true
}

// onlyUserOf returns who writes under a manager's name, if the log shows exactly one such user.
func onlyUserOf(manager string, log []*history.Entry) *fact.Actor {
	var found *fact.Actor
	for _, e := range log {
		if e.Who.Manager == manager && e.MayChange() {
			if found != nil && found.User != e.Who.User {
				return nil
			}
			found = e.Who
		}
	}
	return found
}

func (r *refusedApply) Describe(s *episode.Draft) {
	var appliers, owners, fields []string
	for _, party := range s.Parties {
		if party.Conflicts > 0 {
			appliers = append(appliers, party.Label)
		}
	}
	for _, field := range r.Fields {
		owners = words.AppendNew(owners, field.Manager)
		fields = words.AppendNew(fields, field.Field.Phrase(false))
		s.Situation.AddField(field.Field, false)
		s.Show(field.Field, finding.Value{Text: cmp.Or(field.Live, "(value not logged)"), Writer: field.Manager})
	}
	s.Situation.Managers = append(s.Situation.Managers, owners...)
	reason := "another manager owns a field that it sets"
	if len(owners) > 0 {
		reason = words.List(owners, 3) + words.Agree(len(owners), " owns ", " own ") + words.List(fields, 3)
	}
	s.Summary = "The server-side apply by " + words.List(appliers, 3) + " is refused: " + reason
	s.Sayf("A refused apply changes nothing in this %s, and a retry is refused again.", s.Noun())
	r.offerPatches(s, owners)
}

// offerPatches has a refused deployer give way. To ignore a difference would not get its apply through.
func (r *refusedApply) offerPatches(s *episode.Draft, owners []string) {
	dispute := s.NewDispute()
	isOther := func(p episode.Party) bool { return p.Conflicts > 0 && p.Actor.DeploysFor() == "" }
	if dispute == nil || slices.ContainsFunc(s.Parties, isOther) {
		return
	}
	dispute.Rivals = owners
	dispute.ByHand = !slices.ContainsFunc(owners, func(name string) bool { return !strings.HasPrefix(name, "kubectl") })
	for _, field := range r.Fields {
		dispute.Fields = append(dispute.Fields, fix.Disputed{ID: field.Field, Path: field.Path, Theirs: field.JSON})
	}
	s.Offer(dispute.GiveIn()...)
}
