package decode

import (
	"bytes"
	"slices"

	authnv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/tussle/tussle/ingest/internal/scan"
	"github.com/tussle/tussle/ingest/internal/timestamp"
)

// take is the fast path for a wanted event, whose head has been read into h. It delivers one that is whole and spelled
// exactly as the apiserver writes it, and declines anything else.
func (w *Walker) take(text []byte, h *header, v *verdict, env *envelope) bool {
	s := bareQuoting
	c := cursor{rest: text}
	level := c.wordAfter(s.usualOpening)
	id := c.wordAfter(s.id)
	uri := c.wordAfter(s.usualStage)
	verb := c.wordAfter(s.verb)
	c.need([]byte(`",`))
	who := w.clientOf(c.take(len(c.rest) - len(s.afterIdentity(c.rest[min(len(c.rest), len(`"user":{`)):]))))
	c.need([]byte(`,"objectRef":`))
	ref := c.take(bytes.IndexByte(c.rest, '}') + 1)
	status := c.object(`,"responseStatus":`, env.sizes)
	request := c.object(`,"requestObject":`, env.sizes)
	response := c.object(`,"responseObject":`, env.sizes)
	c.need(s.receivedTime[len("}"):])
	received, isReceived := w.stamps.Parse(c.take(timestamp.NativeSize))
	c.need(s.stageTime)
	at, isStaged := w.stamps.Parse(c.take(timestamp.NativeSize))
	var annotations []byte
	if c.pass([]byte(`","annotations":`)) {
		annotations = c.take(len(c.rest) - len("}"))
	} else {
		c.need([]byte(`"`))
	}
	if string(c.rest) != "}" || who == nil || !isReceived || !isStaged || !isPlainID(id) || !scan.StartsWith(uri, '/') ||
		len(uri)+len(ref)+len(status)+len(annotations) > maxField || mayBeMarkedCut(text) {
		return false
	}

	event := &w.delivery.Event.Event
	*event = auditv1.Event{
		Level: levelNamed(level), AuditID: types.UID(id), Stage: usualStage, Verb: v.class.Verb,
		User: who.user, ImpersonatedUser: who.impersonated, AuthenticationMetadata: who.authentication,
		SourceIPs: who.addresses, UserAgent: who.agent, ObjectRef: &w.delivery.ref,
	}
	// With its quotes, since a query's ampersands are escaped.
	event.RequestURI = string(scan.Unquoted(text[cap(text)-cap(uri)-1:][:len(uri)+2]))
	event.RequestReceivedTimestamp.Time = received
	event.StageTimestamp.Time = at
	event.RequestObject = bodyIn(&w.delivery.request, request)
	event.ResponseObject = bodyIn(&w.delivery.response, response)
	isSound := event.Level != "" && string(verb) == event.Verb && readPlainRef(ref, event.ObjectRef) &&
		w.setField(event, member{role: roleResponseStatus, value: status}) == nil &&
		event.ResponseStatus != nil && int(event.ResponseStatus.Code) == h.code &&
		(annotations == nil || scan.StartsWith(annotations, '{') && !mayHaveFailedOpen(annotations) &&
			w.setField(event, member{role: roleAnnotations, value: annotations}) == nil)
	if isSound {
		h.annotations = annotations
		w.deliver(len(text)+len("\n"), env, h, v)
	}
	return isSound
}

func bodyIn(space *runtime.Unknown, body []byte) *runtime.Unknown {
	if body == nil {
		return nil
	}
	space.Raw = body
	space.ContentType = runtime.ContentTypeJSON
	return space
}

// mayBeMarkedCut leaves out the marker's bracket, at each of which a search would have to stop.
func mayBeMarkedCut(text []byte) bool { return bytes.Contains(text, cutMarker[len("["):]) }

func isPlainID(id []byte) bool {
	return len(id) > len("None") && len(id) <= maxWord && scan.IsPlain(id)
}

// client is the part of an event from "user" to "userAgent", which one client's requests all share.
type client struct {
	user           authnv1.UserInfo
	impersonated   *authnv1.UserInfo
	authentication *auditv1.AuthenticationMetadata
	addresses      []string
	agent          string
}

const clientRoles roleSet = 1<<roleUser | 1<<roleImpersonatedUser | 1<<roleAuthentication | 1<<roleSourceIPs |
	1<<roleUserAgent

// clientOf returns nil unless the text is those members and no others. It remembers its answers.
func (w *Walker) clientOf(text []byte) *client {
	if known := w.clients[string(text)]; known != nil {
		return known
	}
	object := slices.Concat([]byte("{"), text, []byte("}"))
	members, end, whole := appendMembers(nil, object, nil)
	var e auditv1.Event
	if !whole || end < len(object) || rolesOf(members)&^clientRoles != 0 || w.decodeMembers(&e, members) != nil {
		return nil
	}
	found := &client{e.User, e.ImpersonatedUser, e.AuthenticationMetadata, e.SourceIPs, e.UserAgent}
	rememberShort(w.clients, text, found)
	return found
}
