package fact

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/internal/words"
)

// This file reads the two errors by which a webhook rejects requests without being named in them.

// MaxCondition is the length to which a FailedCall's Condition is cut.
const MaxCondition = 1024

var (
	// Of CEL's errors, only the commonest is known to quote nothing but a key.
	badConditionPattern = regexp.MustCompile(
		`(?s)^\S+(?: "[^"]*")? is forbidden: \[?expression '(.*?)' resulted in error: (no such key: [\w./-]+)?`)
	badPatchPattern = regexp.MustCompile(
		`^Internal error occurred: (?:(\w+) operation does not apply|error in (\w+) for (?:path|from))`)
)

func (r *request) addBadCondition() {
	match := badConditionPattern.FindStringSubmatch(r.message())
	if match == nil {
		return
	}
	const longestShown = 120
	call := r.addCall("", "rejected ")
	call.Condition = words.Clip(match[1], MaxCondition)
	call.Message = words.Intern(fmt.Sprintf("expression '%s' resulted in error: %s",
		words.Shorten(strings.Join(strings.Fields(match[1]), " "), longestShown), cmp.Or(match[2], hiddenValue)))
}

// addBadPatch blames the mutating webhook that was called last, since no other is called after such a patch.
func (r *request) addBadPatch() {
	keys := r.annotationKeys(mutationPrefix)
	if len(keys) == 0 {
		return
	}
	last := gjson.Parse(r.Annotations[slices.MaxFunc(keys, compareCallOrder)])
	if webhook := last.Get("webhook").Str; webhook != "" && !last.Get("mutated").Bool() {
		match := badPatchPattern.FindStringSubmatch(r.message())
		r.addCall(webhook, "rejected ").Message = words.Intern(match[1] + match[2] + " operation does not apply")
	}
}

// compareCallOrder takes keys that end in round_0_index_12, of which the round has one digit.
func compareCallOrder(a, b string) int {
	roundA, indexA, _ := strings.Cut(a, "_index_")
	roundB, indexB, _ := strings.Cut(b, "_index_")
	return cmp.Or(cmp.Compare(roundA, roundB), cmp.Compare(len(indexA), len(indexB)), cmp.Compare(indexA, indexB))
}
