package fact

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

const maxOwnedFields = 128

// Refusal is why a write got a 409, a 403 or a 422.
type Refusal struct {
	Reason Reason `json:"sort"`
	// Owned lists, for a refused apply, the fields that other managers own.
	Owned []OwnedField `json:"owned,omitempty"`
	// Message is the apiserver's reason for a 403 or a 422, without values that could be secret.
	Message string `json:"message,omitempty"`
	// Mutations has, for a 422, the webhooks that changed the request first.
	Mutations Mutations `json:"mutations,omitempty"`
}

// OwnedField is a field that an apply set and another manager owns.
type OwnedField struct {
	Field   object.FieldID `json:"field"`
	Manager string         `json:"manager"`
}

// Reason is a kind of refusal.
type Reason string

// The kinds of 409.
const (
	StaleVersion  Reason = "stale-version"
	FieldOwned    Reason = "field-owned"
	AlreadyExists Reason = "already-exists"
	Recreated     Reason = "recreated"
	Denied        Reason = "denied"
	UnknownReason Reason = "unknown"
)

var reasonPhrases = map[Reason]string{
	StaleVersion:  "a stale resourceVersion",
	FieldOwned:    "an apply of fields that another manager owns",
	AlreadyExists: "a create of an object that already exists",
	Recreated:     "a precondition on an object that was replaced",
	Denied:        "a webhook's denial",
	UnknownReason: "a reason that the log does not give",
}

// Phrase finishes "It was refused for".
func (r Reason) Phrase() string { return reasonPhrases[r] }

func refusalOf(status *metav1.Status) *Refusal {
	says := func(text string) bool { return strings.Contains(status.Message, text) }
	var causes []metav1.StatusCause
	if status.Details != nil {
		causes = status.Details.Causes
	}
	switch {
	case says("Apply failed with") || len(causes) > 0 && causes[0].Type == metav1.CauseTypeFieldManagerConflict:
		return &Refusal{Reason: FieldOwned, Owned: ownedFields(status.Message, causes)}
	case status.Reason == metav1.StatusReasonAlreadyExists || says("already exists"):
		return &Refusal{Reason: AlreadyExists}
	case says("the object has been modified"):
		return &Refusal{Reason: StaleVersion}
	case says("recondition") || says("uid mismatch"):
		return &Refusal{Reason: Recreated}
	}
	return &Refusal{Reason: UnknownReason}
}

var (
	ownerPattern   = regexp.MustCompile(`conflicts? with ("(?:[^"\\]|\\.)*")`)
	itemPattern    = regexp.MustCompile(`\[\w+="?([^",\]]*)[^\]]*\]`)
	webhookPattern = regexp.MustCompile(`^webhooks\[name="([^"]*)"\]\.?(.*)`)
)

// ownedFields reads the causes or, where a platform kept only the message, that:
// "conflict with "a": .path" for one field, and a line "- .path" under each manager for several.
func ownedFields(message string, causes []metav1.StatusCause) []OwnedField {
	var lines []string
	for _, cause := range causes {
		lines = append(lines, cause.Message+": "+cause.Field)
	}
	if lines == nil {
		lines = strings.Split(message, "\n")
	}
	var owned []OwnedField
	var manager string
	for _, line := range lines {
		path, listed := strings.CutPrefix(line, "- .")
		if match := ownerPattern.FindStringSubmatchIndex(line); match != nil && !listed {
			manager, _ = strconv.Unquote(line[match[2]:match[3]])
			_, path, listed = strings.Cut(line[match[1]:], ": .")
		}
		if listed && len(owned) < maxOwnedFields {
			owned = append(owned, OwnedField{Field: parseManagedPath(path), Manager: words.Intern(manager)})
		}
	}
	return owned
}

// parseManagedPath turns a path of server-side apply, less its first dot, into ours.
func parseManagedPath(path string) object.FieldID {
	if match := webhookPattern.FindStringSubmatch(path); match != nil {
		return object.FieldID{Webhook: words.Intern(match[1]), Name: words.Intern(cmp.Or(match[2], finding.Existence))}
	}
	for _, section := range []string{object.Labels, object.Annotations} {
		if key, found := strings.CutPrefix(path, "metadata."+section+"."); found {
			return object.MetadataField(section, words.Intern(key))
		}
	}
	if key, found := strings.CutPrefix(path, "data."); found {
		return object.FieldID{Name: words.Intern(object.MemberPath("data", key))}
	}
	return object.FieldID{Name: words.Intern(itemPattern.ReplaceAllString(path, "[$1]"))}
}

