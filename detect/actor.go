package detect

import (
	"cmp"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

const podNameKey = "authentication.kubernetes.io/pod-name"

// actor is one replica of a writer. Address is always set.
type actor struct {
	Writer
	// Program is the user agent up to its first slash.
	Program string `json:"program"`
}

func actorOf(event *auditv1.Event, query url.Values) actor {
	program := managerFromAgent(event.UserAgent)
	who := actor{Program: program, Writer: Writer{
		User:    clip(event.User.Username, maxNameBytes),
		Manager: clip(cmp.Or(query.Get("fieldManager"), program), maxNameBytes),
	}}
	if as := event.ImpersonatedUser; as != nil && as.Username != "" {
		who.User, who.Impersonator = clip(as.Username, maxNameBytes), who.User
	}
	if pods := event.User.Extra[podNameKey]; len(pods) > 0 {
		who.Pod = clip(pods[0], maxNameBytes)
	}
	if len(event.SourceIPs) > 0 {
		who.Address = clip(event.SourceIPs[0], maxNameBytes)
	}
	return who
}

// managerFromAgent names a manager as the apiserver does for a request without fieldManager.
func managerFromAgent(userAgent string) string {
	const maxManagerBytes = 128
	program, _, _ := strings.Cut(userAgent, "/")
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, program)
	return strings.ToValidUTF8(printable[:min(len(printable), maxManagerBytes)], "")
}

// managerFromFields returns the one manager whose managedFields entry is as new as the request.
// The entries' times are whole seconds, so they often tie, and then it returns nothing.
func managerFromFields(managedFields gjson.Result, who *actor, at time.Time) string {
	var fresh []string
	for _, entry := range managedFields.Array() {
		manager := entry.Get("manager").Str
		if manager == who.Manager {
			return ""
		}
		if age := at.Sub(entry.Get("time").Time()); age.Abs() < 2*time.Second {
			fresh = append(fresh, manager)
		}
	}
	if len(fresh) != 1 {
		return ""
	}
	return clip(fresh[0], maxNameBytes)
}

// tookNothing reports whether managedFields proves that a manager did not make the latest change.
// The apiserver stamps a manager's entry whenever it sets a field, so another's stamp would not be newer.
func tookNothing(managedFields gjson.Result, manager string) bool {
	// Stamps are whole seconds, and come from several apiservers' clocks.
	const tolerance = 5 * time.Second
	var own, newest time.Time
	managedFields.ForEach(func(_, entry gjson.Result) bool {
		stamp := entry.Get("time").Time()
		if newest = later(newest, stamp); entry.Get("manager").Str == manager {
			own = later(own, stamp)
		}
		return true
	})
	return !own.IsZero() && newest.Sub(own) > tolerance
}

func (a *actor) replica() string { return cmp.Or(a.Pod, a.Address) }

// writerName tells writers apart, whichever replica acts.
func (a *actor) writerName() string { return a.User + "\x00" + a.Manager }

func sameWriter(a, b *actor) bool { return a == b || a.User == b.User && a.Manager == b.Manager }

func sameReplica(a, b *actor) bool { return a == b || sameWriter(a, b) && a.replica() == b.replica() }

// sameProgram also covers one tool under two managers. A DELETE carries no fieldManager, so
// "kubectl delete" and "kubectl apply" differ in manager though one user ran both.
func sameProgram(a, b *actor) bool { return a.User == b.User && a.Program == b.Program }

// writer is the actor as findings show it.
func (a *actor) writer() Writer {
	return Writer{User: a.User, Manager: a.Manager, Pod: a.Pod, Impersonator: a.Impersonator}
}
