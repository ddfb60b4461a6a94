package fact

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

const (
	failedCallMarker = "failed calling webhook"
	mutationPrefix   = "mutation.webhook.admission.k8s.io/"
	failedOpenPrefix = "failed-open."
)

// FailedCall is a request for which the apiserver could not get a webhook's answer.
type FailedCall struct {
	// Webhook is empty for a request that timed out and does not say behind what, and where Condition is set.
	Webhook string `json:"webhook,omitempty"`
	// Condition is a matchCondition's expression that could not be evaluated.
	Condition string `json:"-"`
	// Along has the other webhooks that failed open for the same request.
	Along []string `json:"along,omitempty"`
	// Open says that the request went through unchecked; otherwise it failed.
	Open bool `json:"open,omitempty"`
	// TimedOut says that the whole request ran out of time. Took is how long the request lasted.
	TimedOut bool          `json:"timedOut,omitempty"`
	Took     time.Duration `json:"took,omitempty"`
	// Object has what the event tells of the configuration: nothing, its kind, or its name too.
	// For a conversion webhook it is the CRD.
	Object finding.Object `json:"object,omitzero"`
	// Annotated says that the event has the annotation which each call to this mutating webhook leaves.
	Annotated bool `json:"annotated,omitempty"`
	// Called is as in a Pass, for a request that went through.
	Called string `json:"-"`
	// Message is the apiserver's error, and Address what its URL names. A bypass has neither.
	Message string  `json:"message,omitempty"`
	Address Address `json:"address,omitzero"`
	// Reply is the whole error, where the user has asked to see what Message hides.
	Reply  string `json:"-"`
	Verb   string `json:"verb"`
	Class  Class  `json:"class"`
	Origin Origin `json:"origin,omitzero"`
}

// Origin is the apiserver that logged an event, as far as the input tells: a log stream, a file or a sender.
type Origin struct {
	Name string `json:"name"`
	// Bits stands for it in a Pass. It is zero where the origin is unknown.
	Bits uint64 `json:"bits,string"`
}

// IsIn reports whether some of the passes may be this origin's.
func (o Origin) IsIn(p *Pass) bool { return p.Origins&o.Bits == o.Bits }

// Address is a webhook's backend: a Service, or else a host.
type Address struct {
	Namespace string `json:"namespace,omitempty"`
	Service   string `json:"service,omitempty"`
	Host      string `json:"host,omitempty"`
}

// AddressOf returns a webhook's backend. A nil webhook has none.
func AddressOf(webhook *object.Part) Address {
	if service := webhook.Get(object.Service).Parsed(); service.Exists() {
		return Address{Namespace: service.Get("namespace").Str, Service: service.Get("name").Str}
	}
	return addressIn(webhook.Get(object.URL).Parsed().Str)
}

func addressIn(link string) Address {
	parsed, err := url.Parse(link)
	if err != nil {
		return Address{}
	}
	if labels := strings.Split(parsed.Hostname(), "."); len(labels) == 3 && labels[2] == "svc" {
		return Address{Namespace: words.Intern(labels[1]), Service: words.Intern(labels[0])}
	}
	return Address{Host: words.Intern(parsed.Host)}
}

var (
	failedCallPattern = regexp.MustCompile(`(?s)` + failedCallMarker + ` "([^"]+)"[:;] (?:failed to call webhook: )?(.*)`)
	postPattern       = regexp.MustCompile(`^Post "?(https://[^" ]+)"?: `)
)

// ReadFailedCall returns the webhook, backend and error that a text tells of, or nil.
func ReadFailedCall(text string) *FailedCall {
	match := failedCallPattern.FindStringSubmatch(text)
	// A denial may quote any text, but then a webhook did answer.
	if match == nil || strings.Contains(text, "denied the request") {
		return nil
	}
	call := &FailedCall{Webhook: words.Intern(match[1])}
	call.readError(match[2], false)
	return call
}

func (r *request) addFailedCalls() {
	keys := r.failedOpenKeys()
	var failedOpen []string
	for _, key := range keys {
		failedOpen = append(failedOpen, words.Intern(r.Annotations[key]))
	}
	switch {
	case r.failedConversion():
		r.addFailedConversion()
	case r.succeeded():
		// A dry run that goes unchecked lets nothing through.
		for i := 0; i < len(keys) && !r.isDryRun(); i++ {
			call := r.addCall(failedOpen[i], "bypassed ")
			call.Open = true
			call.Called = r.called()
			call.Along = slices.Delete(slices.Clone(failedOpen), i, i+1)
			call.noteKind(keys[i])
		}
	case r.code() == http.StatusForbidden:
		r.addBadCondition()
	case r.code() < http.StatusInternalServerError || strings.Contains(r.message(), "denied the request"):
		// A denial may quote any text, but then a webhook did answer.
	case failedCallPattern.MatchString(r.message()):
		match := failedCallPattern.FindStringSubmatch(r.message())
		r.addCall(match[1], "rejected ").readError(match[2], r.showsAll())
	case badPatchPattern.MatchString(r.message()):
		r.addBadPatch()
	case strings.Contains(r.message(), "etcdserver: "):
		r.add("etcd").EtcdFailed = true
	case r.code() == http.StatusGatewayTimeout && r.header().Class().ReachesWebhooks():
		// Whether such a request names the webhooks is a race between its deadline and theirs.
		failedOpen = append(failedOpen, "")
		call := r.addCall(failedOpen[0], "timed out ")
		call.TimedOut = true
		call.Message = words.Intern(ScreenCallError(r.message(), false))
		if len(keys) > 0 {
			call.Along = failedOpen[1:len(keys)]
			call.noteKind(keys[0])
		}
	}
}

