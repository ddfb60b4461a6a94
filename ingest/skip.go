package ingest

import (
	"bytes"
	"slices"
	"strings"
	"time"
)

// spelling holds the landmarks of an event as the apiserver writes it, bare or inside a string.
type spelling struct {
	event, item, id, stageTime, end, annotations, annotationsEnd, nextKey, newline []byte
}

var (
	bareSpelling   = spell(strings.NewReplacer())
	quotedSpelling = spell(strings.NewReplacer(`"`, `\"`, "\n", `\n`))
)

func spell(r *strings.Replacer) *spelling {
	b := func(s string) []byte { return []byte(r.Replace(s)) }
	return &spelling{
		event: b(string(nativeOpening)), item: b(`{"level":"`), id: b(`"auditID":"`),
		stageTime: b(`,"stageTimestamp":"`), end: b(`"}`),
		annotations: b(`","annotations":{`), annotationsEnd: b(`"}}`), nextKey: b(`},"`), newline: b("\n"),
	}
}

// withDamage adds to the needles the signs that a record is not the one whole event that its two
// ends suggest: a second event, or a piece taken out of the middle.
func withDamage(needles []string) []string {
	if needles == nil {
		return nil
	}
	return slices.Concat(needles, []string{string(bareSpelling.id), string(quotedSpelling.id), string(cutMarker)})
}

// skip is the fast path. It counts an event that holds no needle and begins and ends as the
// apiserver writes it, without parsing it. It declines anything else.
func (w *walker) skip(text []byte, s *spelling, env *envelope) bool {
	if w.decoder.unskippable == nil || !bytes.HasPrefix(text, s.event) && !bytes.HasPrefix(text, s.item) {
		return false
	}
	id := bytes.Index(text[:min(len(text), 256)], s.id)
	if id < 0 {
		return false
	}
	at, ok := s.timeAtEnd(bytes.TrimSuffix(text, s.newline))
	if !ok || w.decoder.unskippable.in(text[id+len(s.id):]) || w.decoder.wanted.in(text[:id]) {
		return false
	}
	w.count(env, at)
	return true
}

// timeAtEnd returns the stageTimestamp if only the annotations follow it, and they are whole.
func (s *spelling) timeAtEnd(text []byte) (at time.Time, ok bool) {
	const stampSize, maxAnnotations = len("2006-01-02T15:04:05.000000Z"), 4096
	text = text[max(0, len(text)-maxAnnotations):]
	for end := bytes.LastIndexByte(text, 'Z') + 1; end >= stampSize; end = bytes.LastIndexByte(text[:end-1], 'Z') + 1 {
		if !bytes.HasSuffix(text[:end-stampSize], s.stageTime) {
			continue
		}
		rest := text[end:]
		whole := bytes.Equal(rest, s.end) ||
			bytes.HasPrefix(rest, s.annotations) && bytes.HasSuffix(rest, s.annotationsEnd) && !bytes.Contains(rest, s.nextKey)
		ok = whole && at.UnmarshalText(text[end-stampSize:end]) == nil
		return at, ok && !at.IsZero()
	}
	return at, false
}
