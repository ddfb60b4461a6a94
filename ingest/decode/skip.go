package decode

import (
	"bytes"
	"slices"
	"strings"
	"unique"

	"github.com/tussle/tussle/ingest/internal/scan"
	"github.com/tussle/tussle/ingest/internal/timestamp"
)

// This file is the fast path. The apiserver writes an event's keys in a fixed order, so the header
// can be read from the head of the text, and the time and annotations from its tail, without passing
// over the bodies. Each literal has a bare quote in it, which no string can hold, and none is looked
// for where users choose both keys and values.

// quoting holds the fixed text between an event's values, as it looks bare, in a JSON string or in a CSV cell.
type quoting struct {
	// objectRefBrace is the length of objectRef up to and with its brace.
	objectRefBrace int
	// escape is how many bytes come before a quote: 1 in a JSON string, else 0.
	escape                                       int
	event, item, level, id, stage, uri, verb     []byte
	user, objectRef, status, code, bodyKey       []byte
	identities, refKeys, bodies                  [][]byte
	receivedTime, stageTime, end                 []byte
	annotations, annotationsEnd, nextKey, ending []byte
	// usualOpening and usualStage each join the literals around a word that seldom differs.
	usualOpening, usualStage []byte
	// refOpening and usualStatus begin an objectRef and a responseStatus that stand alone.
	refOpening, usualStatus []byte
	eventPhrase             *scan.Phrase
}

const usualStage = "ResponseComplete"

var (
	usualStageWord = []byte(usualStage)

	bareQuoting   = newQuoting(strings.NewReplacer())
	quotedQuoting = newQuoting(strings.NewReplacer(`"`, `\"`, "\n", `\n`))
	cellQuoting   = newQuoting(strings.NewReplacer(`"`, `""`))
)

func newQuoting(r *strings.Replacer) *quoting {
	b := func(text string) []byte { return []byte(r.Replace(text)) }
	each := func(texts string) [][]byte { return bytes.Fields(b(texts)) }
	return &quoting{
		escape: bytes.IndexByte(b(`"`), '"'), objectRefBrace: len(b(`,"objectRef":{`)),
		event: b(string(nativeOpening)), item: b(`{"level":"`), level: b(`","level":"`), id: b(`","auditID":"`),
		stage: b(`","stage":"`), uri: b(`","requestURI":"`), verb: b(`","verb":"`), user: b(`","user":{`),
		objectRef: b(`,"objectRef":{"resource":"`), status: b(`"},"responseStatus":{"metadata":{}`),
		code: b(`,"code":`), bodyKey: b(`Object":`),
		identities: each(`"extra":{ ,"impersonatedUser":{ ,"authenticationMetadata":{`),
		refKeys: each(`","namespace":" ","name":" ","uid":" ","apiGroup":" ","apiVersion":" ` +
			`","resourceVersion":" ","subresource":"`),
		bodies:       each(`},"requestObject": },"responseObject":`),
		receivedTime: b(`},"requestReceivedTimestamp":"`), stageTime: b(`","stageTimestamp":"`), end: b(`"}`),
		annotations: b(`","annotations":{`), annotationsEnd: b(`"}}`), nextKey: b(`},"`), ending: b("\n"),
		usualOpening: b(string(nativeOpening) + `/v1","level":"`),
		usualStage:   b(`","stage":"` + usualStage + `","requestURI":"`),
		refOpening:   b(`{"resource":"`), usualStatus: b(`{"metadata":{},"code":`),
		eventPhrase: scan.NewPhrase(b(string(nativeOpening))),
	}
}

// skip counts an event that begins and ends as the apiserver writes it, and has take deliver it if it is wanted. It
// declines anything else. isOneValue says that the text is known to be a single JSON value.
func (w *Walker) skip(text []byte, s *quoting, isOneValue bool, env *envelope) bool {
	if w.decoder.parsesAll {
		return false
	}
	var h header
	rest, ok := s.readHead(text, &h)
	if !ok {
		return false
	}
	v := w.classify(&h)
	if v.escaped || v.selected {
		return !v.escaped && s == bareQuoting && w.take(text, &h, v, env)
	}
	bodies, stamp := s.readTail(bytes.TrimSuffix(rest, s.ending), &h, v)
	at, ok := w.stamps.Parse(stamp)
	if !ok || isMarkedCut(text) || !isOneValue && s.holdsEvent(text, bodies) {
		return false
	}
	w.count(env, at, &h, v)
	return true
}

// holdsEvent notices a second event that was written on after one that was cut, or without a line end.
func (s *quoting) holdsEvent(text, bodies []byte) bool {
	if bytes.HasPrefix(text, s.item) {
		return bytes.Contains(bodies, s.id)
	}
	return s.eventPhrase.In(bodies)
}

// isMarkedCut looks only at events of a size that a platform might cut.
func isMarkedCut(text []byte) bool {
	const smallestLimit = 8 << 10
	return len(text) >= smallestLimit && bytes.Contains(text, cutMarker)
}

