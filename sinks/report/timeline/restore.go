package timeline

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// mapping is a decoded JSON object.
type mapping = map[string]any

// mergedByName has the lists of guards whose items kubectl apply merges by name, and what makes such an item harmless.
var mergedByName = map[string]mapping{
	"webhooks":        {"rules": nil, "clientConfig": mapping{"url": "https://localhost", "service": nil}},
	"matchConditions": {"expression": "true"},
	"variables":       {},
}

// narrowing has the fields of a webhook that are removed even if the log does not show them being added.
var narrowing = mapping{
	"namespaceSelector": mapping{"matchLabels": nil, "matchExpressions": nil},
	"objectSelector":    mapping{"matchLabels": nil, "matchExpressions": nil},
	"matchConditions":   nil,
}

const workaround = `take the "manifest" from -o json, check it, and give it to "kubectl replace"`

// WriteYAML writes the states that have a manifest, as documents for kubectl apply.
// If applying would not restore one of them exactly, it writes nothing.
func WriteYAML(out io.Writer, states []State) error {
	var texts []string
	var refusals []error
	for _, s := range states {
		if s.Reason == HiddenValues {
			refusals = append(refusals, errors.New(s.Describe()))
		}
		if s.Manifest == nil {
			continue
		}
		documents, err := s.restoring()
		for i, document := range documents {
			comment := s.Describe()
			if i < len(documents)-1 {
				comment = "kubectl removes only what it once applied, so this first names what was added later."
			}
			text, yamlErr := toYAML(document)
			err = cmp.Or(err, yamlErr)
			texts = append(texts, "# "+comment+"\n"+text)
		}
		if err != nil {
			s.Explanation = err.Error()
			refusals = append(refusals, errors.New(s.Describe()))
		}
	}
	if len(refusals) > 0 {
		return fmt.Errorf("nothing was printed, as applying it would not restore what the log shows:\n%w",
			errors.Join(refusals...))
	}
	_, err := io.WriteString(out, strings.Join(texts, "---\n"))
	return err
}

// toYAML checks that kubectl reads back what was meant.
func toYAML(tree mapping) (string, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(tree), encoder.Close())
	read, readErr := kubeyaml.YAMLToJSON(text.Bytes())
	var again mapping
	if cmp.Or(err, readErr, kubejson.Unmarshal(read, &again)) != nil || !reflect.DeepEqual(tree, again) {
		return "", errors.New("kubectl would read its YAML differently; " + workaround)
	}
	return text.String(), nil
}

// fieldsWhere returns the paths of the values that match.
func fieldsWhere(value gjson.Result, path string, match func(gjson.Result) bool) (fields []string) {
	if value.Type != gjson.JSON && value.Exists() && match(value) {
		return []string{strings.TrimPrefix(path, ".")}
	}
	for key, inner := range value.ForEach {
		step := "." + key.Str
		switch name := inner.Get("name").Str; {
		case value.Type != gjson.JSON:
			return nil
		case value.IsArray() && inner.IsObject() && name != "" && !object.IsWithheld(name):
			step = "[" + name + "]"
		case value.IsArray():
			step = ""
		case strings.ContainsAny(key.Str, "./"):
			step = "[" + key.Str + "]"
		}
		fields = append(fields, fieldsWhere(inner, path+step, match)...)
	}
	return slices.Compact(fields)
}

func hiddenFields(manifest []byte) []string {
	return fieldsWhere(gjson.ParseBytes(manifest), "", func(v gjson.Result) bool { return object.IsWithheld(v.Str) })
}

func explainHidden(fields []string, o finding.Object) string {
	const mostFields = 20
	remedy := "pass --show-values to print them, and treat the output as secret. A Secret's values are never printed"
	if o.Kind == "Secret" {
		remedy = "tussle never prints a Secret's values, so restore it from its source or a backup"
	}
	return "the values of " + words.List(fields, mostFields) + " may be credentials, and are hidden; " + remedy
}

// restoring returns the documents that take an object from its latest state back to its manifest.
//
// kubectl apply leaves alone what a manifest does not mention, so each field that was added is set to
// null. Nothing of the kind removes an item from a merged list, unless an earlier apply has named it.
func (s *State) restoring() ([]mapping, error) {
	var naming, target, later mapping
	if err := cmp.Or(kubejson.Unmarshal(s.Manifest, &naming), kubejson.Unmarshal(s.Manifest, &target)); err != nil {
		return nil, err
	}
	// What is gone is created anew, and a null would be stored.
	if s.gone {
		return []mapping{target}, nil
	}
	if s.latest == nil {
		s.latest = s.Manifest
	} else if len(s.latest) == 0 {
		return nil, errors.New("the history does not have the whole of its latest state; " + workaround)
	}
	if err := cmp.Or(kubejson.Unmarshal(s.latest, &later), s.checkRestorable()); err != nil {
		return nil, err
	}
	if object.SchemaOf(s.Object).Ordinary {
		return s.restoringOrdinary(target, later)
	}
	nullAdded(target, later, mergedByName, false)
	for _, webhook := range itemsOf(target["webhooks"]) {
		nullAdded(webhook, narrowing, mergedByName, false)
	}
	hasFinalizers := nameFinalizers(naming, later)
	if nullAdded(naming, later, mergedByName, true) || hasFinalizers {
		return []mapping{naming, target}, nil
	}
	return []mapping{target}, nil
}

