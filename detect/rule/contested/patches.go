package contested

import (
	"fmt"
	"slices"

	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// OfferPatches adds the fixes for a fight between one deployer and other writers.
// The wiper is whoever has dropped a field by sending the whole object, or nil.
func (fields Fields) OfferPatches(s *episode.Draft, wiper *fact.Actor) {
	dispute := s.NewDispute()
	if dispute == nil {
		return
	}
	// To a watch, every write looks like that.
	dispute.Replaces = wiper != nil && wiper.User != "" && wiper.DeploysFor() != ""
	for _, field := range fields {
		disputed, isDeployers := field.disputed(dispute.Deployer.Kind)
		if !isDeployers {
			return
		}
		dispute.Fields = append(dispute.Fields, disputed)
	}
	s.Offer(dispute.Fixes()...)
}

// disputed reports false unless a kind of owner and someone else disagree over the field's content.
func (c *Field) disputed(kind string) (fix.Disputed, bool) {
	f := fix.Disputed{ID: c.ID, Path: c.Path, Removed: true}
	var own, theirs []Value
	for _, v := range c.Values {
		// A watch names nobody for a removal.
		if v.Actor.DeploysFor() == kind || v.Actor.User+v.Actor.Manager == "" && v.Text == finding.Unset {
			own = append(own, v)
			f.Removed = f.Removed && (v.Text == finding.Unset || v.Text == finding.Absent)
		} else {
			theirs = append(theirs, v)
		}
	}
	if own == nil || theirs == nil || !c.Substantial {
		return f, false
	}
	latest := theirs[len(theirs)-1]
	f.Varies = slices.ContainsFunc(theirs, func(v Value) bool { return v.Varies || v.Text != latest.Text })
	f.Ours = own[len(own)-1].JSON
	f.Theirs = latest.JSON
	// Two rivals that disagree would go on without the deployer.
	isAnother := func(v Value) bool { return !v.Actor.SameWriter(&latest.Actor) && v.Text != latest.Text }
	return f, !slices.ContainsFunc(theirs, isAnother)
}

// OfferPatches adds the fixes for a deployer whose writes the webhooks put back.
func (all *Mutators) OfferPatches(s *episode.Draft) {
	dispute := s.NewDispute()
	if dispute == nil {
		return
	}
	isKnown := true
	for _, m := range all.Causes() {
		isKnown = isKnown && len(m.Pointers) > 0
		dispute.Rivals = append(dispute.Rivals, m.Webhook)
		for _, place := range m.Fields(dispute.State) {
			set := dispute.State.Within(place)
			isKnown = isKnown && len(set) > 0
			for _, field := range set {
				id := object.FieldID{Name: field.Name}
				dispute.Fields = append(dispute.Fields,
					fix.Disputed{ID: id, Path: id.PathIn(dispute.State), Theirs: Declarable(id, field.Value)})
			}
		}
	}
	s.Offer(dispute.DiffWithWebhooks()...)
	if isKnown {
		s.Offer(dispute.GiveIn()...)
	}
}

// DescribeApplications writes the finding about an object that several Applications deploy, if it is one.
func DescribeApplications(s *episode.Draft) bool {
	apps := s.Origin().Deployers
	if len(apps) < 2 {
		return false
	}
	var names []string
	count := "Two"
	for _, app := range apps {
		names = append(names, app.QualifiedName())
	}
	if len(apps) > 2 {
		count = "Several"
	}
	s.Summary = fmt.Sprintf("%s Argo CD Applications, %s, deploy this %s and keep taking it from each other",
		count, words.List(names, 4), s.Noun())
	s.Situation.Add("two-applications")
	s.Offer(fix.LeaveToOne(s.Object, apps)...)
	return true
}

// Declarable returns a value as a patch can hold it, or "".
func Declarable(id object.FieldID, v object.Value) string {
	const longest = 2048
	switch {
	case !v.IsSet():
		return "null"
	case v == object.Present || v == object.Absent || id.Leaf() == "caBundle":
		return ""
	case len(v.JSON()) > longest || object.IsWithheld(v.JSON()):
		return ""
	}
	return v.JSON()
}
