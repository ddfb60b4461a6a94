package detect

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

//go:embed knowledge.yaml
var knowledgeFile string

// fieldGuide is what is known about particular products. knowledge.yaml explains the fields.
type fieldGuide struct {
	Products   []product   `yaml:"products"`
	DriftRules []DriftRule `yaml:"driftRules"`
	Remedies   []remedy    `yaml:"remedies"`
}

type product struct {
	Name     string   `yaml:"name"`
	Managers []string `yaml:"managers"`
	Objects  []string `yaml:"objects"`
}

type remedy struct {
	Topic    string   `yaml:"topic"`
	Kinds    []Kind   `yaml:"kinds"`
	When     []string `yaml:"when"`
	Fields   []string `yaml:"fields"`
	Fallback bool     `yaml:"fallback"`
	Text     string   `yaml:"text"`
}

var knowledge = sync.OnceValue(func() *fieldGuide {
	var guide fieldGuide
	decoder := yaml.NewDecoder(strings.NewReader(knowledgeFile))
	decoder.KnownFields(true)
	return must(&guide, decoder.Decode(&guide))
})

// situation gathers, while a finding is written, what its advice depends on.
type situation struct {
	finding *Finding
	actors  []*actor
	// traits are the words that a remedy's "when" may ask for.
	traits   []string
	fields   []string
	webhooks []string
	// owners are managers that are known by name alone.
	owners    []string
	backend   string
	ownAdvice string
}

func (s *situation) addField(field fieldID, orderOnly bool) {
	s.fields = appendNew(s.fields, field.Name)
	if field.Webhook != "" {
		s.webhooks = appendNew(s.webhooks, field.Webhook)
	}
	if orderOnly {
		s.traits = appendNew(s.traits, "order-only")
	}
}

// recognise adds a trait for each known product among the writers, and "in-PRODUCT" for the object's.
func (s *situation) recognise() {
	managers := slices.Clone(s.owners)
	for _, who := range s.actors {
		managers = append(managers, who.Manager, who.Program)
	}
	names := append([]string{s.finding.Object.Name}, s.webhooks...)
	anyHas := func(texts, parts []string, has func(text, part string) bool) bool {
		return slices.ContainsFunc(texts, func(text string) bool {
			return slices.ContainsFunc(parts, func(part string) bool { return has(text, part) })
		})
	}
	for _, p := range knowledge().Products {
		if anyHas(managers, p.Managers, strings.EqualFold) {
			s.traits = append(s.traits, p.Name)
		}
		if anyHas(names, p.Objects, strings.Contains) {
			s.traits = append(s.traits, "in-"+p.Name)
		}
	}
}

func (s *situation) advice() string {
	s.recognise()
	var paragraphs, topics []string
	if s.ownAdvice != "" {
		paragraphs, topics = []string{s.ownAdvice}, []string{"fix"}
	}
	for _, r := range knowledge().Remedies {
		if s.suits(&r) && !slices.Contains(topics, r.Topic) && (!r.Fallback || len(paragraphs) == 0) {
			paragraphs, topics = append(paragraphs, r.Text), append(topics, r.Topic)
		}
	}
	return s.placeholders().Replace(strings.Join(paragraphs, "\n"))
}

func (s *situation) suits(r *remedy) bool {
	fieldFits := len(r.Fields) == 0 || slices.ContainsFunc(s.fields, func(field string) bool { return slices.Contains(r.Fields, field) }) ||
		len(s.fields) == 0 && slices.Contains(r.Fields, "unknown")
	return slices.Contains(r.Kinds, s.finding.Kind) && fieldFits &&
		!slices.ContainsFunc(r.When, func(trait string) bool { return !slices.Contains(s.traits, trait) })
}

// placeholders fills in a remedy. People paste advice into manifests, so
// names from the log go in only where they are plain.
func (s *situation) placeholders() *strings.Replacer {
	field, jqPath := "the contested field", ".webhooks[]?.FIELD"
	var phrases, paths []string
	for _, name := range s.fields {
		phrases = append(phrases, fieldID{Name: name}.phrase(false))
		if slices.Contains(driftFields, name) {
			paths = append(paths, ".webhooks[]?."+name)
		} else if section, key, found := strings.Cut(strings.TrimSuffix(name, "]"), "["); found && len(validation.IsQualifiedName(key)) == 0 {
			paths = append(paths, "."+section+"["+strconv.Quote(key)+"]")
		}
	}
	if len(phrases) > 0 {
		field = list(phrases, 3)
	}
	if len(paths) > 0 {
		jqPath = strings.Join(paths, "', '")
	}
	exempt := []string{systemNamespace, nodeLeaseNamespace}
	if len(validation.IsDNS1123Label(s.backend)) == 0 {
		exempt = appendNew(exempt, s.backend)
	} else {
		exempt = append(exempt, "BACKEND_NAMESPACE")
	}
	return strings.NewReplacer(
		"{field}", field, "{jq}", "['"+jqPath+"']",
		"{exemption}", "{key: "+nameLabel+", operator: NotIn, values: ["+strings.Join(exempt, ", ")+"]}",
	)
}
