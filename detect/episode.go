package detect

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
)

// subject is what an episode is about. At most one episode is open for each.
type subject struct {
	Kind   Kind   `json:"kind"`
	Object Object `json:"object,omitzero"`
	// Name is the webhook of a lockout or bypass, the writer of a hot loop, or the rule of a drift.
	Name string `json:"name,omitempty"`
}

// episode is a finding while evidence gathers. It holds all that its Finding is written from.
// Until it fires it has no ID, and ends unnoticed.
type episode struct {
	Subject  subject  `json:"subject"`
	ID       string   `json:"id,omitempty"`
	Severity Severity `json:"severity"`
	Basis    Basis    `json:"basis"`
	CausedBy string   `json:"causedBy,omitempty"`
	// Explained is Update.Explained.
	Explained bool `json:"explained,omitempty"`

	First    time.Time `json:"first"`
	Detected time.Time `json:"detected,omitzero"`
	Last     time.Time `json:"last"`
	// Due is when the episode ends, or before that when a drift fires or a storm stops awaiting its cause. Zero is never.
	Due   time.Time `json:"due,omitzero"`
	Ended time.Time `json:"ended,omitzero"`
	// Lag is how far the cluster's clock was ahead of the latest evidence when that arrived.
	Lag        time.Duration `json:"lag,omitempty"`
	LongestGap time.Duration `json:"longestGap,omitempty"`
	// Evidence has the first and the last few events, in order.
	Evidence []evidence `json:"evidence,omitempty"`
	Shares   []share    `json:"shares,omitempty"`
	Reverts  int        `json:"reverts,omitempty"`
	// Repeats counts the changes that Changes has left out since RepeatsSince.
	Repeats      int       `json:"repeats,omitempty"`
	RepeatsSince time.Time `json:"repeatsSince,omitzero"`
	Evicted      bool      `json:"-"`

	// One of these is set, by kind.
	Fight   *fight      `json:"fight,omitempty"`
	Storm   *storm      `json:"storm,omitempty"`
	Refused *refused    `json:"refused,omitempty"`
	Loop    *loop       `json:"loop,omitempty"`
	Outage  *outage     `json:"outage,omitempty"`
	Risk    *risk       `json:"risk,omitempty"`
	Drift   *divergence `json:"drift,omitempty"`
}

// evidence is one event that an episode rests on. It is empty for an object from a file.
type evidence struct {
	Key     uint64    `json:"key,string"`
	At      time.Time `json:"at"`
	AuditID string    `json:"auditID,omitempty"`
}

func (f *Fact) evidence() evidence { return evidence{Key: f.key, At: f.at, AuditID: f.auditID} }

func newEpisode(about subject, severity Severity, basis Basis, first evidence) *episode {
	return &episode{Subject: about, Severity: severity, Basis: basis, First: first.At, Last: first.At, Evidence: []evidence{first}}
}

func (e *episode) fired() bool { return e.ID != "" }

// note adds evidence, in any order and any number of times.
func (e *episode) note(next evidence) {
	if next.At.After(e.Last) {
		e.LongestGap = max(e.LongestGap, next.At.Sub(e.Last))
		e.Last = next.At
	}
	if next.At.Before(e.First) {
		e.First = next.At
	}
	at, known := slices.BinarySearchFunc(e.Evidence, next, func(a, b evidence) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Key, b.Key))
	})
	if known {
		return
	}
	e.Evidence = slices.Insert(e.Evidence, at, next)
	if len(e.Evidence) > 2*evidenceEachEnd {
		e.Evidence = slices.Delete(e.Evidence, evidenceEachEnd, evidenceEachEnd+1)
	}
}

// identify derives the id from what any reader of the same events would see first.
func (e *episode) identify(cluster string) string {
	s := e.Subject
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %d", cluster, s.Kind, s.Object.Kind, s.Object.Name, s.Name, e.Evidence[0].Key))
	return hex.EncodeToString(sum[:10])
}

// quietAfter is when an episode that lives on evidence ends, if no more comes.
func (e *episode) quietAfter(least, most time.Duration) time.Time {
	return e.Last.Add(max(min(3*e.LongestGap, most), least))
}

// counted tallies a bounded number of names, in order of appearance.
type counted []namedCount

type namedCount struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

func (c *counted) add(name string) {
	at := slices.IndexFunc(*c, func(n namedCount) bool { return n.Name == name })
	switch {
	case at >= 0:
		(*c)[at].Count++
	case len(*c) < maxCounted:
		*c = append(*c, namedCount{name, 1})
	}
}

// ranked returns the names, the most frequent first.
func (c *counted) ranked() counted {
	return slices.SortedStableFunc(slices.Values(*c), func(a, b namedCount) int { return cmp.Compare(b.Count, a.Count) })
}

func (c *counted) names() []string {
	var names []string
	for _, n := range c.ranked() {
		names = append(names, n.Name)
	}
	return names
}
