package historydb

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tussle/tussle/detect/finding"
)

// The limits of a decision. A longer silence belongs in the settings, where others can review it.
const (
	MaxMute   = 90 * 24 * time.Hour
	MaxReason = 500
	maxName   = 200
)

// Decided is a decision about one finding.
type Decided struct {
	Finding string `json:"finding"`
	finding.Decision
}

// Decisions returns the latest about each open finding, by its id.
func (db *DB) Decisions(ctx context.Context) (latest map[string]finding.Decision, err error) {
	err = db.read(ctx, func(t *tx) { latest = t.latestDecisions() })
	return latest, err
}

func (t *tx) latestDecisions() map[string]finding.Decision {
	latest := map[string]finding.Decision{}
	t.eachDecision(" WHERE (SELECT urgency FROM findings WHERE id = finding) > 0", nil,
		func(d Decided) { latest[d.Finding] = d.Decision })
	return latest
}

// eachDecision visits those that a WHERE clause selects, oldest first.
func (t *tx) eachDecision(where string, args values, visit func(Decided)) {
	var d Decided
	t.each("SELECT finding, at, action, decided_by, reason, until_at, lifted FROM decisions"+where+" ORDER BY at", args,
		values{&d.Finding, stamp{&d.At}, &d.Action, &d.By, &d.Reason, stamp{&d.Until}, &d.Lifted}, func() { visit(d) })
}

// showDecisions gives open findings what has been decided, of which the member that has them may not know yet.
func (t *tx) showDecisions(findings []Finding) {
	latest := t.latestDecisions()
	for i := range findings {
		if f := &findings[i]; f.Status == finding.Firing {
			show(&f.Finding, latest[f.ID])
		}
	}
}

func show(f *finding.Finding, d finding.Decision) {
	f.Decision = nil
	switch {
	case d.Mutes(time.Now()):
		f.Decision = &d
	case d.Action == finding.Accepted:
		f.Decision = &d
		f.Status = finding.Resolved
		f.ResolvedAt = f.LastSeen
		f.Resolution = d.Sentence(time.UTC)
	}
}

func (t *tx) lift(d Decided) {
	t.exec("UPDATE decisions SET until_at = ?, lifted = ? WHERE finding = ? AND at = ? AND lifted = ''",
		nanos(d.Until), d.Lifted, d.Finding, nanos(d.At))
}

// Mute keeps a finding from notifying anybody until a time, or until it gets worse. Given an incident's
// id, it mutes each of its open findings. It returns those that it muted.
func (db *DB) Mute(ctx context.Context, id string, until time.Time, by, reason string) ([]finding.Finding, error) {
	if period := time.Until(until); period <= 0 || period > MaxMute {
		return nil, QueryError("a mute must last for a period of at most 90 days, such as 2h")
	}
	d, err := newDecision(finding.Muted, by, reason)
	if err != nil {
		return nil, err
	}
	d.Until = until.UTC().Round(time.Second)
	return db.decide(ctx, id, "is over", func(t *tx, f *finding.Finding) bool {
		t.insertDecision(f, d)
		return true
	})
}

// Unmute ends the mutes that Mute would set for an id.
func (db *DB) Unmute(ctx context.Context, id, by string) ([]finding.Finding, error) {
	unmuting, err := newDecision(finding.Muted, by, "unmute")
	if err != nil {
		return nil, err
	}
	return db.decide(ctx, id, "is not muted", func(t *tx, f *finding.Finding) bool {
		if f.Decision == nil {
			return false
		}
		t.lift(Decided{f.ID, f.Decision.Lift(unmuting.By+" unmuted it", unmuting.At)})
		f.Decision = nil
		return true
	})
}

// Accept closes one finding as intended, and returns it.
func (db *DB) Accept(ctx context.Context, id, by, reason string) ([]finding.Finding, error) {
	d, err := newDecision(finding.Accepted, by, reason)
	if err != nil {
		return nil, err
	}
	return db.decide(ctx, id, "is over", func(t *tx, f *finding.Finding) bool {
		if f.ID != id {
			return false
		}
		if !f.Kind.CanBeAccepted() {
			t.fail(QueryError(fmt.Sprintf("only a weakened guard, a drift or a risk can be accepted, and %s is of kind %s: "+
				"mute it instead", id, f.Kind)))
		}
		t.insertDecision(f, d)
		return true
	})
}

func newDecision(action finding.Action, by, reason string) (finding.Decision, error) {
	oneLine := func(words string) string { return strings.Join(strings.Fields(text(words)), " ") }
	d := finding.Decision{Action: action, By: oneLine(by), Reason: oneLine(reason), At: time.Now().UTC()}
	switch {
	case d.By == "" || utf8.RuneCountInString(d.By) > maxName:
		return d, QueryError(fmt.Sprintf("say who you are, in at most %d characters", maxName))
	case d.Reason == "" || utf8.RuneCountInString(d.Reason) > MaxReason:
		return d, QueryError(fmt.Sprintf("give a reason, in at most %d characters", MaxReason))
	}
	return d, nil
}

func (t *tx) insertDecision(f *finding.Finding, d finding.Decision) {
	// Members' clocks differ, and the decision that is made last has to count as the latest.
	latest := t.number("SELECT max(at) FROM decisions WHERE finding = ?", f.ID)
	d.At = timeOf(max(nanos(d.At), latest+1))
	t.exec("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, '')",
		f.ID, nanos(d.At), string(d.Action), d.By, d.Reason, nanos(d.Until))
	show(f, d)
}

// decide offers each open finding that has the id, or is of that incident, and returns those that were changed.
// If none was, the error ends with whyNone.
func (db *DB) decide(
	ctx context.Context, id, whyNone string, change func(*tx, *finding.Finding) bool,
) (changed []finding.Finding, err error) {
	err = db.write(ctx, func(t *tx) {
		found := t.findingsWhere("id = ? OR incident = ? ORDER BY urgency DESC, first_at", text(id), text(id))
		if len(found) == 0 {
			t.fail(QueryError(fmt.Sprintf(`the history has no finding with the id %.64q; "tussle findings" lists them`, id)))
		}
		t.showDecisions(found)
		found = slices.DeleteFunc(found, func(f Finding) bool { return f.Status == finding.Resolved })
		if len(found) == 0 {
			t.fail(QueryError("the finding " + id + " is over"))
		}
		for _, f := range found {
			if change(t, &f.Finding) {
				changed = append(changed, f.Finding)
			}
		}
		if changed == nil {
			t.fail(QueryError("the finding " + id + " " + whyNone))
		}
	})
	if err != nil {
		return nil, err
	}
	return changed, nil
}