// readHead fills h, and returns the text from the brace that closes responseStatus.
func (s *quoting) readHead(text []byte, h *header) (rest []byte, ok bool) {
	c := cursor{rest: text, escape: s.escape}
	switch {
	case c.pass(s.usualOpening):
	case c.pass(s.event):
		c.word()
		c.need(s.level)
	case !c.pass(s.item):
		return nil, false
	}
	c.word()
	c.wordAfter(s.id)
	h.stage = usualStageWord
	if !c.pass(s.usualStage) {
		h.stage = c.wordAfter(s.stage)
		c.need(s.uri)
	}
	c.word()
	h.verb = c.wordAfter(s.verb)
	c.need(s.user)
	c.rest = s.afterIdentity(c.rest)
	c.need(s.objectRef)
	s.readRef(&c, h)
	c.need(s.status)
	if !c.pass(s.code) {
		var status []byte
		status, c.rest, _ = bytes.Cut(c.rest, s.code)
		// If the status has no code or is cut, the code that was found belongs to a body or to the next event.
		if bytes.Contains(status, s.bodyKey) || bytes.Contains(status, s.id) {
			return nil, false
		}
	}
	h.code = c.code()
	return c.rest, c.rest != nil
}

// readRef reads an objectRef from the value of its resource up to its last quote.
func (s *quoting) readRef(c *cursor, h *header) {
	h.resource = c.word()
	for i, into := range [...]*[]byte{&h.namespace, &h.name, &h.uid, &h.group, nil, nil, &h.subresource} {
		if !c.pass(s.refKeys[i]) {
			continue
		}
		if word := c.word(); into != nil {
			*into = word
		}
	}
}

// afterIdentity skips the user and the impersonated user, up to the key of the next object.
func (s *quoting) afterIdentity(text []byte) []byte {
	for end := 0; ; {
		n := bytes.IndexByte(text[end:], '{')
		if n < 0 {
			return nil
		}
		end += n + 1
		key := text[max(0, end-s.objectRefBrace):]
		isIdentity := func(key []byte) bool { return bytes.HasSuffix(text[:end], key) }
		if bytes.HasPrefix(key, s.objectRef) || !slices.ContainsFunc(s.identities, isIdentity) {
			return key
		}
	}
}

// readTail is splitTail for an event that did not fail open, whose annotations go into h. It tries the verdict's first.
func (s *quoting) readTail(text []byte, h *header, v *verdict) (bodies, stamp []byte) {
	stampEnd := len(text) - len(v.annotations)
	end := stampEnd - timestamp.NativeSize - len(s.stageTime)
	if end > 0 && string(text[stampEnd:]) == v.annotations && bytes.HasPrefix(text[stampEnd:], s.annotations) &&
		text[end-1] == 'Z' && bytes.HasPrefix(text[end:], s.stageTime) {
		stamp, h.annotations = text[stampEnd-timestamp.NativeSize:stampEnd], text[stampEnd:]
		switch {
		case end == len(s.receivedTime)+timestamp.NativeSize && bytes.HasPrefix(text, s.receivedTime):
			return nil, stamp
		case bytes.HasPrefix(text, s.bodies[0]), bytes.HasPrefix(text, s.bodies[1]):
			return text[:end], stamp
		}
	}
	bodies, stamp, annotations := s.splitTail(text)
	if mayHaveFailedOpen(annotations) {
		return nil, nil
	}
	h.annotations = annotations
	// Only the first are kept, so that annotations which differ in every event cause no allocation.
	const longest = 512
	if v.annotations == "" && annotations != nil && len(annotations) <= longest {
		v.annotations = unique.Make(string(annotations)).Value()
	}
	return bodies, stamp
}

// splitTail takes what follows the head. The stamp is nil unless only whole annotations follow it.
func (s *quoting) splitTail(text []byte) (bodies, stamp, annotations []byte) {
	if rest, ok := bytes.CutPrefix(text, s.receivedTime); ok {
		stamp, annotations = s.stampAt(rest[min(len(rest), timestamp.NativeSize):])
		return nil, stamp, annotations
	}
	if !bytes.HasPrefix(text, s.bodies[0]) && !bytes.HasPrefix(text, s.bodies[1]) {
		return nil, nil, nil
	}
	// Annotations are mostly short, and a search forwards is vectorised.
	for _, reach := range [...]int{384, 4096} {
		for end := max(0, len(text)-reach); ; {
			n := bytes.IndexByte(text[end:], 'Z')
			if n < 0 {
				break
			}
			end += n + 1
			// Without annotations here, they might lie between the bodies.
			stamp, annotations = s.stampAt(text[end:])
			if annotations != nil {
				return text[:end], stamp, annotations
			}
		}
	}
	return nil, nil, nil
}

// stampAt takes the text after the value of requestReceivedTimestamp.
func (s *quoting) stampAt(text []byte) (stamp, annotations []byte) {
	text, ok := bytes.CutPrefix(text, s.stageTime)
	if !ok || len(text) < timestamp.NativeSize {
		return nil, nil
	}
	stamp, rest := text[:timestamp.NativeSize], text[timestamp.NativeSize:]
	switch {
	case bytes.Equal(rest, s.end):
		return stamp, nil
	case bytes.HasPrefix(rest, s.annotations) && bytes.HasSuffix(rest, s.annotationsEnd) &&
		!bytes.Contains(rest, s.nextKey):
		return stamp, rest
	}
	return nil, nil
}
