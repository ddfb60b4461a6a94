package live

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/pipeline"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report/terminal"
	"github.com/tussle/tussle/sinks/report/timeline"
)

const (
	// A change is shown until its writer has made mostRepeats to the same fields, and mostChanges in each foldEvery.
	mostRepeats, mostChanges = 2, 12
	foldEvery                = 5 * time.Second
	// Once more than mostObjects have changed within crowdedFor, summaries stand in for changes. As many findings
	// are announced in that time, and any that is critical.
	mostObjects   = 5
	crowdedFor    = time.Minute
	mostFields    = 6
	maxRemembered = 10_000
	indent        = "          "
)

// screen tells a person what happens while they wait for the report.
type screen struct {
	*terminal.Printer
	mu sync.Mutex
	// repeats counts the changes by object, writer and fields.
	repeats map[string]int
	// recent, shown and unannounced count since the last fold, which was at folded.
	recent             activity
	shown, unannounced int
	folded             time.Time
	// changed and announced count since cleared.
	changed   map[finding.Object]bool
	announced int
	cleared   time.Time
}

// show tells of what the detector has made of some writes, and of objects that were listed.
func (s *screen) show(now time.Time, output pipeline.Output, writes []*fact.Fact) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.cleared) >= crowdedFor {
		s.changed = map[finding.Object]bool{}
		s.announced = 0
		s.cleared = now
	}
	listed := map[finding.Object]bool{}
	for _, f := range writes {
		s.recent.add(f)
		listed[f.Write.Object] = f.Write.Verb == fact.Get
	}
	for _, change := range output.Changes {
		s.change(&change, listed[change.Object])
	}
	for _, update := range output.Updates {
		s.update(now, &update.Finding)
	}
	if now.Sub(s.folded) >= foldEvery {
		s.fold(now)
	}
}

func (s *screen) end() {
	s.fold(time.Now())
	s.Line()
}

func (s *screen) stamp(at time.Time) string {
	return s.Paint(terminal.Dim, at.In(s.Zone).Format(time.TimeOnly)) + "  "
}

func (s *screen) warn(at time.Time, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Wrap(at.In(s.Zone).Format(time.TimeOnly)+"  ", terminal.Yellow, text)
}

// change shows one change. A list reveals only those that no watch has seen.
func (s *screen) change(c *finding.Change, listed bool) {
	if len(s.changed) <= mostObjects {
		s.changed[c.Object] = true
	}
	if len(s.changed) > mostObjects {
		return
	}
	key := fmt.Sprint(c.Object, c.Writer)
	for _, field := range c.Fields {
		key += " " + field.Path
	}
	if s.repeats == nil || len(s.repeats) == maxRemembered {
		s.repeats = map[string]int{}
	}
	if c.Repeats > 0 || s.repeats[key] >= mostRepeats || s.shown >= mostChanges {
		return
	}
	s.repeats[key]++
	s.shown++
	who := c.Writer.Label(nil)
	if listed {
		who = "while the watch was disconnected"
	}
	where := c.Object.Noun() + "/" + present.ObjectName(c.Object)
	s.Line(s.stamp(c.Time), s.Paint(terminal.Bold, who), "  ", present.Safe(where))
	timeline.WriteChanges(s.Printer, indent, c.Fields, mostFields)
}

// fold sums up the time since it was last called, if not all of that was shown.
func (s *screen) fold(now time.Time) {
	if s.recent.changes > s.shown {
		top := s.recent.busiest(1)[0]
		text := fmt.Sprintf("… %s to %s in %s. Busiest: %s, with %s by %s.",
			words.Count(s.recent.changes, "change"), words.Count(len(s.recent.objects), "object"),
			words.Period(max(now.Sub(s.folded), time.Second)), top.Name(), words.Number(top.Changes), top.Who())
		s.Wrap(now.In(s.Zone).Format(time.TimeOnly)+"  ", terminal.Dim, text)
	}
	if s.unannounced > 0 {
		s.Line(s.stamp(now), s.Paint(terminal.Yellow,
			"! "+words.Count(s.unannounced, "more finding")+" began or changed, as the report will show."))
	}
	s.recent = activity{}
	s.shown = 0
	s.unannounced = 0
	s.folded = now
}

// update leaves mere information to the report.
func (s *screen) update(now time.Time, f *finding.Finding) {
	if f.Severity == finding.Info {
		return
	}
	if s.announced >= mostObjects && f.Severity < finding.Critical {
		s.unannounced++
		return
	}
	s.announced++
	title, style := strings.ToUpper(f.Severity.String()), terminal.SeverityStyles[f.Severity]
	if f.Status == finding.Resolved {
		title, style = "OVER", terminal.Green
	}
	s.Line(s.stamp(now), s.Paint(style, "! "+title+" "+f.Kind.Info().Title), "  ", present.Safe(present.Subject(f)))
	if f.Status == finding.Firing {
		s.Wrap(indent, terminal.Plain, f.Summary)
	}
}
