package fix

import (
	"slices"
	"strings"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// placeholders fills in a remedy. People paste advice into manifests, so
// names from the log go in only where they are plain.
func (s *Situation) placeholders() *strings.Replacer {
	andExempt := ""
	if len(s.Exempt) > 0 {
		andExempt = ", and add " + s.exemption() + " to the namespaceSelector's matchExpressions"
	}
	namespace := "the backend's namespace"
	if IsName(s.Backend) {
		namespace = "the namespace " + s.Backend
	}
	owner := "Argo CD"
	if s.Owner.Tool == finding.ArgoCD {
		owner = "The " + s.Owner.Title()
	}
	return strings.NewReplacer("{noun}", object.SchemaOf(s.Object).Noun, "{backend namespace}", namespace,
		"{application}", owner, "{field}", s.fieldPhrase(),
		"{exemption}", s.exemption(), "{and exempt}", andExempt)
}

func (s *Situation) fieldPhrase() string {
	if len(s.fields) == 0 {
		return "the contested field"
	}
	var phrases []string
	for _, name := range s.fields {
		phrases = append(phrases, object.FieldID{Name: name}.Phrase(false))
	}
	return words.List(phrases, 3)
}

func (s *Situation) exemption() string {
	exempt := slices.Clone(s.Exempt)
	if len(exempt) == 0 {
		exempt = words.AppendNew([]string{admission.SystemNamespace, admission.NodeLeaseNamespace}, s.Backend)
	}
	exempt = slices.DeleteFunc(exempt, func(name string) bool { return !IsName(name) })
	return "{key: " + admission.NameLabel + ", operator: NotIn, values: [" + strings.Join(exempt, ", ") + "]}"
}
