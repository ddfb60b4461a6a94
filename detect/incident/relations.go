package incident

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
)

// Effect is what follows where two open findings are related.
type Effect int

const (
	// Joins puts the later of the two into the incident of the earlier.
	Joins Effect = iota
	// Explains also makes the first a symptom of the second.
	Explains
	// Silences is Explains for a symptom of which nobody needs to be told.
	Silences
	// Foretold moves the first, a risk, into the incident of the second, in which it has come true.
	Foretold
)

// Things that are about the same time: a fight's rounds, the webhooks of one backend, and the objects of one command.
const (
	sameSpell   = 10 * time.Minute
	sameOutage  = 2 * time.Minute
	sameCommand = 5 * time.Second
)

var (
	fight       = ofKind(finding.Oscillation)
	loop        = ofKind(finding.HotLoop)
	storm       = ofKind(finding.ConflictStorm)
	apply       = ofKind(finding.ApplyConflict)
	refused     = ofKind(finding.RefusedWrites)
	outage      = ofKind(finding.Lockout, finding.Bypass)
	slow        = ofKind(finding.SlowWebhook)
	weakened    = ofKind(finding.Weakened)
	lockoutRisk = ofKind(finding.LockoutRisk)
)

// relations says what belongs with what. Two findings are related if they share a key, and all conditions hold.
// A symptom takes its cause from the first row that gives one.
var relations = []relation{
	relate(storm(byObject), Silences, apply(byObject), during, isNoWorse, refusesApplies),
	relate(storm(byObject), Silences, fight(byObject), during, isNoWorse),
	relate(storm(byObject), Silences, loop(byObject), during, isNoWorse, staleFromLoop),
	relate(weakened(byObject), Explains, fight(byObject), sharesWriter, causeIsSerious),
	relate(weakened(byPlace), Explains, outage(byPlace), answers),
	relate(outage(byObject), Explains, fight(byObject), follows, causeIsSerious, causeIsAcute, brokenByWrites),
	relate(outage(byObject), Explains, loop(byObject), follows, causeIsSerious, causeIsAcute, brokenByWrites),

	relate(fight(byRivals), Joins, fight(byRivals), sharesField),
	relate(fight(byHealer), Joins, fight(byHealer)),
	relate(loop(byWriter), Joins, loop(byWriter), sharesField, loopsAlike),
	relate(loop(byWriter), Joins, fight(byWriter), sharesField, beganWithin(sameSpell)),
	relate(storm(byWriter), Joins, storm(byWriter), hasNoCause, isAmong, sharesSort),
	relate(storm(byWriter), Joins, fight(byWriter), hasNoCause, isAmong, isInfo, beganWithin(sameSpell)),
	relate(apply(byFirstWriter), Joins, apply(byFirstWriter), sharesField),
	relate(refused(byWriter), Joins, refused(byWriter), sharesSort),
	relate(refused(byWebhooks), Joins, refused(byWebhooks)),

	relate(outage(byBackend), Joins, outage(byBackend)),
	relate(slow(byBackend), Joins, slow(byBackend)),
	relate(slow(byBackend), Joins, outage(byBackend), sharesWebhook),
	relate(outage(byDeadlock), Joins, outage(byDeadlock)),
	relate(outage(byTunnel), Joins, outage(byTunnel)),
	relate(lockoutRisk(byDeadlock), Joins, lockoutRisk(byDeadlock)),
	// Where a backend is unknown, webhooks that fail for the same requests, or are one product's, likely share it.
	relate(outage(byWebhooks), Joins, outage(byFirstWebhook), lacksBackend),
	relate(outage(withoutBackend(byProduct)), Joins, outage(byProduct), beganWithin(sameOutage)),

	relate(weakened(byReplica), Joins, weakened(byReplica), sharesSort, beganWithin(sameCommand)),
	relate(weakened(byObject), Joins, fight(byObject), sharesWriter),
	relate(weakened(byObject), Joins, ofKind(finding.Drift)(byObject), endsAsOtherBegins),
	relate(weakened(byPlace), Joins, outage(byPlace), leadsToOutage),

	relate(lockoutRisk(byObject), Foretold, ofKind(finding.Lockout)(byObject)),
	relate(ofKind(finding.FightRisk)(byObject), Foretold, fight(byObject)),
}

func byObject(m *member) []string {
	if m.Object.Name == "" {
		return nil
	}
	return []string{strings.Join([]string{m.Object.Kind, m.Object.Group, m.Object.Namespace, m.Object.Name}, "/")}
}

func byBackend(m *member) []string {
	if m.Backend == (fact.Address{}) {
		return nil
	}
	return []string{fmt.Sprint(m.Backend)}
}

func byDeadlock(m *member) []string {
	if m.Deadlock == "" {
		return nil
	}
	return []string{m.Deadlock}
}

func byTunnel(m *member) []string {
	if !m.BrokenTunnel {
		return nil
	}
	return []string{"tunnel"}
}

func byHealer(m *member) []string {
	if m.Healer == "" {
		return nil
	}
	return []string{m.Healer}
}

func byWriter(m *member) []string       { return m.parties }
func byFirstWriter(m *member) []string  { return []string{m.Writers[0].Actor.WriterKey()} }
func byWebhooks(m *member) []string     { return m.Webhooks }
func byFirstWebhook(m *member) []string { return m.Webhooks[:1] }

