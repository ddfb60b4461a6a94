package present

import (
	"cmp"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
)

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
