package engine

import (
	"iter"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/incident"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/recent"
	"github.com/tussle/tussle/internal/words"
)

// Settings is what the rules share. Each family has its own thresholds too.
type Settings struct {
	Catalog *object.Catalog
	History history.Settings
	Resolve ResolveSettings
}

// ResolveSettings bounds the quiet time that resolves a finding, which is three times its longest gap.
type ResolveSettings struct {
	Min time.Duration `yaml:"min"`
	Max time.Duration `yaml:"max"`
}

// Cluster is what the rules share about one cluster, and runs them.
type Cluster struct {
	episodes
	admission.Surroundings
	Settings  Settings
	Rules     []Rule
	Histories *history.Table
	Deployers gitops.Table
	Incidents *incident.Open
	Unseen    Unseen
	Changes   ChangeLog
	Journal   Journal
	// Clock is the cluster's time, and Began the time at which the input begins. A stored state may lack that.
	Clock, Began time.Time
	// Doubting is set while facts are observed whose times may be false. Those end nothing, and prolong nothing.
	Doubting bool
	// Unsaved has the rules whose state may differ from what was last stored, and Relabelled says so of Namespaces.
	Unsaved    map[Rule]bool
	Relabelled bool

	name       string
	writeRules []WriteRule
	stateRules []StateRule
	changed    func(finding.Object)
	// batch numbers the calls of Observe, and behind has the histories that late writes have rewound.
	batch  int
	behind []*history.History
	seeds  *Seeds
	waives bool
	joiner history.Joiner
	webhooks
}

// NewCluster returns a Cluster that knows nothing. It tells changed of each object whose stored form may have changed.
func NewCluster(name string, rules []Rule, settings Settings, changed func(finding.Object)) *Cluster {
	c := &Cluster{
		name: name, Rules: rules, Settings: settings, changed: changed, Incidents: incident.NewOpen(),
		Unsaved: map[Rule]bool{}, Deployers: gitops.NewTable(changed),
		episodes: episodes{
			open:     recent.New[episode.Subject, *episode.Episode](maxEpisodes),
			resolved: recent.New[episode.Subject, episode.Resolved](maxEpisodes),
			byObject: map[finding.Object][]*episode.Episode{},
			waiting:  map[*episode.Episode][]finding.Transition{},
		},
	}
	c.writeRules = slices.Collect(RulesThat[WriteRule](c))
	c.stateRules = slices.Collect(RulesThat[StateRule](c))
	c.webhooks = newWebhooks(c)
	c.Histories = history.NewTable(settings.History, func(ref finding.Object) {
		changed(ref)
		c.touchWebhooks(ref)
	})
	return c
}

// RulesThat yields the rules that implement an interface.
func RulesThat[R Rule](c *Cluster) iter.Seq[R] {
	return func(yield func(R) bool) {
		for _, rule := range c.Rules {
			if able, implements := rule.(R); implements && !yield(able) {
				return
			}
		}
	}
}

// Observe runs the rules over facts, which it sorts.
// It unpacks a few at a time, so that most are garbage before the next are made.
func (c *Cluster) Observe(facts []*fact.Packed) {
	atOnce := 1024
	if history.HasWatched(facts) {
		atOnce = len(facts)
	}
	c.batch++
	for some := range slices.Chunk(history.Arrange(facts), atOnce) {
		c.observe(c.joiner.Join(history.Unpack(some)))
	}
}

func (c *Cluster) observe(arranged []*fact.Fact) {
	if len(arranged) > 0 {
		c.noteBeginning(arranged[0].At)
	}
	for _, f := range arranged {
		c.plantSeeds(f.At)
		switch {
		case f.Deployer != nil:
			c.Deployers.Note(f.Deployer)
		case f.Write == nil:
			c.followAPI(f)
			c.Journal.noteCall(f)
			for rule := range RulesThat[FactRule](c) {
				if rule.OnFact(c, f) {
					c.Unsaved[rule] = true
				}
			}
		case f.Write.Object.Name == "":
			c.Unseen.noteNameless(f.Write)
		default:
			c.observeWrite(f)
		}
	}
	c.CatchUp()
}

func (c *Cluster) observeWrite(f *fact.Fact) {
	switch h, placed := c.Histories.Insert(f, c.batch); placed {
	case history.Duplicate:
	case history.Completed:
		c.behind = words.AppendNew(c.behind, h)
	case history.TooLate:
		c.Unseen.TooLate++
	case history.InOrder, history.Late:
		c.Unseen.noteFact(f)
		if placed == history.InOrder || h.IsOverfull() {
			c.judge(h)
		} else if !slices.Contains(c.behind, h) {
			c.behind = append(c.behind, h)
		}
	}
}

// CatchUp replays the histories that late writes have rewound: once, however many there were.
// A rule calls it before it reads histories outside OnWrite and OnState.
func (c *Cluster) CatchUp() {
	behind := c.behind
	c.behind = nil
	for _, h := range behind {
		if h.IsBehind() && c.Histories.Find(h.Object) == h {
			c.judge(h)
		}
	}
}

// judge runs the rules over the entries of a history that they have not seen since it was last rewound.
func (c *Cluster) judge(h *history.History) {
	var altered *history.Entry
	// Writes long after every new one were judged before, and judging them again would end what is open.
	horizon := h.NewestUnseen().Add(c.Settings.Resolve.Min)
	for h.IsBehind() {
		step := h.Next()
		c.Unseen.noteGap(step.Entry)
		c.Unseen.noteMixing(&step)
		if step.At.After(horizon) {
			continue
		}
		step.Claim(history.Seen)
		for _, rule := range c.writeRules {
			_, seesRoutine := rule.(RoutineRule)
			if step.Outcome != history.Found && (step.Design != object.Routine || seesRoutine) {
				rule.OnWrite(c, &step)
			}
		}
		if step.IsNew {
			c.Changes.note(c, &step)
			c.endAcceptances(&step)
		}
		if step.IsNew && step.IsTooWide() {
			c.Unseen.TooWide++
		}
		if step.MayAlterState {
			altered = step.Entry
		}
	}
	c.touchWebhooks(h.Object)
	if altered != nil {
		c.judgeState(h, altered.Evidence)
	}
	c.Journal.noteWrites(h)
	c.Histories.Trim(h)
}

func (c *Cluster) judgeState(h *history.History, cause fact.Evidence) {
	for _, rule := range c.stateRules {
		rule.OnState(c, h, cause)
	}
}

// AdvanceTo moves the clock, which never goes back.
func (c *Cluster) AdvanceTo(now time.Time) {
	c.noteBeginning(now)
	c.Clock = fact.Later(c.Clock, now)
	if due := c.joiner.Due(now); len(due) > 0 {
		c.batch++
		c.observe(history.Arrange(due))
	}
	c.plantSeeds(c.Clock)
	c.Advance()
}

// Resume judges a restored state again, since the settings may have changed meanwhile.
func (c *Cluster) Resume() {
	for rule := range RulesThat[RestoreRule](c) {
		rule.OnRestore(c)
		c.Unsaved[rule] = true
	}
	if c.Clock.IsZero() {
		return
	}
	c.plantSeeds(c.Clock)
	for _, h := range c.Histories.All() {
		c.judgeState(h, fact.Evidence{At: c.Clock})
	}
}

func (c *Cluster) noteBeginning(at time.Time) {
	if at.Before(c.Began) || c.Began.IsZero() && c.Clock.IsZero() {
		c.Began = at
	}
}
