package detect

import (
	"cmp"
	"slices"
	"strings"
)

// share is what one replica did during an episode.
type share struct {
	Actor actor `json:"actor"`
	// Party is unset for a bystander. Rival marks a replica that fights other replicas of its own writer.
	Party     bool `json:"party,omitempty"`
	Rival     bool `json:"rival,omitempty"`
	Writes    int  `json:"writes,omitempty"`
	Conflicts int  `json:"conflicts,omitempty"`
	// Hints counts the managers that managedFields suggested for its changes.
	Hints counted `json:"hints,omitempty"`
}

// shareOf returns an actor's share, valid until the next call. Once the list is full, a new replica
// joins its writer's share, and a new writer gets one that is not kept.
func (e *episode) shareOf(who *actor, room int) *share {
	at := slices.IndexFunc(e.Shares, func(s share) bool { return sameReplica(&s.Actor, who) })
	if at < 0 && len(e.Shares) < room {
		at, e.Shares = len(e.Shares), append(e.Shares, share{Actor: *who})
	}
	if at < 0 {
		at = slices.IndexFunc(e.Shares, func(s share) bool { return sameWriter(&s.Actor, who) })
	}
	if at < 0 {
		return &share{}
	}
	return &e.Shares[at]
}

// enlist makes an actor a party. Half the list is kept for parties, so that bystanders cannot crowd them out.
func (e *episode) enlist(who *actor) *share {
	s := e.shareOf(who, maxShares)
	s.Party = true
	return s
}

func (e *episode) isParty(who *actor) bool {
	return slices.ContainsFunc(e.Shares, func(s share) bool { return s.Party && sameWriter(&s.Actor, who) })
}

// tally counts a write, whoever made it: a bystander may yet turn out to be a party.
func (e *episode) tally(write *entry) {
	s := e.shareOf(write.who, maxShares/2)
	switch {
	case write.outcome == Conflict:
		s.Conflicts++
	case write.write.succeeded():
		s.Writes++
	}
	if hint := write.managerHint(); hint != "" {
		s.Hints.add(hint)
	}
}

// cast is an episode's parties, each beside the actor that stands for it.
type cast struct {
	parties []Party
	actors  []*actor
	rivals  []bool
}

// cast merges replicas into one party, except those that fight each other.
func (e *episode) cast() cast {
	c := cast{parties: []Party{}}
	for i := range e.Shares {
		s := &e.Shares[i]
		split := slices.ContainsFunc(e.Shares, func(other share) bool { return other.Rival && sameWriter(&other.Actor, &s.Actor) })
		if !e.isParty(&s.Actor) || split && !s.Rival {
			continue
		}
		at := c.find(&s.Actor)
		if at < 0 {
			at = len(c.parties)
			c.parties, c.actors, c.rivals = append(c.parties, Party{Writer: s.Actor.writer()}), append(c.actors, &s.Actor), append(c.rivals, s.Rival)
		}
		party := &c.parties[at]
		party.Writes += s.Writes
		party.Conflicts += s.Conflicts
		if party.Pod != s.Actor.Pod {
			party.Pod = ""
		}
		if s.Rival && party.Pod == "" {
			party.Address = s.Actor.Address
		}
		if len(s.Hints) == 1 {
			party.Manager = s.Hints[0].Name
		}
	}
	writers := make([]Writer, len(c.parties))
	for i, party := range c.parties {
		writers[i] = party.Writer
	}
	for i := range c.parties {
		c.parties[i].Label = writers[i].Label(writers)
	}
	return c
}

func (c *cast) find(who *actor) int {
	for i, other := range c.actors {
		if sameReplica(other, who) || !c.rivals[i] && sameWriter(other, who) {
			return i
		}
	}
	return -1
}

func (c *cast) label(who *actor) string {
	if at := c.find(who); at >= 0 {
		return c.parties[at].Label
	}
	return who.writer().Label(nil)
}

func (c *cast) labels() []string {
	labels := make([]string, len(c.parties))
	for i, party := range c.parties {
		labels[i] = party.Label
	}
	return labels
}

// Label returns a short name for the writer that tells it from the others, among which it may be.
func (w Writer) Label(others []Writer) string {
	label := w.shortName()
	for _, other := range others {
		switch {
		case other.shortName() != w.shortName():
		case other.User != w.User:
			return label + " (" + w.User + ")"
		case other.Manager != w.Manager:
		case other.Pod != w.Pod || other.Address != w.Address:
			label = w.shortName() + " (" + cmp.Or(w.Pod, w.Address, "unknown replica") + ")"
		}
	}
	return label
}

// shortName is the manager, unless that names a tool or a scaffold that many people and operators share.
func (w Writer) shortName() string {
	user := w.User
	if strings.HasPrefix(user, "system:serviceaccount:") {
		user = user[strings.LastIndex(user, ":")+1:]
	}
	switch {
	case w.Manager == "" || slices.Contains(genericManagers, w.Manager):
		return cmp.Or(user, w.Manager, "an unnamed writer")
	case user != "" && strings.HasPrefix(w.Manager, "kubectl"):
		return user + " via " + w.Manager
	}
	return w.Manager
}

var genericManagers = []string{
	"manager", "main", "operator", "controller", "controller-manager", "webhook", "admission", "app", "server",
	"Go-http-client", "OpenAPI-Generator", "python-requests", "curl", "node-fetch", "okhttp", "unknown",
}
