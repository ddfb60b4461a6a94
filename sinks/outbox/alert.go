package outbox

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks"
	"github.com/tussle/tussle/sinks/present"
)

const (
	// warningMemory is how long a warning that has ended is not sent again, and maxEndedWarnings bounds those.
	warningMemory    = 7 * 24 * time.Hour
	maxEndedWarnings = 1000
	// briefWarning is how long a warning may last and still be a repeat of a shorter one.
	briefWarning = time.Hour
)

// alert is what a sink knows of one finding or, if it takes incidents, of one incident. It is stored.
type alert struct {
	Severity  finding.Severity `json:"severity"`
	LastSeen  time.Time        `json:"lastSeen"`
	Notified  time.Time        `json:"notified"`
	Refreshed time.Time        `json:"refreshed"`
	Repeats   int              `json:"repeats,omitempty"`
	// Rejected means that the sink refused the firing, and so knows nothing.
	Rejected bool `json:"rejected,omitempty"`
	// Snoozed says that someone has muted it, and is to be reminded if it outlasts that.
	Snoozed bool `json:"snoozed,omitempty"`
	// RemindAt is when the sink is to be brought up to date, if what it was last told no longer holds.
	RemindAt time.Time `json:"remindAt,omitzero"`
	// SeemedOver says that people have reason to think that an outage has ended, and Relapsed that they were told
	// that it had not.
	SeemedOver bool `json:"seemedOver,omitempty"`
	Relapsed   bool `json:"relapsed,omitempty"`
	// Named has the ids of the incident's findings that a message has named, and Joins counts its Joined messages.
	Named map[string]bool `json:"named,omitempty"`
	Joins int             `json:"joins,omitempty"`
	// Ended has outlines of the incident's members that are over, worst first.
	Ended []finding.Finding `json:"ended,omitempty"`
}

// notice is one finding on its way to one sink.
type notice struct {
	sender  *sender
	cluster *cluster
	queue   *queue
	finding *finding.Finding
	held    hold
	// alertID is the id under which the sink hears of the finding: its own, or its incident's.
	alertID string
}

func (s *sender) notice(c *cluster, f *finding.Finding, held hold) notice {
	n := notice{sender: s, cluster: c, queue: c.queue(s), finding: f, held: held, alertID: f.ID}
	if s.Journal {
		n.held = notHeld
	}
	if s.Incidents {
		n.alertID = n.incidentAlertID()
	}
	return n
}

// alert is nil if the sink has none open under the id.
func (n notice) alert() *alert { return n.queue.Alerts[n.alertID] }

// isCovered reports whether the sink has an open alert that stands for the finding.
func (n notice) isCovered() bool { return n.alert() != nil && (!n.sender.Incidents || n.isMember()) }

// isWanted reports whether the sink should hear of the finding as it is now.
func (n notice) isWanted() bool { return n.held == notHeld && n.sender.takes(n.finding) }

// dueType says which message would bring the sink up to date, if it needs one.
func (n notice) dueType() (sinks.Type, bool) {
	switch a := n.alert(); {
	case !n.isWanted():
		return "", false
	case a == nil:
		return sinks.Firing, !n.repeatsRecentWarning()
	case a.Rejected:
		return sinks.Firing, n.finding.Severity > a.Severity || time.Since(a.Notified) >= reofferAfter
	default:
		return sinks.Escalated, n.finding.Severity > a.Severity
	}
}

// announce tells the sink of an open finding, unless it knows already.
func (n notice) announce() {
	f := n.finding
	if n.sender.Incidents && n.alert() != nil {
		n.join()
	}
	switch kind, due := n.dueType(); {
	case !due:
		n.announceJoined()
		return
	case kind == sinks.Escalated:
		// People need not read the milder version first.
		if !n.amendFiring() {
			n.push(kind, int(f.Severity), f.LastSeen)
		}
	case !n.sender.admit(n.cluster, f.Severity):
		return
	default:
		n.queue.Alerts[n.alertID] = &alert{}
		n.addFirstMembers()
		n.push(kind, 0, f.DetectedAt)
	}
	a := n.alert()
	a.Severity = f.Severity
	a.LastSeen = f.LastSeen
	a.Notified = time.Now()
	a.Refreshed = a.Notified
	a.RemindAt = time.Time{}
	a.SeemedOver = f.Recovering
	a.Snoozed = false
}

// noteRelapse has people reminded of an outage that is back after a repair, or after a message that gave no command
// because it was recovering. That is done once, since some outages come and go for hours.
func (n notice) noteRelapse() {
	switch f, a := n.finding, n.alert(); {
	case !n.sender.Incidents || present.IsState(f) || a.Relapsed:
	case f.Recovering && f.Repair != "" && !a.SeemedOver:
		a.SeemedOver = true
		n.cluster.touch()
	case !f.Recovering && a.SeemedOver:
		a.Relapsed = true
		a.RemindAt = time.Now()
		n.cluster.touch()
	}
}

// widen tells of a finding that does a further harm, at the same severity.
func (n notice) widen() {
	f, a := n.finding, n.alert()
	if !n.isCovered() || a.Rejected || f.Severity > a.Severity || !n.isWanted() {
		n.announce()
		return
	}
	a.Repeats++
	a.Snoozed = false
	// The serials up to Critical are those of escalations.
	serial := int(finding.Critical) + a.Repeats
	switch waiting := n.queue.unsent(sinks.Firing, n.alertID); {
	case !n.sender.Incidents:
		n.push(sinks.Escalated, serial, f.LastSeen)
	case waiting == nil || waiting.Finding.ID != f.ID || !n.amendFiring():
		n.pushJoined(serial, false)
	}
}