func (s *State) checkRestorable() error {
	const ownerUIDs = "metadata.ownerReferences.#.uid"
	for _, uid := range gjson.GetBytes(s.Manifest, ownerUIDs).Array() {
		if !strings.Contains(gjson.GetBytes(s.latest, ownerUIDs).Raw, uid.Raw) {
			return errors.New("metadata.ownerReferences names an owner that it has lost since, and if that is gone " +
				"the garbage collector would delete the object; " + workaround)
		}
	}
	nulls := fieldsWhere(gjson.ParseBytes(s.Manifest), "", func(v gjson.Result) bool { return v.Type == gjson.Null })
	if len(nulls) > 0 && object.SchemaOf(s.Object).IsCustom() {
		return errors.New("kubectl apply would remove " + words.List(nulls, 5) + ", which is null; " + workaround)
	}
	return nil
}

// restoringOrdinary first applies the latest state, which changes nothing, where a list has changed.
// Lists of custom resources are replaced whole.
func (s *State) restoringOrdinary(target, later mapping) ([]mapping, error) {
	documents := []mapping{target}
	if !object.SchemaOf(s.Object).IsCustom() && hasOtherList(target, later) {
		if fields := hiddenFields(s.latest); len(fields) > 0 {
			return nil, errors.New("in its latest state, " + explainHidden(fields, s.Object))
		}
		documents = []mapping{later, target}
	}
	nullAdded(target, later, nil, false)
	return documents, nil
}

// hasOtherList reports whether some list of the later state has an item or a field that the target's lacks.
func hasOtherList(target, later any) bool {
	switch later := later.(type) {
	case mapping:
		own, _ := target.(mapping)
		for key, inner := range later {
			if own[key] != nil && hasOtherList(own[key], inner) {
				return true
			}
		}
	case []any:
		own, _ := target.([]any)
		return slices.ContainsFunc(later, func(item any) bool {
			return !slices.ContainsFunc(own, func(other any) bool { return reflect.DeepEqual(item, other) })
		})
	}
	return false
}

// nameFinalizers gives a document the finalizers of the later state, and reports whether any is new.
func nameFinalizers(naming, later mapping) bool {
	own, _ := naming["metadata"].(mapping)
	theirs, _ := later["metadata"].(mapping)
	if own["finalizers"] == nil || !hasOtherList(own["finalizers"], theirs["finalizers"]) {
		return false
	}
	own["finalizers"] = theirs["finalizers"]
	return true
}

// nullAdded gives target a null for each field that only later has. With nameItems, it also adds
// the items of merged lists that only later has, made harmless, and reports whether there were any.
func nullAdded(target, later mapping, merged map[string]mapping, nameItems bool) (named bool) {
	for key, added := range later {
		addedFields, isMapping := added.(mapping)
		ownFields, _ := target[key].(mapping)
		switch {
		case isMapping && ownFields == nil && key == "annotations" && later["name"] != nil:
			// These also hold kubectl's own record, so they go key by key.
			ownFields = mapping{}
			target[key] = ownFields
			nullAdded(ownFields, addedFields, merged, nameItems)
		case target[key] == nil:
			target[key] = nil
		case isMapping && ownFields != nil:
			named = nullAdded(ownFields, addedFields, merged, nameItems) || named
		case merged[key] != nil:
			named = nullAddedInItems(target, key, itemsOf(added), nameItems) || named
		}
	}
	return named
}

func nullAddedInItems(target mapping, list string, later []mapping, nameItems bool) (named bool) {
	own := itemsOf(target[list])
	for _, item := range later {
		name, _ := item["name"].(string)
		at := slices.IndexFunc(own, func(other mapping) bool { return other["name"] == name })
		switch items, isList := target[list].([]any); {
		case at >= 0:
			named = nullAdded(own[at], item, mergedByName, nameItems) || named
		case nameItems && isList:
			harmless := maps.Clone(item)
			maps.Copy(harmless, mergedByName[list])
			target[list] = append(items, harmless)
			named = true
		}
	}
	return named
}

func itemsOf(list any) []mapping {
	var items []mapping
	values, _ := list.([]any)
	for _, value := range values {
		if item, isMapping := value.(mapping); isMapping {
			items = append(items, item)
		}
	}
	return items
}