// failedOpenKeys returns the annotations' keys in call order. Where a mutating and
// a validating webhook share a name, the first stands for both.
func (r *request) failedOpenKeys() []string {
	var keys, webhooks []string
	for _, key := range r.annotationKeys(failedOpenPrefix) {
		if !slices.Contains(webhooks, r.Annotations[key]) {
			webhooks = append(webhooks, r.Annotations[key])
			keys = append(keys, key)
		}
	}
	return keys
}

func (r *request) annotationKeys(prefix string) []string {
	var keys []string
	for key := range maps.Keys(r.Annotations) {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (c *FailedCall) noteKind(failedOpenKey string) {
	if strings.HasPrefix(failedOpenKey, failedOpenPrefix+"validating") {
		c.Object = object.Validating.Ref("", "")
	} else {
		c.Object.Kind = object.Mutating.Kind
	}
}

func (r *request) addCall(webhook, topic string) *FailedCall {
	call := &FailedCall{Webhook: words.Intern(webhook), Verb: words.Intern(r.Verb), Class: r.header().Class()}
	call.Took = r.StageTimestamp.Sub(r.RequestReceivedTimestamp.Time)
	call.Origin = Origin{words.Intern(r.origin.Name), r.origin.Bits}
	for _, key := range r.annotationKeys(mutationPrefix) {
		switch called := gjson.Parse(r.Annotations[key]); {
		case called.Get("webhook").Str != webhook:
		case called.Get("mutated").Bool():
			// That call succeeded, so the one that failed was to a validating webhook of the same name.
			call.Object = object.Validating.Ref("", "")
			call.Annotated = false
		default:
			call.Object = object.Mutating.Ref("", words.Intern(called.Get("configuration").Str))
			call.Annotated = true
		}
	}
	r.add(topic + webhook).Call = call
	return call
}

// readError keeps only the host of the URL in an error, and with showsAll a backend's reply too.
func (c *FailedCall) readError(message string, showsAll bool) {
	host := ""
	match := postPattern.FindStringSubmatch(message)
	if match != nil {
		c.Address = addressIn(match[1])
		message = message[len(match[0]):]
		if parsed, err := url.Parse(match[1]); err == nil {
			host = parsed.Host + ": "
		}
	}
	screened := host + ScreenCallError(message, match != nil)
	c.Message = words.Intern(screened)
	if showsAll && screened != host+message {
		c.Reply = words.Intern(message)
	}
}

// showsAll reports whether the user has asked to see what errors quote. Nothing reveals a Secret.
func (r *request) showsAll() bool {
	return r.digester.catalog.ShowsAll && r.ObjectRef.Resource != "secrets"
}

const conversionMarker = "conversion webhook for "

var conversionPattern = regexp.MustCompile(`(?s)` + conversionMarker + `([^/ ]+)/\S+, Kind=\w+ (?:failed: )?(.*)`)

// failedConversion reports whether the conversion webhook of the resource that was asked for failed. A list or
// a watch gets 429, with the same words, while the apiserver cannot fill its cache.
func (r *request) failedConversion() bool {
	if r.code() < http.StatusInternalServerError && r.code() != http.StatusTooManyRequests {
		return false
	}
	before, _, found := strings.Cut(r.message(), conversionMarker)
	// An admission webhook may quote an error that it got itself.
	if !found || strings.Contains(before, "webhook") {
		return false
	}
	match := conversionPattern.FindStringSubmatch(r.message())
	return match != nil && match[1] == r.ObjectRef.APIGroup
}

// addFailedConversion names the webhook after its CRD, since it has no name of its own.
func (r *request) addFailedConversion() {
	crd := words.Intern(r.ObjectRef.Resource + "." + r.ObjectRef.APIGroup)
	call := r.addCall(crd+"/conversion", "rejected ")
	call.Object = object.CRD.Ref("", crd)
	call.readError(conversionPattern.FindStringSubmatch(r.message())[2], r.showsAll())
}
