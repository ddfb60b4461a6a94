package fact

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// Header is what is known of an event before its bodies are read. An ingest.Request converts to it.
type Header struct {
	Verb, Group, Resource, Subresource, Namespace string
	Code                                          int
	FailedOpen                                    bool
}

// Selects reports whether an event with such a header can hold a fact.
func (d *Digester) Selects(h Header) bool {
	if h.FailedOpen || h.Code >= http.StatusInternalServerError || mayBeAnswered(h) {
		return true
	}
	if h.Code == http.StatusTooManyRequests && d.catalog.For(h.Group, h.Resource).IsCustom() {
		return true
	}
	isSource := func(rule DriftRule) bool {
		return rule.Source.Resource == h.Resource && rule.Source.APIGroup == h.Group
	}
	mayCount := slices.Contains(storedSubresources, h.Subresource) || h.Subresource == Eviction
	return isWrite(h.Verb) && (mayCount && d.catalog.Judged(h.Group, h.Resource) != nil || isBackendChange(h) ||
		d.isRollout(h) || gitops.IsDeployer(h.Group, h.Resource) || slices.ContainsFunc(d.driftRules, isSource))
}

// Class is a kind of request, as far as a webhook's rules and namespaceSelector can tell.
type Class struct {
	// Operation is CREATE, UPDATE, DELETE or CONNECT.
	Operation string `json:"operation"`
	Group     string `json:"group,omitempty"`
	// Resource may have a subresource after a slash.
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
}

// Class returns the request's class. Its Operation is empty for a read.
func (h Header) Class() Class {
	class := Class{Group: words.Intern(h.Group), Resource: words.Intern(h.Resource)}
	if h.Subresource != "" {
		class.Resource = words.Intern(h.Resource + "/" + h.Subresource)
	}
	// The log gives a Namespace itself as its namespace.
	if h.Resource != "namespaces" {
		class.Namespace = words.Intern(h.Namespace)
	}
	switch {
	case h.Subresource == "exec" || h.Subresource == "attach" || h.Subresource == "portforward":
		class.Operation = "CONNECT"
	case h.Verb == Create || h.Code == http.StatusCreated:
		class.Operation = "CREATE"
	case h.Verb == Update || h.Verb == Patch:
		class.Operation = "UPDATE"
	case h.Verb == Delete || h.Verb == DeleteCollection:
		class.Operation = "DELETE"
	}
	return class
}

// ReachesWebhooks is false for what the apiserver never sends to a webhook: reads, reviews, and
// the objects that configure admission.
func (c Class) ReachesWebhooks() bool {
	exempt := []string{object.Mutating.Group, "authentication.k8s.io", "authorization.k8s.io"}
	return c.Operation != "" && !slices.Contains(exempt, c.Group)
}

// Pass is requests of one class that admission let through, the last of them at the fact's time.
type Pass struct {
	Class Class
	// Marks and Origins are as in ingest.PassSlot, and Called as in ingest.RequestClass.
	Marks, Origins uint64
	Called         string
	// IsRefused marks a request that was refused in the end. It got answers from the webhooks that it Called, from the
	// one that it was DeniedBy, and from all if it IsOverQuota.
	IsRefused, IsOverQuota bool
	DeniedBy               string
}

// Met reports whether the requests are known to have called a mutating webhook.
func (p *Pass) Met(configuration, webhook string) bool {
	return strings.Contains(p.Called, " "+configuration+"/"+webhook+" ")
}

// Missed reports whether they are known not to have, in a log that shows the calls to that webhook.
func (p *Pass) Missed(configuration, webhook string) bool {
	return p.Called != "*" && !p.Met(configuration, webhook)
}

// PassOf returns the Pass of one request, which has made a call or been refused.
func PassOf(key uint64, class Class, origin Origin, called string) *Pass {
	return &Pass{Class: class, Marks: 1 << (key % 64), Origins: cmp.Or(origin.Bits, math.MaxUint64), Called: called}
}

// called is the request's Pass.Called.
func (r *request) called() (names string) {
	for _, key := range r.annotationKeys(mutationPrefix) {
		call := gjson.Parse(r.Annotations[key])
		names += " " + call.Get("configuration").Str + "/" + call.Get("webhook").Str + " "
	}
	return unique.Make(names).Value()
}

// Between returns a fact for the first and for the last of some requests that passed within one slot of time.
// Without such facts a blip cannot be told from an outage, nor a recovery seen.
func (p Pass) Between(first, last time.Time) []*Packed {
	if !p.Class.ReachesWebhooks() {
		return nil
	}
	at := func(when time.Time, pass Pass) *Packed {
		key := Hash(strconv.FormatInt(when.UnixMicro(), 36), strconv.FormatUint(pass.Marks, 36),
			strconv.FormatUint(p.Origins, 36), p.Class.Operation, p.Class.Resource, p.Class.Namespace, p.Called)
		return Whole(&Fact{Evidence: Evidence{Key: key, At: when.UTC()}, Pass: &pass})
	}
	if first.Equal(last) {
		return []*Packed{at(last, p)}
	}
	unmarked := p
	unmarked.Marks = 0
	return []*Packed{at(first, unmarked), at(last, p)}
}

var (
	deniedByPattern = regexp.MustCompile(`^admission webhook "([^"]+)" denied the request`)
	quotaPattern    = regexp.MustCompile(`^\S+(?: "[^"]*")? is forbidden: (?:exceeded|failed|insufficient) quota`)
)

// mayBeAnswered covers the codes of validation and of quotas, and those that webhooks give their denials.
func mayBeAnswered(h Header) bool {
	codes := []int{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity}
	return slices.Contains(codes, h.Code) && h.Class().ReachesWebhooks()
}

// addAnswer notes a refused request that shows webhooks to work. A quota is checked after all of them.
func (r *request) addAnswer() {
	if r.succeeded() || !mayBeAnswered(r.header()) {
		return
	}
	var deniedBy, called string
	if denial := deniedByPattern.FindStringSubmatch(r.message()); denial != nil {
		deniedBy = words.Intern(denial[1])
	}
	isOverQuota := false
	// A call that failed open is no answer.
	if r.failedOpenKeys() == nil {
		called, isOverQuota = r.called(), quotaPattern.MatchString(r.message())
	}
	if deniedBy+called == "" && !isOverQuota {
		return
	}
	f := r.add("answered")
	f.Pass = PassOf(f.Key, r.header().Class(), r.origin, called)
	f.Pass.IsRefused = true
	f.Pass.IsOverQuota = isOverQuota
	f.Pass.DeniedBy = deniedBy
}

func (r *request) header() Header {
	ref := r.ObjectRef
	return Header{
		Verb: r.Verb, Group: ref.APIGroup, Resource: ref.Resource, Subresource: ref.Subresource,
		Namespace: ref.Namespace, Code: r.code(),
	}
}