// The kinds of 403 and 422, beside Denied.
const (
	Invalid      Reason = "invalid"
	Unauthorized Reason = "unauthorized"
	Forbidden    Reason = "forbidden"
)

// Immutable ends the apiserver's error about a field that cannot change.
const Immutable = "field is immutable"

// shortestSecret keeps a value of a letter or two from being blanked out of the apiserver's own words.
const shortestSecret = 3

var (
	leadPattern        = regexp.MustCompile(`^.*? is (?:invalid|forbidden): \[?`)
	denialPattern      = regexp.MustCompile(`denied (?:the )?request`)
	valuePattern       = regexp.MustCompile(`(?:Invalid|Unsupported|Duplicate) value: |Not found: `)
	causePattern       = regexp.MustCompile(valuePattern.String() + `|(?:Forbidden|Required value|Internal error): `)
	schemaErrorPattern = regexp.MustCompile(`^[^:]*: (?:\S+ in body |supported values: )`)
	numberPattern      = regexp.MustCompile(`^(?:-?\d{1,6}|true|false)\b`)
)

// rejectionOf reads the message of a 403, a 422 or a denial.
func rejectionOf(message string, schema *object.Schema) *Refusal {
	// What follows the first line is a diff of the object.
	message, _, _ = strings.Cut(message, "\n")
	// A webhook may word its denial as the apiserver words its own errors.
	ownWords := denialPattern.Split(message, 2)[0]
	text := message[len(leadPattern.FindString(ownWords)):]
	reason := Forbidden
	switch {
	case denialPattern.MatchString(text):
		reason = Denied
	case strings.Contains(message, " is invalid: "):
		reason = Invalid
	case strings.HasPrefix(text, "User "):
		reason = Unauthorized
	}
	if !schema.ShowsAll || schema.Kind == "Secret" {
		text = ScreenRefusal(text, schema)
	}
	return &Refusal{Reason: reason, Message: words.Intern(text)}
}

// Denier returns the words by which a denial names its webhook or policy, or "".
func (r *Refusal) Denier() string {
	if r.Reason != Denied {
		return ""
	}
	return denialPattern.Split(r.Message, 2)[0]
}

// ScreenRefusal returns what may be shown of why a write was refused.
func ScreenRefusal(text string, schema *object.Schema) string {
	// A policy's own words may quote any part of the object.
	if denial := denialPattern.FindStringIndex(text); denial != nil {
		text = text[:denial[1]]
	}
	at := causePattern.FindStringIndex(text)
	if at == nil {
		return withoutQuotes(words.Shorten(text, 4*words.MaxName))
	}
	lead, detail := withoutQuotes(text[:at[1]]), text[at[1]:]
	if valuePattern.MatchString(lead) {
		quoted, err := strconv.QuotedPrefix(detail)
		if value, _ := strconv.Unquote(quoted); err == nil {
			// Some messages repeat it without quotes.
			detail = strings.TrimPrefix(detail, quoted)
			if len(value) > shortestSecret && value != "object" {
				detail = strings.ReplaceAll(strings.ReplaceAll(detail, quoted, hiddenValue), value, hiddenValue)
			}
			detail = hiddenValue + detail
		} else if strings.HasSuffix(detail, Immutable) {
			return lead + Immutable
		} else if !numberPattern.MatchString(detail) {
			return strings.TrimSuffix(lead, ": ")
		}
	}
	if next := causePattern.FindStringIndex(detail); next != nil {
		detail = strings.TrimSuffix(detail[:next[1]], ": ")
	}
	// A CRD's own rules word their messages freely. Those about its schema are the apiserver's.
	if schema.IsCustom() && !schemaErrorPattern.MatchString(detail) {
		return strings.TrimSuffix(lead, ": ")
	}
	return lead + withoutQuotes(words.Shorten(detail, 4*words.MaxName))
}
