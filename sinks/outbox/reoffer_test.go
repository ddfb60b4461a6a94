package outbox

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks"
)

var errForbidden = &sinks.Error{Reason: "403", Permanent: true}

func TestARepairedSinkIsBroughtUpToDate(t *testing.T) {
	for name, repair := range map[string]func(*harness, Options){
		"in time":     func(h *harness, _ Options) { h.pass(reofferAfter) },
		"at a reload": func(h *harness, options Options) { h.Reload(options) },
		"at a restart": func(h *harness, options Options) {
			h.stop()
			h.boot(options)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var chat fakeSink
				options := only(&chat, Pace{Incidents: true})
				h := start(t, options)
				worse, joined, over := fight("worse"), fight("joined"), fight("over")
				h.tell(fired(worse), fired(joined), fired(over))
				chat.got(t, "firing worse", "firing joined", "firing over")
				chat.fail(errForbidden)
				news := partOf("joined", "news")
				news.Kind = finding.Bypass
				h.tell(escalated(worse), fired(news), ended(over), fired(fight("new")))
				h.pass(time.Minute)
				chat.fail(nil)
				repair(h, options)
				h.pass(time.Hour)
				got := map[string]sinks.Type{}
				for _, batch := range chat.accepted[3:] {
					got[batch.Messages[0].AlertID()] = batch.Messages[0].Type
				}
				if len(chat.accepted) != 7 || got["worse"] != sinks.Reminder || got["joined"] != sinks.Reminder ||
					got["over"] != sinks.Resolved || got["new"] != sinks.Firing {
					t.Errorf("%d messages: %v", len(chat.accepted), got)
				}
			})
		})
	}
}

func TestAReloadDoesNotWaitToOfferAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pager fakeSink
		pager.fail(errForbidden)
		h := start(t, only(&pager, Pace{}))
		h.tell(fired(fight("a")))
		pager.fail(nil)
		h.Reload(only(&pager, Pace{}))
		h.pass(time.Second)
		pager.got(t, "firing a")
	})
}

func TestARejectedResolveEndsNoLaterAlertAndIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pager fakeSink
		h := start(t, only(&pager, Pace{Incidents: true}))
		first, other := critical(partOf("a", "a")), critical(fight("b"))
		h.tell(fired(first), fired(other))
		pager.fail(errForbidden)
		h.tell(ended(first), ended(other))
		pager.fail(nil)
		h.tell(fired(critical(partOf("a", "relapse"))))
		<-time.After(reofferAfter)
		h.pass(time.Second)
		pager.got(t, "firing a", "firing b", "firing relapse", "resolved b")

		h.tell(fired(critical(fight("c"))))
		pager.fail(errForbidden)
		h.tell(ended(critical(fight("c"))))
		<-time.After(reofferResolveFor)
		pager.fail(nil)
		h.pass(time.Second)
		pager.got(t, "firing c")
	})
}

func TestAnotherDestinationIsToldOfWhatIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pager fakeSink
		options := only(&pager, Pace{Incidents: true})
		options.Routes[0].Destination = "staging"
		h := start(t, options)
		h.tell(fired(fight("a")))
		for _, destination := range []string{"staging", "production", "production"} {
			h.stop()
			options.Routes[0].Destination = destination
			h.boot(options)
			h.pass(time.Minute)
		}
		pager.got(t, "firing a", "reminder a")
	})
}
