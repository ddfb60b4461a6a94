package present

import (
	"cmp"
	"slices"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
)

// State is how a finding or an incident stood when the input ended.
type State string

// Something that is Recovering has ended, but too recently to be sure. Only an incident can be PartlyOver.
const (
	Open       State = "still open"
	PartlyOver State = "partly over"
	Recovering State = "recovering"
	Over       State = "over"
)

// StateOf returns a finding's state.
func StateOf(f *finding.Finding) State {
	switch {
	case !isFiring(f):
		return Over
	case f.Recovering:
		return Recovering
	}
	return Open
}

// Lead returns what a reader should hear of first: the worst finding that still needs someone, or else the worst.
func (in Incident) Lead() *finding.Finding {
	if at := slices.IndexFunc(in.Others, NeedsAction); at >= 0 && !NeedsAction(in.Worst) {
		return in.Others[at]
	}
	return in.Worst
}

// State is that of the worst finding, unless another outlasts it.
func (in Incident) State() State {
	if in.Lead() != in.Worst {
		return PartlyOver
	}
	return StateOf(in.Worst)
}

// NeedsAction reports whether a finding is still going on, and is more than a note.
func NeedsAction(f *finding.Finding) bool { return StateOf(f) == Open && f.Severity > finding.Info }

// Redirects reports whether a weakened guard now calls a URL, which may take Secrets out of the cluster.
func Redirects(f *finding.Finding) bool {
	return f.Kind == finding.Weakened &&
		slices.ContainsFunc(f.Fields, func(field finding.Field) bool { return field.Name == object.URL })
}

// ByUrgency groups findings that are sorted worst first, and puts what is still going on before what is over.
func ByUrgency(findings []finding.Finding) []Incident {
	incidents := Incidents(findings)
	slices.SortStableFunc(incidents, CompareUrgency)
	return incidents
}

// CompareUrgency orders incidents by the findings that lead them.
func CompareUrgency(first, second Incident) int {
	a, b := first.Lead(), second.Lead()
	return cmp.Or(TrueFirst(NeedsAction(a), NeedsAction(b)), cmp.Compare(b.Severity, a.Severity),
		TrueFirst(Redirects(a), Redirects(b)), finding.Compare(*a, *b))
}
