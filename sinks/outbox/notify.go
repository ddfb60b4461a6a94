package outbox

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks"
)

// hold is the reason why nobody is to be notified of a finding for now.
type hold string

const (
	notHeld       hold = ""
	heldExplained hold = "another finding explains it"
	heldMuted     hold = "it is muted"
	heldOld       hold = "it is history: it was last seen more than --max-age ago"
)

func (o *Outbox) holdOn(f *finding.Finding, explained bool) hold {
	now := time.Now()
	switch {
	case explained:
		return heldExplained
	case f.Decision.Mutes(now), slices.ContainsFunc(o.mutes, func(m Mute) bool { return m.Silences(f, now) }):
		return heldMuted
	// A silent stream is news however old its last event is.
	case o.maxAge > 0 && f.Kind != finding.SilentStream && !o.current[f.Cluster] && now.Sub(f.LastSeen) > o.maxAge:
		return heldOld
	}
	return notHeld
}

func (o *Outbox) logHeld(c *cluster, f *finding.Finding, held hold) {
	line := o.log.Info().Str("cluster", c.name).Str("finding", f.ID).Str("kind", string(f.Kind))
	var reasons []string
	for _, m := range o.mutes {
		if m.Reason != "" && m.Silences(f, time.Now()) {
			reasons = append(reasons, m.Reason)
		}
	}
	if reasons != nil {
		line = line.Str("reason", strings.Join(reasons, "; "))
	}
	line.Msg("notifying nobody: " + string(held))
}

// Add queues what a cluster's detector has to tell.
func (o *Outbox) Add(name string, updates []finding.Update, changes []finding.Change) {
	if len(updates) == 0 && len(changes) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	c := o.clusters[name]
	if c == nil {
		c = newCluster(name)
		o.clusters[name] = c
	}
	for _, update := range updates {
		o.apply(c, update)
	}
	for _, change := range changes {
		o.record(c, &change)
	}
}

func (o *Outbox) apply(c *cluster, update finding.Update) {
	f := &update.Finding
	held := o.holdOn(f, update.Explained)
	if held != notHeld && update.Transition == finding.Fired && f.Severity >= finding.Warning {
		o.logHeld(c, f, held)
	}
	c.touch()
	if update.Transition == finding.Ended {
		c.removeOpen(f.ID)
	} else {
		c.setOpen(f, update.Explained)
	}

	for _, sender := range o.senders {
		n := sender.notice(c, f, held)
		switch update.Transition {
		case finding.Ended:
			n.resolve()
		case finding.Widened:
			n.widen()
		default:
			n.announce()
		}
	}
}

// Review takes all of a cluster's open findings, worst first, whose updates have been added already. It
// queues what time alone brings about: findings no longer held or muted, reminders and refreshes.
// A finding that is missing from open is resolved. Call it every few seconds.
func (o *Outbox) Review(name string, open []finding.Finding) {
	o.mu.Lock()
	defer o.mu.Unlock()
	c := o.clusters[name]
	if c == nil {
		return
	}
	vanished := maps.Clone(c.Open)
	for i := range open {
		if known := c.Open[open[i].ID]; known != nil {
			c.setOpen(&open[i], known.Explained)
			delete(vanished, open[i].ID)
		}
	}
	for _, sender := range o.senders {
		sender.review(c, open)
	}
	for _, id := range slices.Sorted(maps.Keys(vanished)) {
		f := vanished[id].Outline
		f.Abandon(time.Now())
		f.Details = []string{f.Resolution}
		o.apply(c, finding.Update{Transition: finding.Ended, Finding: f, Explained: vanished[id].Explained})
	}
}

// review queues what has fallen due for one sink. Only what is critical is added to a full queue: the rest can wait.
func (s *sender) review(c *cluster, open []finding.Finding) {
	q := c.queue(s)
	maps.DeleteFunc(q.EndedWarnings, func(_ string, at time.Time) bool { return time.Since(at) >= warningMemory })
	q.reofferResolves(c)
	repeated := map[string]bool{}
	for _, f := range open {
		known := c.Open[f.ID]
		if known == nil || s.full(q) && f.Severity < finding.Critical {
			continue
		}
		n := s.notice(c, &f, s.outbox.holdOn(&f, known.Explained))
		n.announce()
		// An incident's worst finding comes first, so its reminder leads with that.
		if n.isCovered() && !repeated[n.alertID] && !s.full(q) {
			repeated[n.alertID] = true
			n.noteRelapse()
			n.repeat()
		}
	}
}

func (o *Outbox) record(c *cluster, change *finding.Change) {
	for _, sender := range o.senders {
		if sender.Changes && sender.takesChange(change) && sender.admit(c, finding.Info) {
			id := messageID(change.ID, sinks.Changed, 0)
			c.queue(sender).push(c, sinks.Message{ID: id, Type: sinks.Changed, Time: change.Time, Change: change})
		}
	}
}

// outline is a finding without its long parts.
func outline(f finding.Finding) finding.Finding {
	f.Details = nil
	f.Fields = []finding.Field{}
	f.Evidence = []string{}
	f.Advice = ""
	f.Fixes = nil
	return f
}
