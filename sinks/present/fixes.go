package present

import (
	"fmt"
	"slices"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
)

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

// Fixed returns the finding whose lasting fixes are told: one that still needs someone, if it has any.
func (in Incident) Fixed() *finding.Finding {
	if lead := in.Lead(); len(lead.Fixes) > 0 {
		return lead
	}
	return in.Worst
}

// AlsoTroubled returns the open findings that are the same trouble as Fixed, on other objects.
func (in Incident) AlsoTroubled() []*finding.Finding {
	fixed := in.Fixed()
	return slices.DeleteFunc(in.Findings(), func(f *finding.Finding) bool {
		return f.Kind != fixed.Kind || f.Object == fixed.Object || StateOf(f) != Open
	})
}

// FurtherFixes returns the best fix for each of those that needs a patch of its own. They have no commands,
// since each was made for its target as it stands, and the first fix may change that.
func (in Incident) FurtherFixes() (first []finding.Fix, more int) {
	const mostFixes = 8
	var all []finding.Fix
	for _, f := range in.AlsoTroubled() {
		if len(f.Fixes) == 0 {
			continue
		}
		best := f.Fixes[0]
		isSame := func(told finding.Fix) bool { return told.Patch == best.Patch }
		if best.Patch != "" && !slices.ContainsFunc(in.Fixed().Fixes, isSame) && !slices.ContainsFunc(all, isSame) {
			all = append(all, finding.Fix{
				Title: "For " + Subject(f) + ": " + best.Title, Where: best.Where, Patch: best.Patch, Cost: best.Cost,
			})
		}
	}
	return First(all, mostFixes)
}
