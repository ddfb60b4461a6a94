package present

import (
	"cmp"
	"fmt"
	"slices"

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

// BySeverity counts incidents by their worst findings.
func BySeverity(incidents []Incident) map[finding.Severity]int {
	counts := map[finding.Severity]int{}
	for _, in := range incidents {
		counts[in.Worst.Severity]++
	}
	return counts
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

// Commands returns one finding for each distinct command.
func (in Incident) Commands() []*finding.Finding {
	findings := slices.DeleteFunc(in.Findings(), func(f *finding.Finding) bool { return !HasCommand(f) })
	return Distinct(findings, func(f *finding.Finding) string { return f.Command })
}

// HasCommand is false once the trouble is over, since the command could then only do harm.
func HasCommand(f *finding.Finding) bool { return f.Command != "" && isFiring(f) && !f.Recovering }

// Purpose says what a command is for, unless that is the incident's own trouble.
func (in Incident) Purpose(f *finding.Finding) string {
	differs := func(other *finding.Finding) bool { return HasCommand(other) && other.Command != f.Command }
	if f.Kind == in.Worst.Kind && isFiring(in.Worst) && !differs(in.Worst) && !slices.ContainsFunc(in.Others, differs) {
		return ""
	}
	return f.Kind.Info().Title + " on " + in.place(f)
}

// FollowsOutage reports whether a command puts back a guard that was relaxed in an outage, and so has to wait.
func FollowsOutage(f *finding.Finding) bool { return f.Kind == finding.Weakened && f.CausedBy != "" }

// longestCommand is about six lines of a terminal.
const longestCommand = 720

// AsFile says how to get a finding's command or undo, by its key in the JSON.
// It is empty unless that is too long to read.
func AsFile(f *finding.Finding, command, key string) string {
	// An outage leaves no time for that, and its command only ever lists names.
	if len(command) <= longestCommand || f.Kind != finding.Weakened {
		return ""
	}
	return fmt.Sprintf(`This command has %s characters. To get it as a file, pipe the JSON (-o json, or the output of `+
		`watch) into: jq -r 'first(.. | objects | select(.id == "%s").%s)' > %[3]s.sh`, words.Number(len(command)), f.ID, key)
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
