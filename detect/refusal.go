package detect

import (
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// refusal is why a write got a 409.
type refusal struct {
	Sort conflictSort `json:"sort"`
	// Owned lists, for a refused apply, the fields that other managers own.
	Owned []ownedField `json:"owned,omitempty"`
}

type ownedField struct {
	Field   fieldID `json:"field"`
	Manager string  `json:"manager"`
}

type conflictSort string

const (
	staleVersion  conflictSort = "stale-version"
	fieldOwned    conflictSort = "field-owned"
	alreadyExists conflictSort = "already-exists"
	recreated     conflictSort = "recreated"
	denied        conflictSort = "denied"
	unknownSort   conflictSort = "unknown"
)

var conflictWords = map[conflictSort]string{
	staleVersion:  "a stale resourceVersion",
	fieldOwned:    "an apply of fields that another manager owns",
	alreadyExists: "a create of an object that already exists",
	recreated:     "a precondition on an object that was replaced",
	denied:        "a webhook's denial",
	unknownSort:   "a reason that the log does not give",
}

func refusalOf(status *metav1.Status) *refusal {
	says := func(text string) bool { return strings.Contains(status.Message, text) }
	switch {
	case says("denied the request"):
		return &refusal{Sort: denied}
	case says("Apply failed with") || status.Details != nil && len(status.Details.Causes) > 0 && status.Details.Causes[0].Type == metav1.CauseTypeFieldManagerConflict:
		return &refusal{Sort: fieldOwned, Owned: ownedFields(status)}
	case status.Reason == metav1.StatusReasonAlreadyExists || says("already exists"):
		return &refusal{Sort: alreadyExists}
	case says("the object has been modified"):
		return &refusal{Sort: staleVersion}
	case says("recondition") || says("uid mismatch"):
		return &refusal{Sort: recreated}
	}
	return &refusal{Sort: unknownSort}
}

var (
	ownerPattern   = regexp.MustCompile(`conflicts? with ("(?:[^"\\]|\\.)*")`)
	webhookPattern = regexp.MustCompile(`^webhooks\[name="([^"]*)"\]\.?(.*)`)
)

// ownedFields reads the causes or, where a platform kept only the message, that:
// "conflict with "a": .path" for one field, and a line "- .path" under each manager for several.
func ownedFields(status *metav1.Status) []ownedField {
	lines := strings.Split(status.Message, "\n")
	if status.Details != nil && len(status.Details.Causes) > 0 {
		lines = nil
		for _, cause := range status.Details.Causes {
			lines = append(lines, cause.Message+": "+cause.Field)
		}
	}
	var owned []ownedField
	var manager string
	for _, line := range lines {
		path, listed := strings.CutPrefix(line, "- .")
		if match := ownerPattern.FindStringSubmatchIndex(line); match != nil && !listed {
			manager, _ = strconv.Unquote(line[match[2]:match[3]])
			_, path, listed = strings.Cut(line[match[1]:], ": .")
		}
		if listed && len(owned) < maxFields {
			owned = append(owned, ownedField{Field: parseManagedPath(path), Manager: intern(manager)})
		}
	}
	return owned
}

// parseManagedPath turns a path of server-side apply, less its first dot, into ours.
func parseManagedPath(path string) fieldID {
	if match := webhookPattern.FindStringSubmatch(path); match != nil {
		if match[2] == "" {
			match[2] = existence
		}
		return fieldID{Webhook: intern(match[1]), Name: intern(match[2])}
	}
	for _, section := range []string{"metadata.labels", "metadata.annotations"} {
		if key, found := strings.CutPrefix(path, section+"."); found {
			return fieldID{Name: intern(section + "[" + key + "]")}
		}
	}
	return fieldID{Name: intern(path)}
}
