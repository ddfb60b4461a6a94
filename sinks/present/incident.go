package present

import (
	"cmp"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
)

// Incident is the findings that have one cause. The worst is told in full, and the others in brief.
type Incident struct {
	Worst  *finding.Finding
	Others []*finding.Finding
}

// IncidentID names a finding's incident. One that names none belongs to that of its cause, which may be nil.
func IncidentID(f, cause *finding.Finding) string {
	if f.Incident == "" && cause != nil {
		return IncidentID(cause, nil)
	}
	return cmp.Or(f.Incident, f.CausedBy, f.ID)
}

// Incidents groups findings that are sorted worst first, and keeps that order.
func Incidents(findings []finding.Finding) []Incident {
	byID := map[string]*finding.Finding{}
	var all []*finding.Finding
	for i := range findings {
		byID[findings[i].ID] = &findings[i]
		all = append(all, &findings[i])
	}
	var incidents []Incident
	for _, group := range Group(all, func(f *finding.Finding) string { return IncidentID(f, byID[f.CausedBy]) }) {
		incidents = append(incidents, Incident{Worst: group[0], Others: group[1:]})
	}
	return incidents
}

// BySeverity counts incidents by their worst findings, and words each count. The worst comes first.
func BySeverity(incidents []Incident, word func(finding.Severity, int) string) (parts []string) {
	counts := map[finding.Severity]int{}
	for _, in := range incidents {
		counts[in.Worst.Severity]++
	}
	for severity := finding.Critical; severity >= finding.Info; severity-- {
		if counts[severity] > 0 {
			parts = append(parts, word(severity, counts[severity]))
		}
	}
	return parts
}

// Findings returns all of them, worst first.
func (in Incident) Findings() []*finding.Finding {
	return append([]*finding.Finding{in.Worst}, in.Others...)
}

// Subject names the worst finding's subject, and counts the other objects.
func (in Incident) Subject() string {
	if more := len(in.Objects()) - 1; more > 0 {
		return Subject(in.Worst) + " and " + words.Count(more, "more object")
	}
	return Subject(in.Worst)
}

// Objects names each object once, the worst finding's first.
func (in Incident) Objects() []string {
	var names []string
	for _, f := range Distinct(in.Findings(), func(f *finding.Finding) finding.Object { return f.Object }) {
		if f.Object.Name != "" {
			names = append(names, nameAndNoun(f.Object))
		}
	}
	return names
}

// Lasted returns when the first of its findings began, and when the last was seen.
func (in Incident) Lasted() (first, last time.Time) {
	byStart := func(a, b *finding.Finding) int { return a.FirstSeen.Compare(b.FirstSeen) }
	byEnd := func(a, b *finding.Finding) int { return a.LastSeen.Compare(b.LastSeen) }
	return slices.MinFunc(in.Findings(), byStart).FirstSeen, slices.MaxFunc(in.Findings(), byEnd).LastSeen
}

// Guards returns the findings about weakened guards.
func (in Incident) Guards() []*finding.Finding {
	return slices.DeleteFunc(in.Findings(), func(f *finding.Finding) bool { return !in.isGuard(f) })
}

// WithoutGuards leaves them out of the Others, for a report that tells each in full.
func (in Incident) WithoutGuards() Incident {
	return Incident{Worst: in.Worst, Others: slices.DeleteFunc(slices.Clone(in.Others), in.isGuard)}
}

// isGuard is false for one that is only weakened in each round of a fight, and so has no story of its own.
func (in Incident) isGuard(f *finding.Finding) bool {
	return f.Kind == finding.Weakened && (!IsFight(in.Worst) || HasCommand(f))
}

// Related tells the other findings in one line for each kind.
func (in Incident) Related() []string {
	const mostLines = 6
	var lines []string
	for _, findings := range Group(in.Others, func(f *finding.Finding) finding.Kind { return f.Kind }) {
		// Each weakened guard has a command of its own, which a bare name would not explain.
		apart := findings[0].Kind == finding.Weakened && in.Worst.Kind == finding.Weakened
		for apart && len(findings) > 1 && len(lines) < mostLines {
			lines = append(lines, in.inBrief(findings[:1]))
			findings = findings[1:]
		}
		lines = append(lines, in.inBrief(findings))
	}
	return lines
}

// inBrief tells findings of one kind, with only what sets them apart from the worst.
func (in Incident) inBrief(findings []*finding.Finding) string {
	const mostPlaces = 8
	first := findings[0]
	line := first.Kind.Info().Title
	var places []string
	for _, f := range Distinct(findings, in.place) {
		places = append(places, in.place(f))
	}
	if len(places) > 1 || places[0] != in.place(in.Worst) {
		line += " on " + words.List(places, mostPlaces)
	}
	switch firing := slices.ContainsFunc(findings, isFiring); {
	case firing && !isFiring(in.Worst):
		line += ", not yet over"
	case !firing && isFiring(in.Worst):
		line += ", over"
	}
	differs := func(f *finding.Finding) bool { return f.Summary != first.Summary }
	if differs(in.Worst) && !slices.ContainsFunc(findings, differs) {
		line += ": " + first.Summary
	}
	return line
}

// place names a finding's object or, within the worst finding's object, its webhook.
func (in Incident) place(f *finding.Finding) string {
	if f.Object.Name == "" || f.Object == in.Worst.Object && f.Webhook != "" {
		return cmp.Or(f.Webhook, f.Cluster)
	}
	return nameAndNoun(f.Object)
}

func nameAndNoun(o finding.Object) string { return ObjectName(o) + " (" + o.Noun() + ")" }

func isFiring(f *finding.Finding) bool { return f.Status != finding.Resolved }
