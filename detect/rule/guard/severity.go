package guard

import (
	"strings"
	"time"

	"github.com/tussle/tussle/detect/engine"
	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/rule/outage"
)

// Settings names those who are never reported, beside Kubernetes itself and the managed platforms.
type Settings struct {
	// TrustedUsers may change any guard. A * stands for any text.
	TrustedUsers []string `yaml:"trustedUsers"`
}

const (
	// The owner has created the object, or made so many changes, so far apart, of which the first is so old.
	ownerChanges, ownerGap, ownerTenure = 3, time.Hour, 24 * time.Hour
	// fightMayShow is how long people are not told of a program's change, which may be a fight's first round.
	fightMayShow = time.Minute
	// A program whose change was repaired within quickRepair tends to try again, often with the next day's deploy.
	// So the repair has to last for relapseWithin, or for three of its gaps up to a week.
	quickRepair, relapseWithin = 10 * time.Minute, 25 * time.Hour
)

// role is what a writer is to the object.
type role int

const (
	trusted role = iota
	owner
	// A suspect is not the owner, and answers for every loss. Of an unknown writer the log cannot tell.
	suspect
	unknown
)

// roleOf takes the finding that is open on the object, or nil.
func (r *rule) roleOf(step *history.Step, open *episode.Episode) role {
	who, known := step.Who, MaintainersOf(step.History)
	// Without bodies, the backend's own controller cannot be told from other service accounts.
	mayServe := step.Before == nil && strings.HasPrefix(who.User, "system:serviceaccount:")
	switch s := r.standingOf(who, step.Before); {
	case s.isTrusted:
		return trusted
	case s.servesBackend, known.isOwner(who, step.At):
		return owner
	// kubectl is how one tampers by hand, even with a program's stolen token.
	case who.UsesKubectl():
		return suspect
	// After a deletion, another deployer may install it afresh.
	case open != nil && !step.At.Before(open.Last) && step.Write.Creates() && !open.IsParty(who):
		return owner
	case known.knowsOwner(step.At) && !mayServe && !onlyAddsAKSTerms(step):
		return suspect
	}
	return unknown
}

// lossesBy returns what a write is to answer for. Even an owner answers for sending Secrets or Pods out of the
// cluster, and for an emergency patch. What counts as a loss is listed in admission/guard.go.
func lossesBy(c *engine.Cluster, step *history.Step, by role) Losses {
	// A watch of the API names no user, and a manager's name proves nothing.
	if by == trusted || step.Who.User == "" {
		return nil
	}
	losses := exposures(step)
	rejecting, leftOver := outage.Around(c, step)
	if by == suspect && (!leftOver || !step.Write.Deletes()) {
		losses = append(losses, weakenings(step)...)
	}
	if step.Who.UsesKubectl() && !step.Write.Creates() {
		losses = append(losses, emergencyPatches(step, rejecting)...)
	}
	return losses
}

// A finding fires at the first loss, and is a warning unless it was only a replacement.
var (
	guardsLess = episode.Warning("requests are checked less than they were, or leave the cluster")
	replaced   = episode.Info("a program deleted the object, and at once created it as it was")
)
