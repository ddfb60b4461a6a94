package fact

import (
	"encoding/json"
	"slices"
	"unique"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

const (
	patchPrefix = "patch.webhook.admission.k8s.io/"
	// A write keeps so many webhooks, and so many places of each.
	maxMutations, maxPointers = 8, 16
)

// Mutation is what one mutating webhook did to a request.
type Mutation struct {
	Webhook       string `json:"webhook"`
	Configuration string `json:"configuration"`
	// Pointers has the places in its patch, which the Metadata level leaves out. The values are not kept.
	Pointers []string `json:"pointers,omitempty"`
}

// Mutations lists the webhooks that changed a request, as JSON, so that writes can share and compare it.
// It is empty for none: a webhook that was called and changed nothing is left out.
type Mutations string

// All returns the list.
func (m Mutations) All() []Mutation {
	if m == "" {
		return nil
	}
	var all []Mutation
	_ = json.Unmarshal([]byte(m), &all) // A damaged list names nobody.
	return all
}

func (r *request) mutations() Mutations {
	var all []Mutation
	for _, key := range r.annotationKeys(mutationPrefix) {
		call := gjson.Parse(r.Annotations[key])
		if !call.Get("mutated").Bool() || len(all) == maxMutations {
			continue
		}
		m := Mutation{
			Webhook:       words.Shorten(call.Get("webhook").Str, words.MaxName),
			Configuration: words.Shorten(call.Get("configuration").Str, words.MaxName),
		}
		for _, step := range gjson.Get(r.Annotations[patchPrefix+key[len(mutationPrefix):]], "patch").Array() {
			if len(m.Pointers) < maxPointers && step.Get("op").Str != "test" {
				m.Pointers = words.AppendNew(m.Pointers, words.Shorten(step.Get("path").Str, words.MaxName))
			}
		}
		all = append(all, m)
	}
	if all == nil {
		return ""
	}
	text, _ := json.Marshal(all) // It holds only strings.
	return unique.Make(Mutations(text)).Value()
}

// Fields returns the places in the patch, by the state that resulted. That may be nil.
func (m Mutation) Fields(result *object.State) (fields []object.FieldID) {
	for _, pointer := range m.Pointers {
		fields = words.AppendNew(fields, result.FieldAt(pointer))
	}
	return fields
}

// Party returns the webhook as a writer.
func (m Mutation) Party() finding.Writer {
	return finding.Writer{Manager: m.Webhook, WebhookConfiguration: m.Configuration}
}

// Made reports whether a change lies within what the webhook patched.
func (m Mutation) Made(change object.FieldID, result *object.State) bool {
	return slices.ContainsFunc(m.Fields(result), change.IsWithin)
}
