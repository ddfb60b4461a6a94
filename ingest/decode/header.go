package decode

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/internal/rebuild"
)

// passed reports whether admission let the request through, by the rule of ingest.Tally.Passed.
func passed(r ingest.Request) bool {
	// Only storage, which comes after admission, finds that an object already exists.
	exists := r.Verb == "create" && r.Code == http.StatusConflict
	if r.FailedOpen || r.Code/100 != 2 && r.Code != http.StatusSwitchingProtocols && !exists {
		return false
	}
	switch r.Verb {
	case "create", "update", "patch", "delete", "deletecollection":
		return true
	case "get":
		return r.Group == "" && r.Resource == "pods" &&
			(r.Subresource == "exec" || r.Subresource == "attach" || r.Subresource == "portforward")
	}
	return false
}

// plainVerb undoes what a spreadsheet may do to a cell.
func plainVerb(verb string) string { return strings.ToLower(strings.TrimSpace(verb)) }

// header is what is read of every event. It points into the record.
type header struct {
	stage, verb, group, resource, subresource, namespace []byte
	// name and uid are needed only of a Lease.
	name, uid  []byte
	code       int
	failedOpen bool
	// annotations is some text that holds them, however it is quoted.
	annotations []byte
}

// verdict is what becomes of an event with a given header.
type verdict struct {
	selected bool
	// escaped is set if a word has a backslash. A fast path undoes no escapes, and so must decline the event.
	escaped bool
	// passed is set if the event counts as a request that passed.
	passed bool
	// renewsLease is set for a successful update of a Lease in kube-system.
	renewsLease bool
	// annotations is the end of an earlier such event that did not fail open. Most events repeat it.
	annotations string
	// class has no Cluster, and passes is where such a request was last counted.
	class  ingest.RequestClass
	passes *classPasses
}

func bounded(word []byte) []byte { return word[:min(len(word), maxWord)] }

// appendWord puts the length first. That is never 0, which marks a call that failed open.
func appendWord(key, word []byte) []byte {
	word = bounded(word)
	return append(append(key, byte(len(word)+1)), word...)
}

// classify returns the verdict on a header. It remembers its answers, so that most events cost no allocation.
func (w *Walker) classify(h *header) *verdict {
	key := binary.AppendVarint(w.lookupKey[:0], int64(h.code))
	if h.failedOpen {
		key = append(key, 0)
	}
	if string(h.stage) != usualStage {
		key = appendWord(key, h.stage)
	}
	key = appendWord(appendWord(appendWord(key, h.verb), h.group), h.resource)
	key = appendWord(appendWord(key, h.subresource), h.namespace)
	v, known := w.verdicts[string(key)]
	if known {
		return v
	}
	text := func(word []byte) string { return string(bounded(word)) }
	request := ingest.Request{
		Verb: plainVerb(text(h.verb)), Group: text(h.group), Resource: text(h.resource),
		Subresource: text(h.subresource), Namespace: text(h.namespace), Code: h.code, FailedOpen: h.failedOpen,
	}
	v = &verdict{class: ingest.RequestClass{
		Verb: request.Verb, Group: request.Group, Resource: request.Resource,
		Subresource: request.Subresource, Namespace: request.Namespace,
	}}
	v.escaped = strings.Contains(text(h.stage)+request.Verb+request.Group+request.Resource+
		request.Subresource+request.Namespace, `\`)
	v.selected = w.decoder.options.Select == nil || w.decoder.options.Select(request)
	stage := auditv1.Stage(text(h.stage))
	isFinal := stage != auditv1.StageRequestReceived && stage != auditv1.StageResponseStarted
	v.passed = w.decoder.options.Select != nil && isFinal && passed(request)
	v.renewsLease = request.Verb == "update" && request.Resource == "leases" && request.Namespace == "kube-system" &&
		request.Code == http.StatusOK
	remember(w.verdicts, key, v)
	return v
}

// headerOfMembers reads what decodeMembers would, for an event in any key order or spelling.
func (w *Walker) headerOfMembers(members []member) header {
	var h header
	var uri, objectRef []byte
	for _, m := range members {
		if isAbsent(m.value) {
			continue
		}
		switch m.role {
		case roleStage:
			h.stage = w.textOf(m.value)
		case roleVerb:
			h.verb = w.textOf(m.value)
		case roleRequestURI:
			uri = m.value
		case roleObjectRef:
			objectRef = m.value
		case roleResponseStatus:
			h.code = w.codeIn(m.value)
		case roleAnnotations:
			h.annotations = m.value
			h.failedOpen = w.failedOpenIn(m.value)
		}
	}
	if objectRef == nil {
		h.setObject(rebuild.ObjectAtURI(string(w.textOf(uri))))
		return h
	}
	ref := w.membersOf(objectRef)
	h.group = w.stringNamed(ref, "apiGroup")
	h.resource = w.stringNamed(ref, "resource")
	h.subresource = w.stringNamed(ref, "subresource")
	h.namespace = w.stringNamed(ref, "namespace")
	if string(h.resource) == "leases" {
		h.name = w.stringNamed(ref, "name")
		h.uid = w.stringNamed(ref, "uid")
	}
	return h
}

// codeIn returns 0 for a responseStatus that has no code.
func (w *Walker) codeIn(status []byte) int {
	code, _ := rebuild.ParseCode(valueNamed(w.membersOf(status), "code"))
	return int(code)
}

func headerOfEvent(event *auditv1.Event) header {
	h := header{stage: []byte(event.Stage), verb: []byte(event.Verb)}
	h.setObject(event.ObjectRef)
	if event.ResponseStatus != nil {
		h.code = int(event.ResponseStatus.Code)
	}
	for key, value := range event.Annotations {
		h.failedOpen = h.failedOpen || isFailedOpen(key)
		if strings.HasPrefix(key, "mutation") {
			h.annotations = append(append(h.annotations, key...), value...)
		}
	}
	return h
}

func (h *header) setObject(ref *auditv1.ObjectReference) {
	if ref != nil {
		h.group = []byte(ref.APIGroup)
		h.resource = []byte(ref.Resource)
		h.subresource = []byte(ref.Subresource)
		h.namespace = []byte(ref.Namespace)
		h.name = []byte(ref.Name)
		h.uid = []byte(ref.UID)
	}
}

// mayHaveFailedOpen reports whether JSON text holds "failed-open", or an escape that could hide it
// at any depth of quoting.
func mayHaveFailedOpen(text []byte) bool {
	const hidable = `failed-open\u0123456789abcdefABCDEF`
	for rest := text; ; {
		_, rest, _ = bytes.Cut(rest, []byte(`\u00`))
		if len(rest) < 2 {
			return bytes.Contains(text, []byte("failed-open"))
		}
		var c [1]byte
		if _, err := hex.Decode(c[:], rest[:2]); err == nil && strings.IndexByte(hidable, c[0]) >= 0 {
			return true
		}
	}
}

func (w *Walker) failedOpenIn(annotations []byte) bool {
	return mayHaveFailedOpen(annotations) &&
		slices.ContainsFunc(w.membersOf(annotations), func(m member) bool { return isFailedOpen(string(m.key)) })
}

func isFailedOpen(key string) bool { return strings.HasPrefix(withDots(key), "failed-open.") }
