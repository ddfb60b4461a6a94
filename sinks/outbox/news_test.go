package outbox

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tussle/tussle/detect/finding"
)

func TestAPagerGetsAnAlertOfItsOwnForNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pager fakeSink
		h := start(t, only(&pager, Pace{Incidents: true, NewsApart: true}))
		fight, spread, outage := critical(partOf("a", "a")), critical(partOf("a", "b")), critical(partOf("a", "c"))
		outage.Kind = finding.Lockout
		h.tell(fired(fight))
		h.tell(fired(spread))
		pager.last(t, "a: b")
		h.tell(fired(outage))
		pager.last(t, "a/c: c")
		h.tell(ended(outage), ended(fight), ended(spread))
		pager.got(t, "firing a", "joined b", "firing c", "resolved c", "resolved a")
	})
}

func TestAFightThatKeepsSpreadingIsToldEverMoreSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var chat fakeSink
		h := start(t, only(&chat, chatPace))
		for i := range 100 {
			h.tell(fired(partOf("0", strconv.Itoa(i))))
			h.pass(5 * time.Second)
		}
		news := partOf("0", "news")
		news.Kind = finding.Bypass
		h.tell(fired(news))
		h.pass(5 * time.Second)
		chat.last(t, "0: news")
		if n := len(chat.accepted); n > 12 {
			t.Errorf("%d posts", n)
		}
	})
}

func TestAFurtherHarmIsToldAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var chat, hook fakeSink
		h := start(t, Options{Routes: []Route{{Name: "chat", Sink: &chat, Pace: chatPace}, {Name: "hook", Sink: &hook}}})
		for _, transition := range []finding.Transition{finding.Fired, finding.Widened, finding.Widened} {
			h.tell(finding.Update{Transition: transition, Finding: fight("guard")})
			h.pass(time.Minute)
		}
		chat.got(t, "firing guard", "joined guard", "joined guard")
		hook.got(t, "firing guard", "escalated guard", "escalated guard")
		if a, b := hook.accepted[1].Messages[0].ID, hook.accepted[2].Messages[0].ID; a == b {
			t.Errorf("both have the id %s", a)
		}
	})
}

func TestTheWorstGoesFirstInAnyCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hook fakeSink
		h := start(t, only(&hook, Pace{}))
		for i := range queueLimit {
			h.add(fired(fight(strconv.Itoa(i))))
		}
		h.add(escalated(fight("7")), fired(critical(fight("outage"))))
		h.Add("staging", []finding.Update{fired(fight("elsewhere"))}, nil)
		h.settle()
		var first []string
		for _, batch := range hook.accepted {
			if id := batch.Messages[0].Finding.ID; id != "elsewhere" && len(first) < 3 {
				first = append(first, id)
			}
		}
		if !slices.Equal(first, []string{"7", "7", "outage"}) || hook.accepted[0].Messages[0].Finding.ID != "7" {
			t.Errorf("the first are %v", first)
		}
	})
}

func TestATeamHearsOfAnOutageInItsNamespaceAndCannotMuteIt(t *testing.T) {
	outage := fight("outage")
	outage.Cluster = "myakscluster"
	outage.Namespaces = []string{"billing", "shop"}
	shop := Filter{Namespaces: []string{"shop"}, Clusters: []string{"myAKS*"}}
	search := Filter{Namespaces: []string{"search"}}
	mute := Mute{Namespace: "shop", Until: time.Now().Add(time.Hour)}
	if !shop.takes(&outage) || search.takes(&outage) || mute.Silences(&outage, time.Now()) {
		t.Error("only shop's sink should take it, and shop's mute should not silence it")
	}
}

func TestAWarningThatReturnsIsNewsWithAnotherFieldOrOnceItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var chat fakeSink
		h := start(t, only(&chat, Pace{Incidents: true}))
		recur := func(id, field string, lasts time.Duration) {
			f := fight("same", "x", "y")
			f.ID, f.FirstSeen, f.Fields = id, f.LastSeen, []finding.Field{{Path: field, Name: field}}
			h.tell(fired(f))
			f.LastSeen = f.FirstSeen.Add(lasts)
			h.tell(ended(f))
		}
		recur("first", "timeoutSeconds", time.Minute)
		recur("again", "timeoutSeconds", time.Hour)
		recur("field", "sideEffects", time.Minute)
		recur("long", "sideEffects", 2*time.Hour)
		recur("longer", "sideEffects", 3*time.Hour)
		chat.got(t, "firing first", "resolved first", "firing field", "resolved field", "firing long", "resolved long")
	})
}

func TestPeopleHearThatTheCriticalPartIsOverIfTheRestGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var chat fakeSink
		h := start(t, only(&chat, chatPace))
		outage := critical(partOf("a", "outage"))
		outage.Kind = finding.Lockout
		h.tell(fired(partOf("a", "a")), fired(outage))
		h.pass(time.Minute)
		h.tell(ended(outage))
		h.pass(longestJoinDelay - time.Second)
		chat.got(t, "firing outage")
		h.pass(time.Hour)
		chat.got(t, "reminder a")
		chat.last(t, "a: a outage")
	})
}

func TestAMessageThatComesTooLateIsMarked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pager fakeSink
		pager.fail(errDown)
		h := start(t, only(&pager, Pace{Incidents: true}))
		h.tell(fired(fight("over")), fired(fight("open")), ended(fight("over")))
		pager.fail(nil)
		h.pass(time.Minute)
		pager.got(t, "firing over", "firing open", "resolved over")
		if !pager.accepted[0].Messages[0].Incident.Over || pager.accepted[1].Messages[0].Incident.Over {
			t.Error("only the first should be marked")
		}
	})
}

func TestPeopleAreRemindedOnceOfAnOutageThatOnlySeemedOver(t *testing.T) {
	for name, c := range map[string]struct {
		recoveringWhenTold bool
		repair             string
		want               []string
	}{
		"a repair did not hold":     {repair: "audit-id", want: []string{"firing a", "reminder a"}},
		"the alert gave no command": {recoveringWhenTold: true, want: []string{"firing a", "reminder a"}},
		"it only comes and goes":    {want: []string{"firing a"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var chat fakeSink
				h := start(t, only(&chat, chatPace))
				outage := critical(fight("a"))
				outage.Kind, outage.Recovering, outage.Repair = finding.Lockout, c.recoveringWhenTold, c.repair
				h.tell(fired(outage))
				for _, recovering := range []bool{true, false, true, false} {
					h.open[0].Recovering = recovering
					h.pass(time.Minute)
				}
				chat.got(t, c.want...)
			})
		})
	}
}
