package present

import (
	"cmp"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
)

// unnamedCluster is the cluster of input that names none.
const unnamedCluster = "default"

// ObjectName is an object's name, after its namespace if it has one.
func ObjectName(o finding.Object) string {
	if o.Namespace == "" {
		return o.Name
	}
	return o.Namespace + "/" + o.Name
}

// Subject names what a finding is about: its object, or else its webhook, or else its whole cluster.
func Subject(f *finding.Finding) string { return cmp.Or(ObjectName(f.Object), f.Webhook, f.Cluster) }

// Where goes beside an object's name, as in "mutating, cluster prod".
// It leaves out a cluster that has no name, unless there are several.
func Where(o finding.Object, cluster string, several bool) string {
	var parts []string
	if o.Kind != "" {
		parts = append(parts, o.Noun())
	}
	if several || cluster != unnamedCluster {
		parts = append(parts, "cluster "+cluster)
	}
	return strings.Join(parts, ", ")
}

// Measure returns how many of its kind's unit a finding has counted.
func Measure(f *finding.Finding) (n int, unit finding.Unit) {
	switch unit = f.Kind.Info().Unit; unit {
	case "":
		return 0, unit
	case finding.UnitWrite:
		return f.Counts.Writes, unit
	case finding.UnitConflict:
		return f.Counts.Conflicts, unit
	}
	return f.Counts.Requests, unit
}

// Webhooks names one or two webhooks, and counts more.
func Webhooks(names []string) string {
	if len(names) == 1 || len(names) == 2 {
		return strings.Join(names, " and ")
	}
	return words.Count(len(names), "webhook")
}

// FieldPlace follows a field's name, as in " in 24 webhooks (disputed terms only)". It may be empty.
func FieldPlace(g finding.FieldGroup) string {
	place := ""
	if len(g.Webhooks) > 0 {
		place = " in " + Webhooks(g.Webhooks)
	}
	if g.Partial {
		place += " (disputed terms only)"
	}
	return place
}

// Paragraphs splits a finding's advice.
func Paragraphs(advice string) []string {
	return strings.FieldsFunc(advice, func(r rune) bool { return r == '\n' })
}

// IsFight reports whether a finding is about writers that undo each other.
func IsFight(f *finding.Finding) bool {
	return f.Kind.Info().Unit == finding.UnitWrite && len(f.Writers) > 1
}

// CountsCalls reports whether a finding is about a webhook's failed calls.
func CountsCalls(f *finding.Finding) bool {
	unit := f.Kind.Info().Unit
	return unit == finding.UnitRejected || unit == finding.UnitUnchecked
}

// IsState reports whether a finding judges how something stands, and so counts nothing.
func IsState(f *finding.Finding) bool {
	n, unit := Measure(f)
	return unit == "" || n == 0 && f.Basis == finding.Versions
}

// IsGuess reports whether a finding about writes rests on their timing alone.
func IsGuess(f *finding.Finding) bool {
	return f.Basis == finding.Metadata && f.Kind.Info().Unit == finding.UnitWrite
}

// Pause is how long a firing finding had been quiet at the end of a log. It is zero if that is no more
// than its pace explains.
func Pause(f *finding.Finding, end time.Time) time.Duration {
	const least, most = 5 * time.Second, time.Minute
	usual := most
	if n, _ := Measure(f); n > 0 {
		usual = min(max(4*f.LastSeen.Sub(f.FirstSeen)/time.Duration(n), least), most)
	}
	if pause := end.Sub(f.LastSeen); pause > usual {
		return pause
	}
	return 0
}

// Name is a party's short name.
func Name(p finding.Party) string { return cmp.Or(p.Label, p.Writer.Label(nil)) }

// Identity spells a writer out, apart from what the name beside it already says. That name may be empty.
func Identity(w finding.Writer, name string) string {
	if w.WebhookConfiguration != "" {
		return "a mutating webhook, in the configuration " + w.WebhookConfiguration
	}
	var parts []string
	if w.User != "" {
		parts = append(parts, "user "+w.User)
	}
	// A name that comes from the user may contain the manager by chance, as "cert-manager" does "manager".
	namedForUser := strings.HasSuffix(w.User, name) && name != w.Manager
	if w.Manager != "" && (w.User == "" || namedForUser || !strings.Contains(name, w.Manager)) {
		parts = append(parts, "manager "+w.Manager)
	}
	if !strings.Contains(name, w.Pod) {
		parts = append(parts, "Pod "+w.Pod)
	}
	if !strings.Contains(name, w.Address) {
		parts = append(parts, "from "+w.Address)
	}
	if w.Impersonator != "" {
		parts = append(parts, "impersonated by "+w.Impersonator)
	}
	return cmp.Or(strings.Join(parts, ", "), "no user or manager is known")
}

// Share says what a party did, as in "35 writes, 48 conflicts". It is empty where nothing was counted.
func Share(p finding.Party) string {
	var counts []string
	if p.Writes > 0 {
		counts = append(counts, words.Count(p.Writes, "write"))
	}
	if p.Conflicts > 0 {
		counts = append(counts, words.Count(p.Conflicts, "conflict"))
	}
	return strings.Join(counts, ", ")
}

// AnyReplica is a writer without what tells its replicas apart.
func AnyReplica(w finding.Writer) finding.Writer {
	return finding.Writer{User: w.User, Manager: w.Manager}
}
