package decode

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// calledPattern finds the annotation that each call to a mutating webhook leaves, at any depth of quoting.
var calledPattern = regexp.MustCompile(strings.ReplaceAll(
	`configuration'\s*:\s*'([\w.-]+)'\s*,\s*'webhook'\s*:\s*'([\w.-]+)'\s*,\s*'mutated`, `'`, `(?:\\+u0022|[\\"]+)`))

// calledIn returns RequestClass.Called for some text that holds an event's annotations. It remembers its answers.
func (w *Walker) calledIn(annotations []byte) string {
	// Keys are sorted, so those of the calls stand together, and what varies from event to event lies around them.
	first := bytes.Index(annotations, []byte("mutation"))
	if first < 0 {
		return ""
	}
	last := bytes.LastIndex(annotations[first:], []byte("mutated"))
	if last < 0 {
		return ""
	}
	calls := annotations[first : first+last+len("mutated")]
	called, known := w.called[string(calls)]
	if known {
		return called
	}
	var names []string
	for _, match := range calledPattern.FindAllSubmatch(calls, -1) {
		names = append(names, " "+string(bounded(match[1]))+"/"+string(bounded(match[2]))+" ")
	}
	called = "*"
	if len(names) == bytes.Count(calls, []byte("mutated")) {
		slices.Sort(names)
		called = strings.Join(slices.Compact(names), "")
	}
	rememberShort(w.called, calls, called)
	return called
}