// byPlace covers an outage whose configuration the log does not show.
func byPlace(m *member) []string {
	if m.Subject.Kind == finding.Weakened {
		return append(byObject(m), m.Webhooks...)
	}
	return append(byObject(m), m.Subject.Name)
}

func byReplica(m *member) []string {
	who := &m.Writers[0].Actor
	return []string{who.WriterKey() + "\x00" + cmp.Or(who.Pod, who.Address)}
}

// byRivals gives each two of the parties, or the only one if its replicas fight each other.
func byRivals(m *member) (pairs []string) {
	const most = 12
	if len(m.parties) == 1 {
		return m.parties
	}
	for i, one := range m.parties[:min(len(m.parties), most)] {
		for _, other := range m.parties[:i] {
			pairs = append(pairs, one+"\x00"+other)
		}
	}
	return pairs
}

// byProduct gives the configuration, and the webhook's name less its first label. Kyverno adds an ending to that.
func byProduct(m *member) []string {
	_, domain, _ := strings.Cut(strings.TrimSuffix(strings.TrimSuffix(m.Subject.Name, "-fail"), "-ignore"), ".")
	return append(byObject(m), cmp.Or(domain, m.Subject.Name))
}

func withoutBackend(keys keysOf) keysOf {
	return func(m *member) []string {
		if m.Backend != (fact.Address{}) {
			return nil
		}
		return keys(m)
	}
}

// In the conditions, a is the finding on the left of its row and b the one on the right.

func beganWithin(period time.Duration) condition {
	return func(a, b *member) bool { return a.First.Sub(b.First).Abs() <= period }
}

func during(a, b *member) bool            { return a.Last.Sub(b.Last) <= sameSpell }
func follows(a, b *member) bool           { return a.First.Sub(b.Last) <= sameSpell && !b.First.After(a.Last) }
func answers(a, b *member) bool           { return a.First.Sub(b.Last) <= sameSpell && b.First.Before(a.First) }
func endsAsOtherBegins(a, b *member) bool { return a.Last.Sub(b.First).Abs() <= sameSpell }

func isInfo(a, _ *member) bool         { return a.Severity == finding.Info }
func isNoWorse(a, b *member) bool      { return a.Severity <= b.Severity }
func causeIsSerious(_, b *member) bool { return b.Severity > finding.Info }
func hasNoCause(a, _ *member) bool     { return a.CausedBy == "" }
func sharesSort(a, b *member) bool     { return a.Sort == b.Sort }
func sharesWebhook(a, b *member) bool  { return a.Subject.Name == b.Subject.Name }
func refusesApplies(a, _ *member) bool { return a.Sort == string(fact.FieldOwned) }
func lacksBackend(a, b *member) bool   { return byBackend(a) == nil || byBackend(b) == nil }

// causeIsAcute leaves out a fight that was told long ago as a mere warning. An outage is then news of its own.
func causeIsAcute(_, b *member) bool { return !b.ComesAndGoes() }

// staleFromLoop leaves out writes that change nothing, since those make no version stale.
func staleFromLoop(a, b *member) bool { return !refusesApplies(a, b) && !b.ChangesLittle }

func sharesWriter(a, b *member) bool {
	return slices.ContainsFunc(a.parties, func(writer string) bool { return slices.Contains(b.parties, writer) })
}

func isAmong(a, b *member) bool {
	return !slices.ContainsFunc(a.parties, func(writer string) bool { return !slices.Contains(b.parties, writer) })
}

// sharesField holds without bodies too, since the field may then be any.
func sharesField(a, b *member) bool {
	return len(a.Fields) == 0 || len(b.Fields) == 0 || slices.ContainsFunc(a.Fields, func(own object.FieldID) bool {
		leaf := own.Leaf()
		return slices.ContainsFunc(b.Fields, func(other object.FieldID) bool { return other.Leaf() == leaf })
	})
}

// loopsAlike keeps a writer's loop of changes apart from its resyncs, unless they began together.
func loopsAlike(a, b *member) bool {
	return (len(a.Fields) == 0) == (len(b.Fields) == 0) || beganWithin(sameSpell)(a, b)
}

// brokenByWrites takes a fight or a loop without bodies to be over the CA, if TLS fails.
func brokenByWrites(outage, writes *member) bool {
	return len(writes.Fields) == 0 && outage.BrokenTLS && !writes.ChangesLittle ||
		slices.ContainsFunc(writes.Fields, outage.isReachedThrough)
}

// leadsToOutage holds where a new address breaks calls, or Ignore lets them fail open.
func leadsToOutage(weakened, outage *member) bool {
	opens := object.FieldID{Webhook: outage.Subject.Name, Name: object.FailurePolicy}
	isOpened := outage.Subject.Kind == finding.Bypass && slices.Contains(weakened.Fields, opens)
	return outage.First.Sub(weakened.Last) <= sameSpell &&
		(isOpened || slices.ContainsFunc(weakened.Fields, outage.isReachedThrough))
}

// isReachedThrough reports whether a field says how the webhook of an outage is called.
func (m *member) isReachedThrough(field object.FieldID) bool {
	return field.Webhook == m.Subject.Name && field.IsAddress() || strings.HasPrefix(field.Name, "spec.conversion")
}
