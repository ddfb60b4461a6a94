package decode

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"

	"github.com/tussle/tussle/ingest/internal/rebuild"
	"github.com/tussle/tussle/ingest/internal/scan"
	"github.com/tussle/tussle/ingest/internal/timestamp"
	"github.com/tussle/tussle/ingest/internal/unpack"
)

var (
	newline = []byte("\n")
	utf8BOM = []byte("\ufeff")
)

// text reads a line, or the text of a string: JSON values, perhaps after a prefix, a legacy event,
// or a payload in base64.
func (w *Walker) text(text []byte, env envelope) content {
	text = bytes.TrimSpace(text)
	switch {
	case w.skip(text, bareQuoting, false, &env), w.skipGKE(text, env):
		return accounted
	case opensJSON(text):
		return w.values(text, env)
	case bytes.HasPrefix(text, []byte("H4sI")), bytes.HasPrefix(text, []byte("eyJ")): // gzip and {" in base64
		return w.payload(text, env)
	}
	prefix := text[:objectStart(text)]
	if bytes.Contains(prefix, rebuild.LegacyMark) {
		return w.legacyEvent(text, env)
	}
	if len(prefix) < len(text) && w.prefixed(prefix, text[len(prefix):], env) == accounted {
		return accounted
	}
	if _, isTimed := timestamp.InWords(prefix); isTimed {
		return otherLog
	}
	return nothingKnown
}

// opensJSON tells JSON from a prefix such as [pod/name] or {job="audit"}.
func opensJSON(text []byte) bool {
	if !scan.IsContainer(text) {
		return false
	}
	next := scan.SkipSpace(text, 1)
	return next == len(text) || text[next] == '"' || text[next] == scan.CloserOf(text[0]) ||
		text[0] == '[' && scan.IsContainer(text[next:])
}

// objectStart returns where the first JSON object in a line begins, or the line's length.
func objectStart(line []byte) int {
	for i := 0; ; i++ {
		n := bytes.IndexByte(line[i:], '{')
		if n < 0 {
			return len(line)
		}
		i += n
		if scan.StartsWith(line[scan.SkipSpace(line, i+1):], '"') {
			return i
		}
	}
}

// values reads JSON values that follow each other, with or without a separator.
func (w *Walker) values(text []byte, env envelope) content {
	for first := true; len(text) > 0; first = false {
		w.locate(text, &env)
		size, found := w.value(text, env)
		text = bytes.TrimLeft(text[size:], ", \t\r\n")
		if first && len(text) == 0 {
			return found
		}
		w.settle(found, &env)
		if len(text) > 0 && !scan.IsContainer(text) {
			w.settle(nothingKnown, &env)
			text = text[brokenEnd(text, 0):]
		}
	}
	return accounted
}

// prefixed reads the JSON after a time, a node's name, a tag or labels.
func (w *Walker) prefixed(prefix, text []byte, env envelope) content {
	if env.time == nil {
		env.time = prefix
	}
	env.wrapped = true
	w.findClusterLabel(prefix, &env)
	if w.skip(text, bareQuoting, false, &env) {
		return accounted
	}
	size, found := w.value(text, env)
	// What looked like a prefix may be the end of a cut event, with a whole one glued to it.
	if next := bytes.Index(text[size:], nativeOpening); next >= 0 {
		if found != accounted {
			w.reject(&env, reasonBroken)
		}
		return w.values(text[size+next:], env)
	}
	return found
}

// payload reads what Lambda, Kinesis and Pub/Sub wrap in base64.
func (w *Walker) payload(encoded []byte, env envelope) content {
	env.depth++
	if env.depth > maxWrappers {
		return w.reject(&env, reasonTooDeep)
	}
	var text []byte
	source, err := unpack.Open(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(source, int64(min(MaxRecord, MaxExpansion-w.unpacked))+1))
	}
	w.unpacked += len(text)
	switch {
	case w.unpacked > MaxExpansion:
		return w.reject(&env, ReasonExpands)
	case len(text) > MaxRecord:
		return w.reject(&env, reasonTooLarge)
	}
	env.sizes = nil
	faults := w.counts.Unreadable
	found := w.text(text, env)
	if notBase64 := errors.As(err, new(base64.CorruptInputError)); err == nil || notBase64 && found != accounted {
		return found
	}
	return w.reportBreak(faults, &env)
}

func (w *Walker) legacyEvent(line []byte, env envelope) content {
	event, err := rebuild.Legacy(line)
	if err != nil {
		return w.reject(&env, err.Error())
	}
	fillIn(event)
	return w.offer(event, len(line)+1, &env)
}
