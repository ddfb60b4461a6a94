package fact

import (
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/recent"
	"github.com/tussle/tussle/internal/words"
)

const (
	gkeDryRunAnnotation = "command.gke.io/dryRun"
	cached              = 16384
)

// Digester turns events into facts. It is safe for concurrent use, and its caches never change a result.
type Digester struct {
	// SkipsRoutine leaves unread the bodies of writes to ordinary objects that happen by design.
	SkipsRoutine bool

	catalog    *object.Catalog
	driftRules []DriftRule
	actors     *recent.Cache[Actor, *Actor]
	deployers  *recent.Cache[finding.Object, *gitops.Deployer]
	bodies     *object.Decoder
	shapes     *recent.Cache[shape, *Fact]
}

// NewDigester returns a Digester that also reads the values that the rules' sources declare.
func NewDigester(catalog *object.Catalog, driftRules []DriftRule) *Digester {
	return &Digester{
		catalog: catalog, driftRules: driftRules, bodies: object.NewDecoder(),
		actors:    recent.NewCache[Actor, *Actor](cached),
		deployers: recent.NewCache[finding.Object, *gitops.Deployer](cached),
		shapes:    recent.NewCache[shape, *Fact](cached),
	}
}

// Digest returns the facts in an event, most often none. It keeps no reference to the event.
func (d *Digester) Digest(event *auditv1.Event, origin Origin) []*Packed {
	if event.ObjectRef == nil || !isFinal(event) {
		return nil
	}
	r := requests.Get().(*request)
	*r = request{Event: event, digester: d, query: queryOf(event), origin: origin, facts: r.facts[:0]}
	r.addFailedCalls()
	r.addAnswer()
	if isWrite(r.Verb) && !r.isDryRun() {
		r.addWrites()
		r.addDeclarations()
		r.addBackendChange()
		r.addRollout()
		r.addDeployer()
	}
	var packed []*Packed
	for i := range r.facts {
		packed = append(packed, d.pack(&r.facts[i]))
	}
	requests.Put(r)
	return packed
}

func isFinal(event *auditv1.Event) bool {
	return event.Stage != auditv1.StageRequestReceived && event.Stage != auditv1.StageResponseStarted
}

func queryOf(event *auditv1.Event) (pairs url.Values) {
	if _, query, found := strings.Cut(event.RequestURI, "?"); found {
		pairs, _ = url.ParseQuery(query) // The apiserver too uses the pairs that parse.
	}
	return pairs
}

// request is one event on its way to becoming facts.
type request struct {
	*auditv1.Event
	digester *Digester
	query    url.Values
	origin   Origin
	// Once they are packed, facts and write are used again for another event.
	facts []Fact
	write Write
}

var requests = sync.Pool{New: func() any { return &request{} }}

// add starts a fact, which is to be filled in before the next. Topic tells it from the event's other facts.
func (r *request) add(topic string) *Fact {
	who := actorOf(r.Event, r.query)
	shared, known := r.digester.actors.Get(who)
	if !known {
		shared = who.clone()
		r.digester.actors.Add(*shared, shared)
	}
	at := r.StageTimestamp.UTC()
	if at.IsZero() {
		at = r.RequestReceivedTimestamp.UTC()
	}
	millis := strconv.AppendInt(make([]byte, 0, 20), at.UnixMilli(), 10)
	key := Hash(string(r.AuditID), string(millis), r.User.Username, r.Verb, r.RequestURI, topic)
	evidence := Evidence{Key: key, At: at, AuditID: words.Shorten(string(r.AuditID), words.MaxName)}
	r.facts = append(r.facts, Fact{Evidence: evidence, Who: shared})
	return &r.facts[len(r.facts)-1]
}

// addDeployer reads an Application or the like. Its many writes mostly say the same, and then share that.
func (r *request) addDeployer() {
	body := r.ResponseObject
	if body == nil && (r.Verb == Create || r.Verb == Update) {
		body = r.RequestObject
	}
	if !r.succeeded() || !gitops.IsDeployer(r.ObjectRef.APIGroup, r.ObjectRef.Resource) {
		return
	}
	deployer := gitops.Read(r.ObjectRef.APIGroup, r.ObjectRef.Resource, parseBody(body))
	if deployer == nil {
		return
	}
	if known, _ := r.digester.deployers.Get(deployer.Ref()); reflect.DeepEqual(known, deployer) {
		deployer = known
	}
	r.digester.deployers.Add(deployer.Ref(), deployer)
	r.add("deployer").Deployer = deployer
}

func isWrite(verb string) bool {
	switch verb {
	case Create, Update, Patch, Delete, DeleteCollection:
		return true
	}
	return false
}

func (r *request) isDryRun() bool {
	return r.query.Get("dryRun") != "" || r.Annotations[gkeDryRunAnnotation] != "" ||
		strings.HasPrefix(r.Verb, Delete) && parseBody(r.RequestObject).Get("dryRun.0").Exists()
}

// code is the response's status. An event without one, such as a panic, shows no success.
func (r *request) code() int {
	if r.ResponseStatus == nil || r.ResponseStatus.Code == 0 {
		return http.StatusInternalServerError
	}
	return int(r.ResponseStatus.Code)
}

func (r *request) succeeded() bool { return r.code() < http.StatusMultipleChoices }

func (r *request) message() string {
	if r.ResponseStatus == nil {
		return ""
	}
	return r.ResponseStatus.Message
}

// deletedItems lists what a deletecollection removed, and reports whether the response shows that.
func (r *request) deletedItems() (items []gjson.Result, shown bool) {
	list := parseBody(r.ResponseObject)
	return list.Get("items.#.metadata").Array(), list.IsObject()
}

// parseBody does not copy the body, which the reader will overwrite.
// What a fact keeps of it must be cloned or interned.
func parseBody(body *runtime.Unknown) gjson.Result {
	if body == nil {
		return gjson.Result{}
	}
	return gjson.Parse(unsafe.String(unsafe.SliceData(body.Raw), len(body.Raw))) //nolint:gosec // See above.
}
