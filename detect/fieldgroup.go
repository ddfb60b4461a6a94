package detect

import (
	"slices"
	"strings"
)

// FieldGroup is one field that has the same values in one or more webhooks.
type FieldGroup struct {
	// Name is the path within a webhook, or the whole path of a field outside the webhooks.
	Name     string
	Webhooks []string
	Values   []Value
}

// FieldGroups folds the same flip in many webhooks into one entry.
func (f *Finding) FieldGroups() []FieldGroup {
	var groups []FieldGroup
	for _, field := range f.Fields {
		webhook, name := SplitPath(field.Path)
		at := slices.IndexFunc(groups, func(g FieldGroup) bool {
			return g.Name == name && slices.Equal(g.Values, field.Values)
		})
		if at < 0 {
			at, groups = len(groups), append(groups, FieldGroup{Name: name, Values: field.Values})
		}
		if webhook != "" {
			groups[at].Webhooks = append(groups[at].Webhooks, webhook)
		}
	}
	return groups
}

// SplitPath splits "webhooks[a.example.com].rules" into the webhook's name and "rules".
// A path outside the webhooks has no webhook. A webhook's own presence is the field "existence".
func SplitPath(path string) (webhook, field string) {
	rest, inWebhook := strings.CutPrefix(path, "webhooks[")
	if !inWebhook {
		return "", path
	}
	webhook, field, _ = strings.Cut(rest, "]")
	if field == "" {
		return webhook, existence
	}
	return webhook, strings.TrimPrefix(field, ".")
}

// existence is the field that a create or a delete changes.
const existence = "existence"
