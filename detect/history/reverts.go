package history

import (
	"regexp"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/object"
)

// A round is the time until a field has the same writer again. Work that comes round slowly is no fight.
const shortRound, longRound = 30 * time.Second, 10 * time.Minute

// Revert is one writer's overwriting of another's change.
type Revert struct {
	Undone, Undoing *Ownership
}

// Loser is whose change was undone.
func (r Revert) Loser() *fact.Actor { return r.Undone.Last.Who }

// Winner is who undid it.
func (r Revert) Winner() *fact.Actor { return r.Undoing.First.Who }

// At is when it was undone.
func (r Revert) At() time.Time { return r.Undoing.First.At }

// Delay is how long the change had stood.
func (r Revert) Delay() time.Duration { return r.At().Sub(r.Undone.Last.At) }

// LatestRevert reports whether the present owner got the field by a revert.
func (f *FieldOwners) LatestRevert() (Revert, bool) { return f.revertAt(len(f.turns) - 1) }

// RevertsAfter lists the reverts later than start.
func (f *FieldOwners) RevertsAfter(start time.Time) []Revert {
	var found []Revert
	for i := range f.turns {
		if r, ok := f.revertAt(i); ok && r.At().After(start) {
			found = append(found, r)
		}
	}
	return found
}

// IsFast reports whether the latest two rounds, of two reverts each, took less than a minute each.
func (f *FieldOwners) IsFast() bool {
	const rounds = 2
	newest := len(f.turns) - 1
	earlier, ok := f.revertAt(newest - 2*rounds)
	return ok && f.turns[newest].First != nil && f.turns[newest].First.At.Sub(earlier.At()) < rounds*time.Minute
}

func (f *FieldOwners) revertAt(i int) (Revert, bool) {
	if i < 1 || f.turns[i].First == nil || f.turns[i-1].Last == nil {
		return Revert{}, false
	}
	r := Revert{Undone: &f.turns[i-1], Undoing: &f.turns[i]}
	switch {
	case f.isHandover(r, i):
		return r, false
	case !r.Undoing.Restores && r.Delay() > f.settings.Overwrite:
		return r, false
	case r.Loser().SameWriter(r.Winner()) && r.Undoing.First.changesApplication():
		return r, r.Undoing.Restores
	case r.Undoing.isAnotherHPA:
		return r, true
	case r.Loser().SameWriter(r.Winner()) && r.Undoing.First.hidesReplica():
		return r, f.keepsReturningAt(i)
	case r.Loser().SameWriter(r.Winner()):
		// One CI user's runners also differ by address and may take turns. They move values
		// forward at their own pace, whereas replicas put theirs back or react at once.
		likeReplicas := r.Winner().Pod != "" || r.Undoing.Restores || r.Delay() <= f.settings.ReactWithin ||
			f.Field.Name == object.CABundle
		return r, likeReplicas && f.alternatesAt(i) || f.insists(r.Loser()) && f.insists(r.Winner())
	case f.Field == object.Itself:
		return r, !r.Loser().SameProgram(r.Winner())
	}
	return r, true
}

// keepsReturningAt reports whether one manager soon went back to an earlier value. A healthy
// controller does that to a gauge, or to its progress on each pass, so there the whole round must be quick.
func (f *FieldOwners) keepsReturningAt(i int) bool {
	turn, roundStart := &f.turns[i], f.turns[max(0, i-2)].Last
	if roundStart == nil || !turn.Restores {
		return false
	}
	longest, change := f.settings.Overwrite, object.Delta{Field: f.Field, From: turn.From, To: turn.To}
	if isProgress(change) || turn.First.roleOf(change).IsGauge() {
		longest = f.settings.ReactWithin
	}
	return turn.First.At.Sub(roundStart.At) <= 2*longest
}

