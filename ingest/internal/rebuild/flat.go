package rebuild

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/ingest/internal/scan"
)

// The "fields" of an Elasticsearch hit give each leaf under its dotted path, with its values in a
// list. That loses which values were lists, and which entry of a list of objects each came from.
var (
	listsOfValues = strings.Fields(`sourceIPs groups finalizers admissionReviewVersions
		apiGroups apiVersions resources operations values`)
	listsOfObjects = strings.Fields("webhooks rules matchExpressions matchConditions causes")
	// The keys of these maps may have dots of their own.
	mapsOfStrings = strings.Fields("annotations labels matchLabels extra")
	// These tell nothing that is needed, or that can be put together again.
	leftOut = strings.Fields("managedFields ownerReferences")
)

// leaf is one flattened field.
type leaf struct {
	path string
	// list is the JSON array of its values.
	list []byte
}

// Flattened returns the JSON of the event whose fields have these paths and values. A body is given up
// where that would take a guess, which could invent a change: it is kept only for a configuration of one
// webhook with one rule.
func Flattened(fields map[string][]byte) []byte {
	leaves := leavesOf(fields)
	// The response has more defaults, so it may show that the request would be guessed at too.
	canRebuild := bytes.Contains(fields["objectRef.resource"], []byte(`webhookconfigurations"`))
	var members, bodies, notes [][]byte
	for key, under := range byFirstKey(leaves, "") {
		value, ok := unflatten(key, under)
		isBody := key == "requestObject" || key == "responseObject"
		if isBody && (under[0].path != "" || !ok) {
			bodies = append(bodies, member(key, value))
			notes = append(notes, member(key, []byte(`"a note in place of a body"`)))
			canRebuild = canRebuild && ok
		} else if ok {
			members = append(members, member(key, value))
		}
	}
	if !canRebuild {
		bodies = notes
	}
	return object(append(members, bodies...))
}

func member(key string, value []byte) []byte {
	return append(append(scan.AppendQuoted(nil, key), ':'), value...)
}

func object(members [][]byte) []byte {
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
}

// leavesOf returns the fields in an order in which those under one key lie together.
func leavesOf(fields map[string][]byte) []leaf {
	const maxPath = 512
	var leaves []leaf
	for path, list := range fields {
		if len(path) > maxPath || strings.HasSuffix(path, ".keyword") {
			continue
		}
		if !scan.StartsWith(list, '[') {
			list = fmt.Appendf(nil, "[%s]", list)
		}
		leaves = append(leaves, leaf{path: path, list: list})
	}
	slices.SortFunc(leaves, func(a, b leaf) int {
		return slices.Compare(strings.Split(a.path, "."), strings.Split(b.path, "."))
	})
	return leaves
}

// byFirstKey groups sorted leaves, and takes that key off their paths.
func byFirstKey(leaves []leaf, parent string) iter.Seq2[string, []leaf] {
	cut := func(path string) (key, rest string) {
		if slices.Contains(mapsOfStrings, parent) {
			return path, ""
		}
		key, rest, _ = strings.Cut(path, ".")
		return key, rest
	}
	return func(yield func(string, []leaf) bool) {
		for len(leaves) > 0 {
			first, _ := cut(leaves[0].path)
			var under []leaf
			for ; len(leaves) > 0; leaves = leaves[1:] {
				key, rest := cut(leaves[0].path)
				if key != first {
					break
				}
				under = append(under, leaf{path: rest, list: leaves[0].list})
			}
			if !slices.Contains(leftOut, first) && !yield(first, under) {
				return
			}
		}
	}
}

// unflatten returns the JSON of the value under a key, unless it is ambiguous.
func unflatten(key string, leaves []leaf) (value []byte, ok bool) {
	if own := leaves[0]; own.path == "" {
		if slices.Contains(listsOfValues, key) {
			return own.list, true
		}
		return []byte(gjson.GetBytes(own.list, "0").Raw), gjson.GetBytes(own.list, "#").Int() == 1
	}
	var parts [][]byte
	for inner, under := range byFirstKey(leaves, key) {
		value, ok := unflatten(inner, under)
		switch {
		case key == "extra":
			value = under[0].list
		case !ok && inner == "causes": // The status is of use without them.
			continue
		case !ok:
			return nil, false
		}
		parts = append(parts, member(inner, value))
	}
	value = object(parts)
	if slices.Contains(listsOfObjects, key) {
		value = fmt.Appendf(nil, "[%s]", value)
	}
	return value, true
}

// numberPaths matches the fields of a webhook configuration, and of a Status, that hold a number.
var numberPaths = regexp.MustCompile(`^(?:request|response)Object\.(?:code|` +
	`metadata\.(?:generation|deletionGracePeriodSeconds)|webhooks\.(?:timeoutSeconds|clientConfig\.service\.port))$`)

// Unmapped is Flattened for what Security Lake's OCSF 1.1 leaves under "unmapped", of a request to a resource.
// There every value is a string, a path marks a list with [], and the values in a list are joined by commas.
func Unmapped(unmapped gjson.Result, resource string) []byte {
	fields := map[string][]byte{}
	for key, value := range unmapped.ForEach {
		path := strings.ReplaceAll(key.Str, "[]", "")
		// A JSON Patch would come back as an object, and so pass for a merge patch.
		if value.Type != gjson.String || strings.HasPrefix(key.Str, "requestObject[]") {
			continue
		}
		texts := []string{value.Str}
		if path != key.Str {
			texts = strings.Split(value.Str, ",")
		}
		var values [][]byte
		for _, text := range texts {
			if numberPaths.MatchString(path) && gjson.Valid(text) && gjson.Parse(text).Type == gjson.Number {
				values = append(values, []byte(text))
			} else {
				values = append(values, scan.AppendQuoted(nil, text))
			}
		}
		fields[path] = fmt.Appendf(nil, "[%s]", bytes.Join(values, []byte(",")))
	}
	fields["objectRef.resource"] = scan.AppendQuoted(nil, resource)
	return Flattened(fields)
}
