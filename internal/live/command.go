package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/internal/pipeline"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/terminal"
)

const (
	// maxCharted bounds the facts that are kept for a report's charts. Findings do not depend on them.
	maxCharted   = 50_000
	maxEnded     = 1000
	mostChurning = 5
	mostBusy     = 10
	surveyEvery  = 5 * time.Second
)

// Command is "tussle live": one look at a cluster, for someone who is waiting.
type Command struct {
	Options
	// NamespaceFlag is -A, or -n and its value, if either was given.
	NamespaceFlag string
	// For is how long to watch. Zero is until the context ends.
	For time.Duration
	// Progress is where changes and findings are shown as they come.
	Progress *terminal.Printer

	clock    pipeline.Clock
	detector *detect.Detector
	screen   screen
	activity activity
	facts    []*fact.Packed
	ended    []finding.Finding
}

// Run returns the report, and the log that it rests on. An ended context only cuts the watching short.
func (c *Command) Run(ctx context.Context) (*report.Report, *report.Log, error) {
	began := time.Now()
	c.SurveyEvery = surveyEvery
	c.Rules = c.aimHere(pipeline.WithoutWaiting(pipeline.Within(c.Rules, c.For)), c.Cluster)
	source, err := Open(ctx, c.Options)
	if err != nil {
		return nil, nil, err
	}
	c.introduce(source, began)
	c.clock = pipeline.Clock{First: began, Latest: began}
	c.detector = pipeline.NewDetector(c.Cluster, c.Rules, source.Objects.Reviews()[0])
	c.detector.RecordChanges()
	source.Review = c.detector.Review
	if c.For > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.For)
		defer cancel()
	}
	source.Run(ctx, c.observe)
	source.lookAgain(ctx)
	c.screen.end()
	log := report.Log{Clusters: []report.Cluster{{Name: c.Cluster, Start: began, End: time.Now(), Facts: c.facts}}}
	return c.report(source, log), &log, nil
}

func (c *Command) introduce(source *Source, began time.Time) {
	length := "until Ctrl-C"
	if c.For > 0 {
		length = "for " + words.Period(c.For)
	}
	c.screen = screen{Printer: c.Progress, folded: time.Now()}
	c.screen.Wrap("", terminal.Bold,
		fmt.Sprintf("Watching %s in %s %s.", words.Count(source.Found, "object"), c.Cluster, length))
	if source.Found == 0 && len(c.Named) > 0 {
		source.note("empty", fmt.Sprintf("There was no %s in %s when the watch began.",
			strings.Join(c.Named, " or "), cmp.Or(c.Namespace, "any namespace")))
	}
	isNamespaced := func(t *target) bool { return t.Target.Resource.Namespaced }
	if c.NamespaceFlag != "" && len(c.Named) == 0 &&
		(len(c.Rules.Resources) == 0 || !slices.ContainsFunc(source.targets, isNamespaced)) {
		source.note("namespace", c.NamespaceFlag+" has no effect, as only cluster-wide objects are watched. "+
			`Name a type too, as in "tussle live deployments `+c.NamespaceFlag+`", or add --resources all.`)
	}
	for _, text := range slices.Concat(source.BlindSpots(), source.describeChurn()) {
		c.screen.warn(began, text)
	}
	source.Noted = func(text string) { c.screen.warn(time.Now(), text) }
}

func (c *Command) observe(ticks []pipeline.Tick) {
	if len(c.facts) > maxCharted {
		c.facts = slices.Clone(c.facts[len(c.facts)-maxCharted/2:])
	}
	now := time.Now()
	var writes []*fact.Fact
	for _, t := range ticks {
		c.clock.See(t, now)
		if t.Fact != nil && !t.Fact.IsSurvey() {
			c.facts = append(c.facts, t.Fact)
		}
		if t.Fact != nil && t.Fact.Shape().Write != nil {
			writes = append(writes, t.Fact.Shape())
			c.activity.add(t.Fact.Shape())
		}
	}
	output := pipeline.Detect(c.detector, c.clock.Step(now))
	c.screen.show(now, output, writes)
	if len(c.ended) < maxEnded {
		c.ended = append(c.ended, output.Ended()...)
	}
}

func (c *Command) report(source *Source, seen report.Log) *report.Report {
	log := &pipeline.Log{
		Log: seen, Tally: ingest.Tally{Objects: source.versions}, BlindSpots: source.BlindSpots(), Watched: source.watched,
	}
	result := log.Report(report.Window{}, func(report.Cluster) (*detect.Detector, []finding.Finding) {
		return c.detector, append(c.detector.Open(), c.ended...)
	})
	result.Waive(source.Objects.Waiver)
	s := &result.Summary
	s.Busiest = c.activity.busiest(mostBusy)
	s.BlindSpots = append(s.BlindSpots, source.describeChurn()...)
	s.BlindSpots = append(s.BlindSpots, source.describeHolding()...)
	s.Calls = source.meter.table()
	s.BlindSpots = append(s.BlindSpots, source.meter.blindSpots()...)
	s.BlindSpots = append(s.BlindSpots, fmt.Sprintf("To be found, a fight had to repeat three times in %s. "+
		`For a slower one, try --for 15m or "tussle watch --kube".`, words.Period(s.To.Sub(s.From))))
	return result
}

// churning is an object whose generation is huge for its age. That is the one trace which a fight leaves behind.
type churning struct {
	// name is as kubectl takes it, with the namespace if there is one.
	name       string
	generation int64
	age        time.Duration
}

func (s *Source) noteGeneration(object []byte) {
	// An autoscaler, or a deploy each hour, stays below these for years.
	const many, tooOften, huge = 100, 5 * time.Minute, 50_000
	metadata := gjson.GetBytes(object, "metadata")
	c := churning{
		name:       strings.ToLower(gjson.GetBytes(object, "kind").Str) + "/" + metadata.Get("name").Str,
		generation: metadata.Get("generation").Int(),
		age:        max(time.Second, time.Since(metadata.Get("creationTimestamp").Time())),
	}
	if namespace := metadata.Get("namespace").Str; namespace != "" {
		c.name += " in " + namespace
	}
	if c.generation >= huge || c.generation >= many && c.age/time.Duration(c.generation) <= tooOften {
		s.churning = append(s.churning, c)
	}
}

// describeChurn tells of the highest generations.
func (s *Source) describeChurn() (notes []string) {
	slices.SortFunc(s.churning, func(a, b churning) int { return cmp.Compare(b.generation, a.generation) })
	first, more := present.First(s.churning, mostChurning)
	for _, c := range first {
		notes = append(notes, fmt.Sprintf("%s is at generation %s after %s, or %s on average: "+
			"something keeps changing it, or did.",
			c.name, words.Number(c.generation), words.Period(c.age), present.Rate(int(c.generation), c.age)))
	}
	if more > 0 {
		notes = append(notes, "The generation is also unusually high for "+words.Count(more, "more object")+".")
	}
	return notes
}
