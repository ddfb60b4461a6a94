package service

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/historydb"
	"github.com/tussle/tussle/internal/pipeline"
	"github.com/tussle/tussle/internal/store"
	"github.com/tussle/tussle/sinks"
)

// The shared codec has channels, which must not belong to the first bubble that uses it.
var _, _ = store.Decompress(store.Compress(nil))

// withHistory keeps one in a directory.
func (r *rig) withHistory(dir string) *rig {
	db, err := historydb.Open(dir)
	check(r.t, err)
	r.t.Cleanup(func() { check(r.t, db.Close()) })
	r.options.History = db
	r.options.SilentAfter = 0
	return r
}

// decide hands the worker what the history has, as the service does each second.
func (r *rig) decide() {
	latest, err := r.options.History.Decisions(r.t.Context())
	check(r.t, err)
	r.worker.decisions.Store(&latest)
}

func (r *rig) stood(id string) historydb.Finding {
	page, err := r.options.History.Findings(r.t.Context(), historydb.FindingQuery{Incident: id})
	check(r.t, err)
	return page.Items[slices.IndexFunc(page.Items, func(f historydb.Finding) bool { return f.ID == id })]
}

const fightFires = "east oscillation firing"

func mutedFight(t *testing.T, remind, period time.Duration) (*rig, finding.Finding) {
	r := newRig(t).withHistory(t.TempDir())
	r.settings.Outbox.Routes[0].Remind = remind
	r.start().deliver(batchOf("east", selectorFight(t)...))
	fight := *r.after(10*time.Second, fightFires)[0].Finding
	_, err := r.options.History.Mute(t.Context(), fight.ID, time.Now().Add(period), "on-call", "known")
	check(t, err)
	r.decide()
	return r, fight
}

func TestAMuteHoldsThroughARestartWithoutTheHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := mutedFight(t, time.Minute, 10*time.Minute)
		r.after(5 * time.Minute)
		check(t, r.stop())
		// Nothing hands the new worker any decision.
		r.start().after(4 * time.Minute)
		if d := r.worker.open()[0].Decision; d == nil || d.By != "on-call" {
			t.Errorf("the open finding shows %+v", d)
		}
		r.after(90*time.Second, fightFires)
	})
}

func TestWhatOutlastsItsMuteIsToldOnceMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := mutedFight(t, 0, time.Minute)
		r.after(55 * time.Second)
		if m := r.after(time.Minute, fightFires)[0]; m.Type != sinks.Reminder || m.Finding.Decision != nil {
			t.Errorf("sent %+v", m)
		}
		r.after(5 * time.Minute)
	})
}

func TestAMuteEndsWhenTheFindingGetsWorse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, fight := mutedFight(t, 0, time.Hour)
		r.after(time.Minute)
		r.worker.mu.Lock()
		c, _ := r.worker.clusters.Peek("east")
		r.worker.consume(c, pipeline.Output{Updates: []finding.Update{{Transition: finding.Widened, Finding: fight}}})
		r.worker.mu.Unlock()
		if sent := r.after(time.Minute); len(sent) != 1 || sent[0].Type != sinks.Escalated {
			t.Errorf("sent %+v", sent)
		}
		if stored := r.stood(fight.ID); stored.Decision != nil || stored.Decisions[0].Lifted != "it got worse" {
			t.Errorf("the history has %+v and %+v", stored.Decision, stored.Decisions)
		}
	})
}

func TestAHistoryThatCannotBeUsedDelaysNoAlertAndCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		obstacle := filepath.Join(dir, historydb.FileName)
		check(t, os.Mkdir(obstacle, 0o700))
		r := newRig(t).withHistory(dir).start()
		r.deliver(batchOf("east", selectorFight(t)...))
		fight := r.after(2*time.Second, fightFires)[0].Finding
		check(t, r.stop())
		isWaiting := func() bool {
			r.mu.Lock()
			defer r.mu.Unlock()
			for name := range r.stored {
				if strings.HasPrefix(name, historydb.EntryPrefix) {
					return true
				}
			}
			return false
		}
		if !isWaiting() || r.options.History.Stats.Failures.Load() == 0 {
			t.Fatal("nothing waits in the state, or nothing has failed")
		}

		check(t, os.Remove(obstacle))
		r.start().after(time.Minute)
		if stored := r.stood(fight.ID); stored.Transitions[0].Transition != finding.Fired || isWaiting() {
			t.Errorf("the history has %+v", stored.Transitions)
		}
	})
}
