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

// BadPatchError matches the start of the errors of a patch that cannot be applied, or that leaves no valid object.
// Such faults in what the client itself sent give 400 or 422, with other words before them.
const BadPatchError = `Internal\s+error\s+occurred:\s+(\w+\s+operation\s+does\s+not\s+apply|` +
	`error\s+in\s+\w+\s+for\s+path|testing\s+value|json:\s+cannot\s+unmarshal|illegal\s+base64\s+data|` +
	`quantities\s+must\s+match|admission\s+webhook\s+\S+\s+attempted\s+to\s+modify)`

// BadPatchWords begin the Message of such a call.
const BadPatchWords = "a webhook's patch does not fit"

var (
	// Of CEL's errors, only the commonest is known to quote nothing but a key.
	badConditionPattern = regexp.MustCompile(
		`(?s)^\S+(?: "[^"]*")? is forbidden: \[?expression '(.*?)' resulted in error: (no such key: [\w./-]+)?`)
	badPatchPattern = regexp.MustCompile(`^` + BadPatchError)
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
		r.addCall(webhook, "rejected ").Message = words.Intern(BadPatchWords + ": " + withoutQuotes(match[1]))
	}
}

// compareCallOrder takes keys that end in round_0_index_12, of which the round has one digit.
func compareCallOrder(a, b string) int {
	roundA, indexA, _ := strings.Cut(a, "_index_")
	roundB, indexB, _ := strings.Cut(b, "_index_")
	return cmp.Or(cmp.Compare(roundA, roundB), cmp.Compare(len(indexA), len(indexB)), cmp.Compare(indexA, indexB))
}
