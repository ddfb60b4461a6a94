package detect

import (
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Detector finds trouble in the facts of one cluster. It is not safe for concurrent use.
//
// Feed it with Observe, move its clock with Advance, and collect the results from Updates.
// Its memory is bounded, but for updates and changes that are not yet collected.
type Detector struct {
	cluster    string
	rules      Rules
	driftRules []DriftRule
	clock      time.Time

	histories *simplelru.LRU[Object, *history]
	// entries is the length of all histories' logs together.
	entries int
	// batch numbers the calls of Observe, and rewound has the histories that wait to be replayed.
	batch    int
	rewound  []*history
	episodes *simplelru.LRU[subject, *episode]
	// nextDue is no later than any episode's Due. Zero means that none is due.
	nextDue time.Time
	// spent holds, for each subject, the last evidence of its latest finished episode.
	spent        *simplelru.LRU[subject, time.Time]
	callKeys     *simplelru.LRU[uint64, struct{}]
	declarations *simplelru.LRU[declarationKey, *declaration]

	// seeds waits for the first time that the detector hears of.
	seeds      *Objects
	namespaces namespaceLabels
	hazards    *simplelru.LRU[*part, assessment]

	unseen    unseen
	evictions int64

	updates       []pendingUpdate
	changes       []Change
	recordChanges bool
}

type pendingUpdate struct {
	transition Transition
	episode    *episode
}

// New returns a Detector for one cluster, under rules that have passed Validate.
func New(cluster string, rules Rules) *Detector {
	return &Detector{
		cluster:      cluster,
		rules:        rules,
		driftRules:   rules.driftRules(),
		histories:    must(simplelru.NewLRU[Object, *history](maxObjects, nil)),
		episodes:     must(simplelru.NewLRU[subject, *episode](maxEpisodes, nil)),
		spent:        must(simplelru.NewLRU[subject, time.Time](maxEpisodes, nil)),
		callKeys:     must(simplelru.NewLRU[uint64, struct{}](maxCallKeys, nil)),
		declarations: must(simplelru.NewLRU[declarationKey, *declaration](maxDeclarations, nil)),
		hazards:      must(simplelru.NewLRU[*part, assessment](maxFields*2, nil)),
	}
}

// Observe takes facts in any order and with any repeats. Facts that arrive in a later call than
// newer ones are folded into the history and the open findings. It does not move the clock.
func (d *Detector) Observe(facts []*Fact) {
	d.batch++
	for _, fact := range arrange(facts) {
		d.plantSeeds(fact.at)
		switch {
		case fact.call != nil:
			d.observeCall(fact)
		case fact.declaration != nil:
			d.observeDeclaration(fact)
		case fact.write.object.Name == "":
			d.unseen.noteNameless(fact.write)
		default:
			d.observeWrite(d.historyOf(fact.write.object), fact)
		}
	}
	d.catchUp()
}

func (d *Detector) observeWrite(h *history, fact *Fact) {
	switch placed := h.insert(fact, d.batch); placed {
	case duplicate:
	case tooLate:
		d.unseen.TooLate++
	case late, inOrder:
		d.entries++
		d.unseen.noteWrite(fact.write)
		if placed == inOrder || len(h.log) > 2*maxLog {
			d.analyse(h)
		} else {
			d.rewound = appendNew(d.rewound, h)
		}
	}
}

// catchUp replays the histories that late writes have rewound: once, however many there were.
func (d *Detector) catchUp() {
	for _, h := range d.rewound {
		if kept, _ := d.histories.Peek(h.object); kept == h && h.analysed < len(h.log) {
			d.analyse(h)
		}
	}
	d.rewound = nil
}

// analyse runs every rule over the entries of a history that they have not seen since it was last rewound.
func (d *Detector) analyse(h *history) {
	var latest *entry
	// A write with a false time stays last in the log. Judging it again at each replay would end what is open.
	horizon := h.newestUnseen().Add(d.rules.Resolve.Min)
	for i := h.analysed; i < len(h.log); i++ {
		e := h.log[i]
		wasKnown := h.lineage.live() != nil
		provenNoOps := h.lineage.apply(e)
		d.unseen.noteGap(e)
		if e.at.After(horizon) {
			h.holds.absorb(e, &d.rules.Oscillation)
			continue
		}
		d.watchFields(h, i)
		d.watchAnswers(h, i)
		d.tallyFight(h, i)
		if e.claim(seen) {
			d.watchApply(h, i)
			d.watchLoop(h, i, provenNoOps)
			d.noteChange(h, e)
		}
		d.watchStorm(h, i)
		if e.write.succeeded() && (e.tellsOfChange() || h.seed != nil || provenNoOps > 0 || !wasKnown) {
			h.seed, latest = nil, e
		}
	}
	h.analysed = len(h.log)
	if latest != nil {
		d.reviewState(h, latest.evidence())
	}
	d.entries -= len(h.log)
	h.trim(&d.rules)
	d.entries += len(h.log)
	for d.entries > maxEntries {
		d.evictHistory()
	}
}

// reviewState runs the rules that judge an object's state, not the writes to it.
func (d *Detector) reviewState(h *history, cause evidence) {
	d.reviewRisk(h, cause)
	d.reviewDrift(h, cause)
}

func (d *Detector) historyOf(object Object) *history {
	h, known := d.histories.Get(object)
	if !known {
		if d.histories.Len() == maxObjects {
			d.evictHistory()
		}
		h = &history{object: object}
		d.histories.Add(object, h)
	}
	return h
}

func (d *Detector) evictHistory() {
	_, h, _ := d.histories.RemoveOldest()
	d.entries -= len(h.log)
	d.evictions++
}

// Advance moves the cluster's clock, which never goes back. That alone can fire a drift and resolve findings.
func (d *Detector) Advance(now time.Time) {
	if now.IsZero() {
		return
	}
	d.clock = later(d.clock, now.UTC())
	d.plantSeeds(d.clock)
	if d.nextDue.IsZero() || d.clock.Before(d.nextDue) {
		return
	}
	d.nextDue = time.Time{}
	byDue := d.episodes.Values()
	slices.SortStableFunc(byDue, func(a, b *episode) int { return a.Due.Compare(b.Due) })
	for _, e := range byDue {
		if d.settle(e, d.clock.Add(-e.Lag)) {
			d.schedule(e, e.Due)
		}
	}
}

// Clock returns the latest time given to Advance.
func (d *Detector) Clock() time.Time { return d.clock }

// Evictions counts what the detector's tables have dropped for lack of room.
func (d *Detector) Evictions() int64 { return d.evictions }
