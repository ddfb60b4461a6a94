package detect

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// snapshotVersion rises with any change that an older release could misread. Every version
// ever released must stay readable, and has a fixture in testdata.
const snapshotVersion = 1

// snapshot is a Detector's stored form. Lists that come from an LRU are oldest first.
type snapshot struct {
	Version int       `json:"version"`
	Clock   time.Time `json:"clock,omitzero"`
	tables
	Histories    []storedHistory `json:"histories,omitempty"`
	Episodes     []*episode      `json:"episodes,omitempty"`
	Spent        []spentSubject  `json:"spent,omitempty"`
	CallKeys     []uint64        `json:"callKeys,omitempty"`
	Declarations []*declaration  `json:"declarations,omitempty"`
	Unseen       unseen          `json:"unseen"`
	Evictions    int64           `json:"evictions,omitempty"`
}

type spentSubject struct {
	Subject subject   `json:"subject"`
	Until   time.Time `json:"until"`
}

type storedHistory struct {
	Object   Object        `json:"object"`
	Log      []storedWrite `json:"log,omitempty"`
	Last     *storedWrite  `json:"last,omitempty"`
	Deletion *storedWrite  `json:"deletion,omitempty"`
	Lost     bool          `json:"lost,omitempty"`
	Horizon  time.Time     `json:"horizon,omitzero"`
	Streaks  []*streak     `json:"streaks,omitempty"`
}

// MarshalBinary returns the detector's state, without its rules, its seeds, and updates or changes not yet collected.
func (d *Detector) MarshalBinary() ([]byte, error) {
	s := snapshot{
		Version: snapshotVersion, Clock: d.clock, Episodes: d.episodes.Values(), CallKeys: d.callKeys.Keys(),
		Declarations: d.declarations.Values(), Unseen: d.unseen, Evictions: d.evictions,
	}
	for _, about := range d.spent.Keys() {
		s.Spent = append(s.Spent, spentSubject{about, d.spentUntil(about)})
	}
	p := newPacker(&s.tables)
	for _, h := range d.histories.Values() {
		stored := storedHistory{
			Object: h.object, Last: p.packFact(h.origin.last), Deletion: p.packFact(h.origin.deletion),
			Lost: h.origin.lost, Horizon: h.horizon, Streaks: h.streaks,
		}
		for _, e := range h.log {
			packed := p.packFact(e.Fact)
			packed.Marks = e.marks
			stored.Log = append(stored.Log, *packed)
		}
		s.Histories = append(s.Histories, stored)
	}
	return json.Marshal(s)
}

// UnmarshalBinary restores the state of a detector that has observed nothing yet.
func (d *Detector) UnmarshalBinary(data []byte) error {
	var s snapshot
	err := json.Unmarshal(data, &s)
	if s.Version > snapshotVersion {
		return fmt.Errorf("the detector's state has format %d, and this release reads up to %d: use a newer tussle", s.Version, snapshotVersion)
	}
	if err == nil {
		err = d.restore(&s)
	}
	if err != nil {
		return fmt.Errorf("the detector's state is damaged: %w", err)
	}
	return nil
}

func (d *Detector) restore(s *snapshot) error {
	if s.Version < 1 || slices.Contains(s.Episodes, nil) || slices.Contains(s.Declarations, nil) {
		return errors.New("it has no version or an empty record")
	}
	d.clock, d.unseen, d.evictions = s.Clock, s.Unseen, s.Evictions
	u := newUnpacker(&s.tables)
	for _, stored := range s.Histories {
		h := d.historyOf(stored.Object)
		h.origin = origin{last: u.unpackFact(stored.Last, h.object), deletion: u.unpackFact(stored.Deletion, h.object), lost: stored.Lost}
		h.horizon, h.streaks = stored.Horizon, stored.Streaks
		for i, write := range stored.Log {
			h.log = append(h.log, &entry{Fact: u.unpackFact(&stored.Log[i], h.object), marks: write.Marks})
		}
		if u.err != nil {
			return u.err
		}
		d.entries += len(h.log)
		h.recall(&d.rules.Oscillation)
	}
	for _, e := range s.Episodes {
		d.episodes.Add(e.Subject, e)
		d.schedule(e, e.Due)
	}
	for _, spent := range s.Spent {
		d.spent.Add(spent.Subject, spent.Until)
	}
	for _, key := range s.CallKeys {
		d.callKeys.Add(key, struct{}{})
	}
	for _, declared := range s.Declarations {
		d.declarations.Add(declared.Key, declared)
	}
	return nil
}
