package decode

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/tussle/tussle/ingest/internal/rebuild"
	"github.com/tussle/tussle/ingest/internal/scan"
	"github.com/tussle/tussle/ingest/internal/timestamp"
)

// gkeEntry reads a Cloud Audit Logs entry, which has the facts of an event under other names.
func (w *Walker) gkeEntry(entry []member, env envelope) content {
	env.wrapped = true
	value := valueOf(entry, roleGKEEntry)
	if !scan.StartsWith(value, '{') {
		return otherLog
	}
	payload, _, _ := w.split(value, env.sizes)
	service, method := w.stringNamed(payload, "serviceName"), w.stringNamed(payload, "methodName")
	// Of an entry that Cloud Logging split, the first piece has all but the ends of the bodies.
	split := gjson.ParseBytes(valueNamed(entry, "split"))
	if string(service) != "k8s.io" && !strings.HasPrefix(string(method), "io.k8s.") || split.Get("index").Int() > 0 {
		return otherLog
	}
	at, err := timestamp.In(env.time)
	if err != nil {
		return w.reject(&env, err.Error())
	}
	if split.IsObject() {
		w.counts.Cut++
	}
	// The code of a failure may be in the response, so only a success is judged by its header.
	if w.gkeSucceeded(payload) {
		h := gkeSuccess(method, w.stringNamed(payload, "resourceName"))
		h.annotations = valueNamed(entry, "labels")
		h.failedOpen = w.failedOpenIn(h.annotations)
		if gkeHasOnlyStarted(gjson.ParseBytes(valueNamed(entry, "operation"))) {
			h.stage = []byte(auditv1.StageResponseStarted)
		}
		if v := w.classify(&h); !v.selected {
			w.count(&env, at, &h, v)
			return accounted
		}
	}
	event := gkeEvent(entry, payload, string(method))
	event.StageTimestamp.Time = at
	if split.IsObject() {
		markTruncated(event)
	} else {
		event.RequestObject = w.gkeBody(valueNamed(payload, "request"), env.sizes)
		event.ResponseObject = w.gkeBody(valueNamed(payload, "response"), env.sizes)
	}
	event.ResponseStatus = rebuild.GKEStatus(gjson.ParseBytes(valueNamed(payload, "status")), event)
	completeObjectRef(event)
	fillIn(event)
	return w.offer(event, sizeOf(entry), &env)
}

func (w *Walker) gkeSucceeded(payload []member) bool {
	code := valueNamed(w.membersOf(valueNamed(payload, "status")), "code")
	return isAbsent(code) || string(code) == "0"
}

// gkeSuccess returns the header of a request that succeeded, given its methodName and resourceName.
func gkeSuccess(method, path []byte) header {
	object := rebuild.SplitPath(path)
	h := header{
		verb: method[bytes.LastIndexByte(method, '.')+1:], code: http.StatusOK,
		group: object.Group, resource: object.Resource, subresource: object.Subresource, namespace: object.Namespace,
	}
	if string(h.verb) == "create" {
		h.code = http.StatusCreated
	}
	return h
}

func gkeHasOnlyStarted(operation gjson.Result) bool {
	return operation.Get("first").Bool() && !operation.Get("last").Bool()
}

func gkeEvent(entry, payload []member, method string) *auditv1.Event {
	get := func(members []member, key string) gjson.Result { return gjson.ParseBytes(valueNamed(members, key)) }
	operation, caller := get(entry, "operation"), get(payload, "requestMetadata")
	event := &auditv1.Event{
		AuditID:   types.UID(cmp.Or(operation.Get("id").Str, get(entry, "insertId").Str)),
		Verb:      method[strings.LastIndexByte(method, '.')+1:],
		UserAgent: caller.Get("callerSuppliedUserAgent").Str,
		ObjectRef: rebuild.ObjectAtPath(get(payload, "resourceName").Str),
	}
	identity := get(payload, "authenticationInfo")
	event.User.Username = cmp.Or(identity.Get("principalEmail").Str, identity.Get("principalSubject").Str)
	if ip := caller.Get("callerIp").Str; ip != "" {
		event.SourceIPs = []string{ip}
	}
	if gkeHasOnlyStarted(operation) {
		event.Stage = auditv1.StageResponseStarted
	}
	if labels := get(entry, "labels"); labels.IsObject() {
		event.Annotations = map[string]string{}
		for key, value := range labels.ForEach {
			event.Annotations[key.Str] = value.String()
		}
	}
	return event
}

// gkeBody returns a body without the @type that Cloud Logging adds.
func (w *Walker) gkeBody(value []byte, sizes scan.Sizes) *runtime.Unknown {
	if !scan.StartsWith(value, '{') {
		return w.body(value)
	}
	members, _, _ := w.split(value, sizes)
	body := append(make([]byte, 0, len(value)), '{')
	for _, m := range members {
		if string(m.key) == "@type" {
			continue
		}
		if len(body) > 1 {
			body = append(body, ',')
		}
		body = appendMember(body, m.key, m.value)
	}
	return w.body(append(body, '}'))
}

// completeObjectRef takes from the submitted object what the apiserver would have taken.
func completeObjectRef(event *auditv1.Event) {
	ref := event.ObjectRef
	if ref == nil || event.RequestObject == nil || event.Verb != "create" && event.Verb != "update" {
		return
	}
	metadata := gjson.GetBytes(event.RequestObject.Raw, "metadata")
	ref.Name = cmp.Or(ref.Name, strings.Clone(metadata.Get("name").Str))
	ref.UID = types.UID(strings.Clone(metadata.Get("uid").Str))
	ref.ResourceVersion = strings.Clone(metadata.Get("resourceVersion").Str)
}
