package story

import (
	"slices"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

// Row is an incident's line in a list, with its worst finding.
type Row struct {
	*finding.Finding
	// Number is its place among the Incidents, from 1.
	Number               int
	Title, Subject, When string
	// InCluster is empty unless there are several. Lede says what happened.
	InCluster, Lede string
	State           present.State
}

// Incident is its worst finding told in full, and the others in brief.
type Incident struct {
	Row
	// Course says how it ended.
	Where, Span, Course string
	Decisions, Related  []string
	// Guards has the weakened ones, each with its own command. Commands has those of the other findings.
	Guards                   []Guard
	Commands                 []Command
	MoreGuards, MoreCommands int
	// FiguresOf names the object that the impact and the fields are about, where the incident has several.
	FiguresOf   string
	Impact      []Figure
	Comparisons []Comparison
	MoreFields  int
	// Start is the write with which it began and End the one with which it ended, where the log shows them.
	Start, End *Write
	// Fixes and ToDo begin with those of what is still going on, where the worst finding is over.
	Fixes []finding.Fix
	// FurtherFixes has the patches that its other objects need as well.
	FurtherFixes []finding.Fix
	MoreFixes    int
	// Happened is what else is known, and RestsOn what the finding was judged from.
	Happened, ToDo []string
	RestsOn        string
	Parties        []Party
}

// Party is one of a finding's writers.
type Party struct{ Name, Words string }

var restsOn = map[finding.Basis]string{
	finding.Bodies:   "It rests on the objects themselves, as the log recorded them.",
	finding.Metadata: "It rests on the requests and their answers, and not on the objects themselves.",
	finding.Versions: "It rests on a watch of the API, which names field managers but not users.",
}

// Row returns the line of the incident with an index.
func (s *Story) Row(index int) Row { return s.rowOf(index, s.Incidents[index]) }

func (s *Story) rowOf(index int, in present.Incident) Row {
	f := in.Worst
	return Row{
		Finding: f, Number: index + 1, Title: f.Kind.Info().Title, Subject: SubjectOf(in), State: in.State(),
		InCluster: s.inCluster(f.Cluster), When: present.Time(f.FirstSeen, s.Zone), Lede: s.summary(f),
	}
}

// SubjectOf names the webhook where that is what failed.
func SubjectOf(in present.Incident) string {
	if present.CountsCalls(in.Worst) {
		return in.Worst.Webhook
	}
	return in.Subject()
}

// Incident tells the one with an index.
func (s *Story) Incident(index int) Incident {
	const mostCommands, mostGuards = 10, 20
	group := s.Incidents[index]
	f := group.Worst
	in := Incident{
		Row: s.Row(index), Where: s.Where(report.Subject{Cluster: f.Cluster, Object: f.Object}),
		Span: present.Span(f.FirstSeen, f.LastSeen, s.Zone), Course: s.course(f), Decisions: s.decisions(group),
		Related: group.WithoutGuards().Related(), Impact: s.impact(f), RestsOn: restsOn[f.Basis],
		Happened: slices.Clone(f.Details), Fixes: group.Fixed().Fixes,
		ToDo: words.AppendNew(present.Paragraphs(group.Lead().Advice), present.Paragraphs(f.Advice)...),
	}
	in.Guards, in.MoreGuards = present.First(s.guards(group), mostGuards)
	in.Commands, in.MoreCommands = present.First(commands(group), mostCommands)
	in.Comparisons, in.MoreFields = compare(f, s.StepsOf(f))
	in.FurtherFixes, in.MoreFixes = group.FurtherFixes()
	in.Start, in.End = s.startAndEnd(f)
	if len(group.Objects()) > 1 {
		in.FiguresOf = present.Subject(f)
	}
	if present.CountsCalls(f) && f.Object.Name != "" {
		in.Where = "in " + f.Object.Name + ", a " + in.Where
	}
	if s.beganEarlier(f) && len(in.Happened) > 0 {
		in.Happened = slices.Insert(in.Happened, 0, "Any count here includes what came before the time shown.")
	}
	if present.IsGuess(f) && len(in.ToDo) > 0 {
		in.ToDo = slices.Insert(in.ToDo, 0, "The log has no bodies, so check first what these writes change. "+
			"If the finding holds, do the following.")
	}
	for _, p := range f.Writers {
		identity := present.Identity(p.Writer, "")
		if share := present.Share(p); share != "" && !s.beganEarlier(f) {
			identity += ": " + share
		}
		in.Parties = append(in.Parties, Party{present.Name(p), identity})
	}
	return in
}

// decisions tells each mute and acceptance once. It names the finding unless all have the same.
func (s *Story) decisions(in present.Incident) (sentences []string) {
	const mostDecisions = 10
	sentence := func(f *finding.Finding) string { return f.Decision.Sentence(s.Zone) }
	groups := present.Group(in.Findings(), sentence)
	for _, alike := range groups[:min(len(groups), mostDecisions)] {
		switch f := alike[0]; {
		case f.Decision == nil:
		case len(groups) == 1:
			sentences = append(sentences, sentence(f))
		default:
			subject := present.Incident{Worst: f, Others: alike[1:]}.Subject()
			sentences = append(sentences, f.Kind.Info().Title+" on "+subject+": "+sentence(f))
		}
	}
	return sentences
}
