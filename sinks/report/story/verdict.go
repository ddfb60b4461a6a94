package story

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
)

// Verdict is the top of a report: the most urgent incident, what stops it, and what else matters.
type Verdict struct {
	// Tone is the worst severity, or "calm".
	Tone, Tally, Headline string
	Sentences             []string
	Command               *Command
	// Fix names the first incident's lasting fix. It is empty where there is only advice.
	Fix string
	// HasAdvice says that advice is all that the first incident has to stop it now.
	HasAdvice bool
	// Others has the findings that it names beside the one that it is about.
	Others     []Row
	MoreOthers int
	// Caveat says that something could not be seen.
	Caveat string
}

var severityNouns = map[finding.Severity]string{
	finding.Critical: "critical problem", finding.Warning: "warning", finding.Info: "note",
}

// Tally counts incidents by severity, as in "1 critical problem and 2 warnings".
func Tally(incidents []present.Incident) string {
	count := func(severity finding.Severity, n int) string { return words.Count(n, severityNouns[severity]) }
	return words.List(present.BySeverity(incidents, count), len(severityNouns))
}

// Verdict tells of calls that are still failing too, and leads with them unless a finding is as urgent.
func (s *Story) Verdict() Verdict {
	v := s.verdictOfFindings()
	unended := present.UnendedBlips(s.Summary.Blips, len(s.Summary.Clusters) > 1, s.Zone)
	if len(unended) > 0 {
		v = s.withFailingCalls(v, unended[0])
	}
	if n := s.Summary.Bodiless; n > 0 {
		v.Caveat = "The log has no body for " + words.Count(n, "write") + ", so it may hide weakened guards."
	} else if len(s.BlindSpots()) > 0 {
		v.Caveat = "The " + s.Summary.Input() + " does not show everything."
	}
	return v
}

func (s *Story) withFailingCalls(v Verdict, calls *finding.Finding) Verdict {
	if len(s.Incidents) == 0 {
		v.Tally = "Still failing"
	} else if lead := s.Incidents[0].Lead(); present.StateOf(lead) == present.Open && lead.Severity >= calls.Severity {
		v.Sentences = append(v.Sentences, calls.Summary)
		return v
	}
	v = Verdict{
		Tone: calls.Severity.String(), Tally: v.Tally, Headline: "Requests are still being rejected",
		Sentences: []string{calls.Summary}, Command: commandOf(calls),
	}
	v.Others, v.MoreOthers = s.mentions(nil)
	return v
}

func (s *Story) verdictOfFindings() Verdict {
	if len(s.Incidents) == 0 {
		return s.verdictOfNothing()
	}
	in := s.Incidents[0]
	f := in.Lead()
	v := Verdict{Tone: f.Severity.String(), Tally: Tally(s.Incidents)}
	if f.Severity == finding.Info {
		v.Headline = "Nothing urgent"
		v.Sentences = []string{s.summary(f), s.writesSeen()}
		return v
	}
	v.Headline = s.Headline(in)
	if n := s.openGuards(); n > 1 && f.Kind == finding.Weakened {
		v.Headline = words.Count(n, "guard") + " were weakened"
	}
	v.Sentences = append([]string{s.summary(f), s.course(f)}, s.decisions(in)...)
	v.Others, v.MoreOthers = s.mentions(f)
	v.Command = commandOf(f)
	if commands := in.Commands(); v.Command == nil && present.NeedsAction(f) && len(commands) > 0 {
		v.Command = commandOf(commands[0])
		v.Command.Purpose = in.Purpose(commands[0])
	}
	v.HasAdvice = f.Advice != "" && v.Command == nil && present.NeedsAction(f)
	if fixes := in.Fixed().Fixes; len(fixes) > 0 {
		v.Fix = fixes[0].Title
	}
	return v
}

func (s *Story) verdictOfNothing() Verdict {
	v := Verdict{Tone: "calm", Tally: "No findings", Headline: "No fights, lockouts or drift"}
	if s.Summary.Empty != "" {
		v.Tally = "Nothing to judge"
		v.Headline = strings.TrimSuffix(s.Summary.Empty, ".")
	} else if len(s.Summary.BlindSpots) > 0 {
		v.Headline += " in what the " + s.Summary.Input() + " shows"
	}
	v.Sentences = append(present.Blips(s.Summary.Blips, len(s.Summary.Clusters) > 1), s.writesSeen())
	return v
}

func (s *Story) openGuards() (n int) {
	for _, in := range s.Incidents {
		n += len(slices.DeleteFunc(in.Guards(), func(f *finding.Finding) bool { return !present.NeedsAction(f) }))
	}
	return n
}

// mentions has what else still needs someone, and what was critical. It leaves out the finding that is told already.
func (s *Story) mentions(told *finding.Finding) (first []Row, more int) {
	const mostMentions = 5
	var all []Row
	for i, in := range s.Incidents {
		findings := slices.Concat([]*finding.Finding{in.Lead(), in.Worst}, in.Guards())
		for _, f := range present.Distinct(findings, func(f *finding.Finding) *finding.Finding { return f }) {
			if f != told && (present.NeedsAction(f) || f.Severity == finding.Critical) {
				all = append(all, s.rowOf(i, present.Incident{Worst: f}))
			}
		}
	}
	return present.First(all, mostMentions)
}

func (s *Story) writesSeen() string {
	writes := 0
	for _, o := range s.Objects {
		for _, writer := range o.Writers {
			writes += writer.Writes
		}
	}
	from, to := s.Clip(s.Summary.From, s.Summary.To)
	return fmt.Sprintf("In %s, the %s shows %s to %s.", words.Period(to.Sub(from)), s.Summary.Input(),
		words.Count(writes, "write"), words.Count(len(s.Objects), "object"))
}
