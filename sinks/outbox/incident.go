package outbox

import (
	"maps"
	"slices"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks"
	"github.com/tussle/tussle/sinks/present"
)

// A sink that takes incidents has one alert for each. The alert's members are the findings that keep
// it open. One that joins after the first message has gone out gets a Joined message.

const (
	// maxEnded bounds the members that an alert remembers after they end.
	maxEnded = 100
	// longestJoinDelay bounds the wait of a message that only names more places. Each waits twice as long as the last.
	longestJoinDelay = 10 * time.Minute
)

// incidentAlertID finds the alert that a finding belongs under. A member stays with its alert even
// if its incident changes, so that each alert that was sent is resolved.
func (n notice) incidentAlertID() string {
	if id := n.queue.Members[n.finding.ID]; id != "" {
		return id
	}
	takesIn := func(id string) bool {
		return !n.sender.NewsApart || n.queue.unsent(sinks.Firing, id) != nil || !n.isNewsTo(id)
	}
	incident := present.IncidentID(n.finding, nil)
	open := map[string]bool{}
	if n.queue.Alerts[incident] != nil {
		if takesIn(incident) {
			return incident
		}
		open[incident] = true
	}
	for member := range n.cluster.byIncident[incident] {
		if id := n.queue.Members[member]; id != "" {
			open[id] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(open)) {
		if takesIn(id) {
			return id
		}
	}
	if len(open) > 0 {
		return incident + "/" + n.finding.ID
	}
	return incident
}

func (n notice) isMember() bool { return n.queue.Members[n.finding.ID] != "" }

// siblings returns the alert's other open members, and the incident's findings that are in no alert.
func (n notice) siblings() []finding.Finding {
	var siblings []finding.Finding
	add := func(id string) {
		if open := n.cluster.Open[id]; open != nil && id != n.finding.ID {
			siblings = append(siblings, open.Outline)
		}
	}
	for id := range n.queue.byAlert[n.alertID] {
		add(id)
	}
	for id := range n.cluster.byIncident[present.IncidentID(n.finding, nil)] {
		if n.queue.Members[id] == "" {
			add(id)
		}
	}
	return siblings
}

// others returns the findings that a message lists beside its own.
func (n notice) others(kind sinks.Type) []finding.Finding {
	if kind == sinks.Resolved {
		return slices.Clone(n.alert().Ended[1:])
	}
	return slices.Concat(n.alert().Ended, n.siblings())
}

func (n notice) addMember(id string) {
	n.queue.Members[id] = n.alertID
	n.queue.byAlert.add(n.alertID, id)
}

// offerMember makes a finding a member if the sink would hear of it, were it alone. So a risk that
// stands for months, or a muted finding, does not keep a page open.
func (n notice) offerMember(f *finding.Finding) {
	if n.queue.Members[f.ID] == "" && n.sender.takes(f) && n.sender.outbox.holdOn(f, false) == notHeld {
		n.addMember(f.ID)
		n.queue.markStale(n.alertID)
		n.cluster.touch()
	}
}

func (n notice) addFirstMembers() {
	if !n.sender.Incidents {
		return
	}
	n.addMember(n.finding.ID)
	for _, f := range n.siblings() {
		n.offerMember(&f)
	}
}

// join adds the finding to an alert that is open, and to its first message if that still waits.
func (n notice) join() {
	f := n.finding
	n.offerMember(f)
	waiting := n.queue.unsent(sinks.Firing, n.alertID)
	if waiting == nil || waiting.Incident == nil || waiting.Finding.ID == f.ID {
		return
	}
	n.addTo(waiting)
	if n.isWanted() && finding.Compare(*f, *waiting.Finding) < 0 {
		n.amendFiring()
	}
}

// leave takes a member that has ended out of its alert, and reports whether others are still open.
func (n notice) leave() (othersOpen bool) {
	f, a := outline(*n.finding), n.alert()
	delete(n.queue.Members, f.ID)
	n.queue.byAlert.remove(n.alertID, f.ID)
	delete(a.Named, f.ID)
	at, _ := slices.BinarySearchFunc(a.Ended, f, finding.Compare)
	a.Ended, _ = present.First(slices.Insert(a.Ended, at, f), maxEnded)
	n.queue.markStale(n.alertID)
	n.rememberEndedWarning()
	// The members that are left have not relapsed.
	a.SeemedOver = false

	var worst finding.Severity
	for id := range n.queue.byAlert[n.alertID] {
		if open := n.cluster.Open[id]; open != nil {
			worst = max(worst, open.Outline.Severity)
		}
		if worst >= a.Severity {
			return true
		}
	}
	if worst > 0 {
		// The alert falls to its worst open member, so that a later, worse one is an escalation again.
		if a.Severity == finding.Critical {
			// The rest often ends soon after, and then the resolve says it all.
			a.RemindAt = time.Now().Add(longestJoinDelay)
		}
		a.Severity = worst
	}
	return worst > 0
}

// amendFiring has the alert's first message lead with the finding, and reports whether that was still possible.
func (n notice) amendFiring() bool {
	waiting := n.queue.unsent(sinks.Firing, n.alertID)
	if waiting == nil || n.sender.GroupWait == 0 {
		return false
	}
	if in := waiting.Incident; in != nil {
		in.Others = slices.DeleteFunc(append(in.Others, outline(*waiting.Finding)), n.isSame)
	}
	waiting.Finding = n.finding
	n.markAllNamed(&waiting.Message)
	waiting.version = n.cluster.touch()
	return true
}

func (n notice) isSame(other finding.Finding) bool { return other.ID == n.finding.ID }

// addTo has a message that still waits name the finding too.
func (n notice) addTo(waiting *entry) {
	if in := waiting.Incident; !slices.ContainsFunc(in.Others, n.isSame) {
		in.Others = append(in.Others, outline(*n.finding))
		waiting.version = n.cluster.touch()
	}
	if n.held == notHeld && n.isMember() {
		n.alert().markNamed(n.finding.ID)
	}
}

func (a *alert) markNamed(id string) {
	if a.Named == nil {
		a.Named = map[string]bool{}
	}
	a.Named[id] = true
}

// markAllNamed leaves out the findings that another explains, so that one which outlives its cause is announced.
func (n notice) markAllNamed(m *sinks.Message) {
	if m.Incident == nil {
		return
	}
	n.alert().markNamed(m.Finding.ID)
	for _, f := range m.Incident.Others {
		if open := n.cluster.Open[f.ID]; open != nil && !open.Explained && n.queue.Members[f.ID] == n.alertID {
			n.alert().markNamed(f.ID)
		}
	}
}

// isNewsTo reports whether the finding is a kind of harm that an alert has not told of, or another
// object with a command of its own.
func (n notice) isNewsTo(alertID string) bool {
	f, a := n.finding, n.queue.Alerts[alertID]
	if a == nil {
		return false
	}
	covers := func(told finding.Finding) bool {
		sameObject := f.Object == told.Object && (f.Object.Name != "" || f.Webhook == told.Webhook)
		// Outages without a cause share an incident by their backend or a deadlock, so either command helps both.
		sameBackend := f.Webhook != "" && !present.IsState(f) && f.CausedBy == "" && told.CausedBy == ""
		return told.Kind == f.Kind && (f.Command == "" || f.Command == told.Command || sameObject || sameBackend)
	}
	for id := range a.Named {
		if open := n.cluster.Open[id]; open != nil && covers(open.Outline) {
			return false
		}
	}
	// A fight that comes and goes is the same fight. An outage or a state that is back needs its command again.
	return f.Command != "" || !slices.ContainsFunc(a.Ended, covers)
}

// announceJoined tells of a member that no message has named. If it is no news, the message may wait for more.
func (n notice) announceJoined() {
	a := n.alert()
	if !n.sender.Incidents || !n.isCovered() || a.Rejected || a.Named[n.finding.ID] || n.held != notHeld {
		return
	}
	if n.isNewsTo(n.alertID) {
		n.pushJoined(0, false)
		return
	}
	if waiting := n.queue.unsent(sinks.Joined, n.alertID); waiting != nil {
		n.addTo(waiting)
		return
	}
	const maxDoublings = 10
	apart := min(n.sender.GroupWait<<min(a.Joins, maxDoublings), longestJoinDelay)
	pushed := n.pushJoined(0, true)
	pushed.delay = max(0, time.Until(a.Refreshed.Add(apart))-n.sender.GroupWait)
	a.Refreshed = time.Now().Add(pushed.delay)
	a.Joins++
}

func (n notice) pushJoined(serial int, spread bool) *entry {
	f := n.finding
	n.alert().markNamed(f.ID)
	return n.queue.push(n.cluster, sinks.Message{
		ID: messageID(f.ID, sinks.Joined, serial), Type: sinks.Joined, Time: f.LastSeen, Finding: f,
		Incident: &sinks.Incident{ID: n.alertID, Spread: spread},
	})
}
