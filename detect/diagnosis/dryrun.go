package diagnosis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// Mutations returns how a dry run's reply differs from the object that was sent, apart from defaults.
// The apiserver gives managers their fields after it has set defaults and before admission, which tells the two apart.
func Mutations(schema *object.Schema, sent, reply *unstructured.Unstructured) []finding.FieldChange {
	defaulted, replied := sent.DeepCopy(), gjson.Parse(encode(reply))
	for _, entry := range replied.Get("metadata.managedFields").Array() {
		addOwned(defaulted.Object, replied, entry.Get("fieldsV1"))
	}
	// Fingerprints depend on the name, which may have been generated.
	defaulted.SetName(reply.GetName())
	if status, has := reply.Object["status"]; has {
		defaulted.Object["status"] = status
	}
	return schema.Describe(object.Diff(stateOf(schema, defaulted), stateOf(schema, reply)))
}

func encode(o *unstructured.Unstructured) string {
	text, _ := json.Marshal(o.Object) // It was read from JSON.
	return string(text)
}

func stateOf(schema *object.Schema, o *unstructured.Unstructured) *object.State {
	decoded, _ := object.NewDecoder().Decode(schema, gjson.Parse(encode(o)))
	return cmp.Or(decoded.State, &object.State{})
}

// addOwned adds to a part of an object those members of the reply that it lacks and that a manager owns.
func addOwned(into map[string]any, reply, owned gjson.Result) {
	for step, within := range owned.ForEach {
		key, isMember := strings.CutPrefix(step.Str, "f:")
		value := reply.Get(gjson.Escape(key))
		if !isMember || !value.Exists() {
			continue
		}
		if into[key] == nil && value.IsObject() && len(within.Map()) > 0 {
			into[key] = map[string]any{}
		} else if into[key] == nil {
			into[key] = value.Value()
		}
		switch member := into[key].(type) {
		case map[string]any:
			addOwned(member, value, within)
		case []any:
			addOwnedToItems(member, value, within)
		}
	}
}

// addOwnedToItems finds each item by those of its keys that it has, since the others are defaults.
func addOwnedToItems(items []any, reply, owned gjson.Result) {
	for step, within := range owned.ForEach {
		keys, isItem := strings.CutPrefix(step.Str, "k:")
		at := slices.IndexFunc(reply.Array(), func(item gjson.Result) bool { return fact.HasKeys(item, keys) })
		for _, item := range items {
			members, isObject := item.(map[string]any)
			fits := isItem && at >= 0 && isObject
			for key, want := range gjson.Parse(keys).ForEach {
				has, _ := json.Marshal(members[key.Str]) // It was read from JSON.
				fits = fits && (members[key.Str] == nil || string(has) == want.Raw)
			}
			if fits {
				addOwned(members, reply.Array()[at], within)
			}
		}
	}
}

// ScreenRefusal returns what may be shown of the error of a dry run. A denial is shown, since to read it is why
// someone probes, but without the values of the objects that are hidden elsewhere. Nil objects are passed over.
func ScreenRefusal(message string, schema *object.Schema, objects ...*unstructured.Unstructured) string {
	const longest = 2000
	complaints := ReadComplaints(message)
	switch {
	case len(complaints) == 0:
		return fact.ScreenRefusal(message, schema)
	case complaints[0].IsUnnamed():
		return complaints[0].Call.Message
	case !complaints[0].Converts.Empty():
		return "conversion webhook for " + complaints[0].Converts.String() + " failed: " + complaints[0].Call.Message
	case complaints[0].Call != nil:
		return `failed calling webhook "` + complaints[0].Call.Webhook + `": ` + complaints[0].Call.Message
	case schema.Resource == "secrets":
		return complaints[0].Webhook + complaints[0].Policy + " denied the request: " + fact.HiddenReply
	}
	var hidden []string
	for _, o := range slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return o == nil }) {
		ref := schema.Ref(o.GetNamespace(), o.GetName())
		hidden = append(hidden, textsBeyond(gjson.Parse(encode(o)), schema.Manifest(ref, stateOf(schema, o)))...)
	}
	slices.SortFunc(hidden, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, text := range hidden {
		message = strings.ReplaceAll(message, text, "(hidden)")
	}
	return words.Shorten(fact.WithoutLinks(message), longest)
}

// textsBeyond returns the texts in a value that its screened form lacks, also line by line and as JSON quotes them.
func textsBeyond(value gjson.Result, screened string) (texts []string) {
	const shortest = 4
	if value.IsObject() || value.IsArray() {
		for key, inner := range value.ForEach {
			if key.Str != "managedFields" && key.Str != "generateName" {
				texts = append(texts, textsBeyond(inner, screened)...)
			}
		}
		return texts
	}
	if value.Type != gjson.String || strings.Contains(screened, object.Quote(value.Str)) {
		return nil
	}
	texts = append(strings.Split(value.Str, "\n"), strings.Trim(value.Raw, `"`))
	if _, assigned, isAssignment := strings.Cut(value.Str, "="); isAssignment {
		texts = append(texts, assigned)
	}
	return slices.DeleteFunc(texts, func(text string) bool { return len(strings.TrimSpace(text)) < shortest })
}