// identities is what a status says about where the object is reached or run, and not about how far work has got.
var identities = regexp.MustCompile(`(?i)loadBalancer|address|hostname|(\b|[a-z])(IPs?|url|host|leader|endpoints?)$`)

func isProgress(change object.Delta) bool {
	section, _ := object.CutSegment(change.Field.Name)
	return section == fact.Status && (change.Adds() || change.Removes() || !identities.MatchString(change.Field.Name))
}

// isHandover reports whether one writer only carried on from another, as many do on ordinary objects.
func (f *FieldOwners) isHandover(r Revert, i int) bool {
	e := r.Undoing.First
	if !e.Write.Schema.Ordinary {
		return false
	}
	if f.Field == replicas && r.sharesScaling() || areStepsOfOne(r.Loser(), r.Winner()) {
		return true
	}
	atOnce := r.Delay() <= f.settings.ReactWithin
	change := object.Delta{Field: f.Field, From: r.Undoing.From, To: r.Undoing.To}
	// Controllers pass a phase or a condition on to each other, and begin again with the next piece of work.
	began := f.turns[max(0, i-2)].First
	if isProgress(change) && (i < 2 || began == nil || e.At.Sub(began.At) > longRound) {
		return true
	}
	switch e.roleOf(change) {
	case object.Asked:
		return !atOnce || !change.Sets()
	case object.Handed:
		set := f.turns[max(0, i-2)].Last
		clearedAtOnce := i >= 2 && set != nil && r.Undone.First.At.Sub(set.At) <= f.settings.ReactWithin
		// Objects and their finalizers come and go with each piece of work, so there the round must be short.
		longest := f.settings.Overwrite
		if f.Field == object.Itself || f.Field.IsWithin(object.MetadataField(object.Finalizers, "")) {
			longest = shortRound
		}
		isAnew := e.Write.Creates() && f.Field != object.Itself
		return !change.Sets() || !atOnce && (isAnew || !clearedAtOnce || r.Delay() > longest)
	}
	return !atOnce && !r.Undoing.Restores
}

// areStepsOfOne reports whether two writers are one user's kubectl, which has a manager for each of its commands.
func areStepsOfOne(a, b *fact.Actor) bool {
	return a.User != "" && a.UsesKubectl() && a.SameProgram(b) && a.Manager != b.Manager
}

// alternatesAt reports whether ownerships i-1 and i lie in a run A, B, A, B.
func (f *FieldOwners) alternatesAt(i int) bool {
	same := func(a, b *Entry) bool { return a != nil && b != nil && a.Who.SameReplica(b.Who) }
	for start := max(0, i-3); start < i && start+3 < len(f.turns); start++ {
		run := f.turns[start:]
		if same(run[0].First, run[2].First) && same(run[1].First, run[3].First) {
			return true
		}
	}
	return false
}

// insists reports whether a replica has come back to set a value that is its own alone.
// Three replicas that disagree need never alternate in pairs.
func (f *FieldOwners) insists(who *fact.Actor) bool {
	var own, others []object.Value
	for _, turn := range f.turns {
		if turn.First != nil && turn.First.Who.SameReplica(who) {
			own = append(own, turn.To)
		} else {
			others = append(others, turn.To)
		}
	}
	return len(own) >= 2 && len(slices.Compact(own)) == 1 && !slices.Contains(others, own[0])
}

// WithoutBystanders keeps the reverts among writers who each owned the field more than once.
// Someone who edited it once in the middle of a fight is no party to that fight.
func WithoutBystanders(all []Revert) []Revert {
	turns := map[string][]*Ownership{}
	for _, r := range all {
		for _, turn := range []*Ownership{r.Undone, r.Undoing} {
			if writer := turn.First.Who.WriterKey(); !slices.Contains(turns[writer], turn) {
				turns[writer] = append(turns[writer], turn)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(r Revert) bool {
		return len(turns[r.Loser().WriterKey()]) < 2 || len(turns[r.Winner().WriterKey()]) < 2
	})
}
