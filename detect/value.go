package detect

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/tidwall/gjson"
)

// value is a field's interned content, so that == compares contents. The zero value is "unset".
type value struct{ handle unique.Handle[valueText] }

type valueText struct {
	// json is canonical, and shown is for people.
	json, shown string
}

var (
	present = value{unique.Make(valueText{json: "true", shown: "present"})}
	absent  = value{unique.Make(valueText{json: "false", shown: "absent"})}
)

func newValue(fieldName, canonicalJSON string) value {
	return value{unique.Make(valueText{json: canonicalJSON, shown: describeValue(fieldName, canonicalJSON)})}
}

func (v value) isSet() bool { return v != value{} }

func (v value) json() string {
	if !v.isSet() {
		return ""
	}
	return v.handle.Value().json
}

func (v value) parsed() gjson.Result { return gjson.Parse(v.json()) }

const unsetText = "(unset)"

func (v value) String() string {
	if !v.isSet() {
		return unsetText
	}
	return v.handle.Value().shown
}

// reorders reports whether two different values differ in the order of their lists alone.
func reorders(a, b value) bool {
	return len(a.json()) == len(b.json()) && a.isSet() && a.json()[0] != '"' &&
		canonical(a.parsed(), sortLists, 0) == canonical(b.parsed(), sortLists, 0)
}

type listOrder bool

const (
	keepOrder listOrder = false
	sortLists listOrder = true
)

// canonical rewrites JSON so that equal content gives equal text, whichever platform spelled it:
// keys are sorted, numbers and escapes are uniform, and what is null or empty is left out.
func canonical(raw gjson.Result, order listOrder, depth int) string {
	switch raw.Type {
	case gjson.Null:
		return ""
	case gjson.String:
		return quoteJSON(raw.Str)
	case gjson.Number:
		return strconv.FormatFloat(raw.Num, 'f', -1, 64)
	case gjson.True, gjson.False:
		return strconv.FormatBool(raw.Bool())
	case gjson.JSON:
	}
	if depth > maxNesting {
		return quoteJSON(raw.Raw)
	}
	var items []string
	raw.ForEach(func(key, member gjson.Result) bool {
		item := canonical(member, order, depth+1)
		if item != "" && raw.IsObject() {
			item = quoteJSON(key.Str) + ":" + item
		}
		if item != "" {
			items = append(items, item)
		}
		return true
	})
	if len(items) == 0 {
		return ""
	}
	if raw.IsObject() || order == sortLists {
		slices.Sort(items)
	}
	if raw.IsObject() {
		return "{" + strings.Join(items, ",") + "}"
	}
	return "[" + strings.Join(items, ",") + "]"
}

func quoteJSON(text string) string { return string(must(json.Marshal(text))) }
