package story

import (
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
)

// Headline is about what is still going on in an incident, even if something worse is over.
func (s *Story) Headline(in present.Incident) string {
	if lead := in.Lead(); lead != in.Worst {
		return s.Headline(present.Incident{Worst: lead}) + ", after a " + strings.ToLower(in.Worst.Kind.Info().Title)
	}
	f := in.Worst
	subject := SubjectOf(in) + s.inCluster(f.Cluster)
	requests := words.Count(s.counts(f).Requests, "request")
	switch unit := f.Kind.Info().Unit; {
	case present.IsFight(f) && present.IsGuess(f):
		return words.Count(len(f.Writers), "writer") + " likely fought over " + subject
	case present.IsFight(f):
		return words.Count(len(f.Writers), "writer") + " fought over " + subject
	case unit == finding.UnitWrite:
		return "One writer kept rewriting " + subject
	case present.Redirects(f):
		return "Requests now go to a new address: " + subject
	case f.Kind == finding.Weakened:
		return "A guard was weakened: " + subject
	case present.IsState(f):
	case unit == finding.UnitRejected && f.Recovering:
		return "Requests pass again, after the webhook " + subject + " blocked " + requests
	case unit == finding.UnitRejected:
		return "The webhook " + subject + " failed, and blocked " + requests
	case unit == finding.UnitUnchecked:
		return "The webhook " + subject + " failed, and let " + requests + " through unchecked"
	case unit == finding.UnitConflict, unit == finding.UnitRefusal:
		return "Writes to " + subject + " were refused"
	}
	return f.Kind.Info().Title + ": " + subject
}

// summary says so where the detector's sentence covers more than the time shown.
func (s *Story) summary(f *finding.Finding) string {
	if s.beganEarlier(f) && present.CountsCalls(f) {
		return f.Summary + ". That counts from its start, before the time shown."
	}
	return f.Summary + "."
}

// course says when a finding began, and how it stood at the end of its cluster's log.
func (s *Story) course(f *finding.Finding) string {
	began := "It began at "
	if f.UnderWay {
		began = "It was already under way at "
	}
	course := began + present.Time(f.FirstSeen, s.Zone) + s.ending(f)
	// An acceptance is told among the decisions.
	if f.Resolution != "" && (f.Decision == nil || f.Decision.Action != finding.Accepted) {
		course += " " + f.Resolution
	}
	return course
}

func (s *Story) ending(f *finding.Finding) string {
	end, endName := s.Ends[f.Cluster], "the end of the "+s.Summary.Input()
	if s.Summary.IsHistory {
		endName = "the cluster's latest event"
	}
	if until := s.filter.Window.Until; !until.IsZero() && until.Before(end) {
		end, endName = until, "the end of the time shown"
	}
	last := present.Time(f.LastSeen, s.Zone)
	switch pause := present.Pause(f, end); {
	case f.Status == finding.Resolved:
		return " and was over after " + words.Period(f.LastSeen.Sub(f.FirstSeen)) + "."
	case f.Recovering && f.Repair != "":
		return ", and the last call failed at " + last + "."
	case f.Recovering && present.CountsCalls(f):
		return ". The last call failed at " + last + ", and requests have passed since."
	case f.Recovering:
		return " and has been fixed, but too recently to be sure that the fix will last."
	case present.IsState(f):
		return " and had not been fixed by " + endName + "."
	case pause > 0:
		return " and was last seen at " + last + ", " + words.Period(pause) + " before " + endName + "."
	}
	return " and was still going on at " + endName + "."
}