// resolve tells of a finding's end, once its alert has no other member.
func (n notice) resolve() {
	f := n.finding
	// A finding that was held as old may turn out, only as it ends, to have gone on until lately.
	if !n.isCovered() || n.sender.Incidents && !n.alert().Named[f.ID] {
		firing := *f
		firing.Status, firing.ResolvedAt = finding.Firing, time.Time{}
		late := n
		late.finding = &firing
		late.announce()
	}
	if !n.isCovered() {
		return
	}
	if n.sender.Incidents {
		if othersOpen := n.leave(); othersOpen {
			return
		}
		n.finding = &n.alert().Ended[0]
	}
	if !n.alert().Rejected {
		n.push(sinks.Resolved, 0, f.ResolvedAt)
	}
	delete(n.queue.Alerts, n.alertID)
}

// repeat queues the reminder or refresh that has fallen due for an open alert.
func (n notice) repeat() {
	f, a, route, now := n.finding, n.alert(), &n.sender.Route, time.Now()
	elapsed := func(since time.Time, period time.Duration) bool { return period > 0 && now.Sub(since) >= period }
	isMuted := n.held == heldMuted
	isNewlyMuted := isMuted && f.Decision != nil && !a.Snoozed
	if isNewlyMuted {
		a.Snoozed = true
		n.cluster.touch()
	}
	isBehind := !a.RemindAt.IsZero() && !now.Before(a.RemindAt)
	remind := (elapsed(a.Notified, route.Remind) || a.Snoozed || isBehind) && !isMuted
	changed := elapsed(a.Refreshed, route.GroupInterval) && f.LastSeen.After(a.LastSeen) ||
		isNewlyMuted && route.GroupInterval+route.Resend > 0
	due := remind || changed || elapsed(a.Refreshed, route.Resend)
	if !due || a.Rejected || len(n.queue.bySubject[n.alertID]) > 0 {
		return
	}

	kind := sinks.Refresh
	if remind {
		kind = sinks.Reminder
		a.Notified = now
		a.RemindAt = time.Time{}
		a.Snoozed = false
	}
	// Only an escalation, which may be held, tells a sink of a higher severity.
	shown := *f
	shown.Severity = min(f.Severity, a.Severity)
	n.finding = &shown
	a.Repeats++
	a.LastSeen = f.LastSeen
	a.Refreshed = now
	n.push(kind, a.Repeats, now)
}

func (n notice) push(kind sinks.Type, serial int, at time.Time) {
	m := sinks.Message{ID: messageID(n.finding.ID, kind, serial), Type: kind, Time: at, Finding: n.finding}
	if n.sender.Incidents {
		m.Incident = &sinks.Incident{ID: n.alertID, Others: n.others(kind)}
	}
	n.queue.push(n.cluster, m)
	if kind == sinks.Firing || kind == sinks.Escalated {
		n.markAllNamed(&m)
	}
}

// messageID depends on nothing but its arguments, so that a message made again after a crash is
// known as a repeat.
func messageID(subject string, kind sinks.Type, n int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d", subject, kind, n))
	return fmt.Sprintf("msg_%x", sum[:16])
}

// rememberEndedWarning keeps the same warning from being sent again for a while.
func (n notice) rememberEndedWarning() {
	if isRecurringWarning(n.finding) && !n.alert().Rejected && len(n.queue.EndedWarnings) < maxEndedWarnings {
		for _, key := range warningKeys(n.finding) {
			n.queue.EndedWarnings[key] = time.Now()
		}
	}
}

func (n notice) repeatsRecentWarning() bool {
	isNews := func(key string) bool { return time.Since(n.queue.EndedWarnings[key]) >= warningMemory }
	return isRecurringWarning(n.finding) && !slices.ContainsFunc(warningKeys(n.finding), isNews)
}

// isRecurringWarning leaves out states, such as a drift: each time that one begins, somebody has done something new.
// It also leaves out rejected requests, which someone is waiting on.
func isRecurringWarning(f *finding.Finding) bool {
	return f.Severity < finding.Critical && !present.IsState(f) && f.Kind.Info().Unit != finding.UnitRejected
}

// warningKeys has a key for each thing that would make a warning news: its severity, each field, and that it lasts.
func warningKeys(f *finding.Finding) []string {
	same := f.Severity.String() + " " + signature(f)
	keys := []string{same}
	if f.LastSeen.Sub(f.FirstSeen) > briefWarning {
		keys = append(keys, same+" lasting")
	}
	if isAboutWriters(f) {
		for _, group := range f.FieldGroups() {
			sum := sha256.Sum256([]byte(group.Name))
			keys = append(keys, fmt.Sprintf("%s %x", same, sum[:6]))
		}
	}
	return keys
}

// signature is the same for the same trouble at another time, or in another cluster.
func signature(f *finding.Finding) string {
	var parties []string
	for _, party := range f.Writers {
		parties = append(parties, present.AnyReplica(party.Writer).Label(nil))
	}
	slices.Sort(parties)
	o := f.Object
	parts := []string{string(f.Kind), o.Group, o.Kind, o.Namespace, o.Name, f.Webhook}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", parts, slices.Compact(parties)))
	return fmt.Sprintf("%x", sum[:10])
}
