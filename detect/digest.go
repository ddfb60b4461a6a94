package detect

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

const (
	admissionGroup = "admissionregistration.k8s.io"
	mutatingKind   = "MutatingWebhookConfiguration"
	validatingKind = "ValidatingWebhookConfiguration"

	truncatedAnnotation = "audit.k8s.io/truncated"
	gkeDryRunAnnotation = "command.gke.io/dryRun"
)

var kindOfResource = map[string]string{
	"mutatingwebhookconfigurations":   mutatingKind,
	"validatingwebhookconfigurations": validatingKind,
}

// Digester reduces audit events to facts. It is safe for concurrent use, and its caches
// never change a result.
type Digester struct {
	driftRules []DriftRule
	actors     *lru.Cache[actor, *actor]
	parts      *partCache
}

// NewDigester returns a Digester for rules that have passed Validate.
func NewDigester(rules Rules) *Digester {
	return &Digester{
		driftRules: rules.driftRules(),
		actors:     must(lru.New[actor, *actor](cachedActors)),
		parts:      newPartCache(),
	}
}

// Needles returns the strings that make a record interesting: Digest finds nothing in an event
// that holds none of them. They have no quotes or slashes, so they survive JSON escaping.
func (d *Digester) Needles() []string {
	needles := []string{"webhookconfigurations", failedCallMarker, "failed-open"}
	for _, rule := range d.driftRules {
		if needle := rule.Source.needle(); needle != "" && !slices.Contains(needles, needle) {
			needles = append(needles, needle)
		}
	}
	return needles
}

// Digest returns the facts in an event, most often none. It keeps no reference to the event.
func (d *Digester) Digest(event *auditv1.Event) []*Fact {
	if event.ObjectRef == nil || event.Stage == auditv1.StageRequestReceived || event.Stage == auditv1.StageResponseStarted {
		return nil
	}
	r := request{Event: event, digester: d}
	if _, query, found := strings.Cut(event.RequestURI, "?"); found {
		r.query, _ = url.ParseQuery(query) // The apiserver too uses the pairs that parse.
	}
	r.addFailedCalls()
	if r.isWrite() && !r.isDryRun() {
		r.addWrites()
		r.addDeclarations()
	}
	return r.facts
}

// request is one event on its way to becoming facts.
type request struct {
	*auditv1.Event
	digester *Digester
	query    url.Values
	facts    []*Fact
}

// add starts a fact. Topic tells it from the event's other facts.
func (r *request) add(topic string) *Fact {
	who := actorOf(r.Event, r.query)
	shared, known := r.digester.actors.Get(who)
	if !known {
		shared = &who
		r.digester.actors.Add(who, shared)
	}
	at := r.StageTimestamp.UTC()
	if at.IsZero() {
		at = r.RequestReceivedTimestamp.UTC()
	}
	fact := &Fact{
		key:     hashOf(string(r.AuditID), strconv.FormatInt(at.UnixMilli(), 10), r.User.Username, r.Verb, r.RequestURI, topic),
		at:      at,
		auditID: clip(string(r.AuditID), maxNameBytes),
		who:     shared,
	}
	r.facts = append(r.facts, fact)
	return fact
}

func (r *request) isWrite() bool {
	switch r.Verb {
	case verbCreate, verbUpdate, verbPatch, verbDelete, "deletecollection":
		return true
	}
	return false
}

func (r *request) isDryRun() bool {
	return r.query.Get("dryRun") != "" || r.Annotations[gkeDryRunAnnotation] != "" ||
		strings.HasPrefix(r.Verb, verbDelete) && parseBody(r.RequestObject).Get("dryRun.0").Exists()
}

// code is the response's status. An event without one, such as a panic, shows no success.
func (r *request) code() int {
	if r.ResponseStatus == nil || r.ResponseStatus.Code == 0 {
		return 500
	}
	return int(r.ResponseStatus.Code)
}

func (r *request) message() string {
	if r.ResponseStatus == nil {
		return ""
	}
	return r.ResponseStatus.Message
}

func (r *request) addWrites() {
	ref := r.ObjectRef
	kind := kindOfResource[ref.Resource]
	if kind == "" || ref.APIGroup != admissionGroup {
		return
	}
	if r.Verb == "deletecollection" {
		r.addCollectionDeletes(kind)
		return
	}
	w := &write{
		object: Object{Kind: kind, Name: intern(ref.Name)},
		verb:   intern(r.Verb),
		code:   r.code(),
		uid:    intern(string(ref.UID)),
		cut:    r.Annotations[truncatedAnnotation] == "true",
	}
	if r.Verb == verbUpdate {
		w.base = parseVersion(ref.ResourceVersion)
		if w.base == 0 {
			w.base = parseVersion(parseBody(r.RequestObject).Get("metadata.resourceVersion").Str)
		}
	}
	fact := r.add("")
	fact.write = w
	switch {
	case w.code == statusConflict:
		w.refusal = refusalOf(r.ResponseStatus)
	case w.succeeded() && !w.deletes():
		r.readResult(fact)
	}
	if w.object.Name == "" {
		w.object.Name = intern(parseBody(r.RequestObject).Get("metadata.name").Str)
	}
}

// readResult takes the stored object from the response or, failing that, from a request that holds all of it.
func (r *request) readResult(fact *Fact) {
	w := fact.write
	stored, found := r.digester.parts.readConfig(parseBody(r.ResponseObject))
	if !found {
		if r.Verb != verbPatch {
			submitted, _ := r.digester.parts.readConfig(parseBody(r.RequestObject))
			w.result = submitted.config
		}
		return
	}
	w.result, w.version, w.generation, w.terminating = stored.config, stored.version, stored.generation, stored.terminating
	w.uid, w.object.Name = cmp.Or(stored.uid, w.uid), cmp.Or(w.object.Name, stored.name)
	if r.RequestURI == "" {
		w.managerHint = managerFromFields(stored.managedFields, fact.who, fact.at)
	} else if r.Verb == verbPatch {
		w.tookNothing = tookNothing(stored.managedFields, fact.who.Manager)
	}
}

// addCollectionDeletes adds a delete for each object that the response lists. Without
// a response it adds one with no name, which ends as a blind spot.
func (r *request) addCollectionDeletes(kind string) {
	names := []gjson.Result{{}}
	if list := parseBody(r.ResponseObject); list.IsObject() {
		names = list.Get("items.#.metadata.name").Array()
	}
	for _, name := range names {
		r.add(name.Str).write = &write{object: Object{Kind: kind, Name: intern(name.Str)}, verb: verbDelete, code: r.code()}
	}
}

func parseBody(body *runtime.Unknown) gjson.Result {
	if body == nil {
		return gjson.Result{}
	}
	return gjson.ParseBytes(body.Raw)
}

// parseVersion reads a resourceVersion as the number that etcd made it. Anything else is unknown.
func parseVersion(text string) uint64 {
	version, _ := strconv.ParseUint(text, 10, 64)
	return version
}
