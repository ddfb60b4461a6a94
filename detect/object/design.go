package object

import (
	"bytes"
	_ "embed"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/tussle/tussle/detect/finding"
)

//go:embed design.yaml
var designFile []byte

// Role says how much of a write, or of a field's changes, happens by design. design.yaml explains the values.
type Role string

// The roles. The zero Role excuses nothing.
const (
	Routine Role = "routine"
	Busy    Role = "busy"
	Handed  Role = "handed"
	Asked   Role = "asked"
	Remade  Role = "remade"
	Gauge   Role = "gauge"
	Scaled  Role = "scaled"
)

// IsGauge reports whether a field goes up and down by design.
func (r Role) IsGauge() bool { return r == Gauge || r == Scaled }

// design is an entry of design.yaml.
type design struct {
	Role        Role     `yaml:"role"`
	Resources   []string `yaml:"resources"`
	Names       []string `yaml:"names"`
	Subresource string   `yaml:"subresource"`
	Writers     []string `yaml:"writers"`
	Fields      []string `yaml:"fields"`
}

var designs = sync.OnceValue(func() (all []design) {
	decoder := yaml.NewDecoder(bytes.NewReader(designFile))
	decoder.KnownFields(true)
	if err := decoder.Decode(&all); err != nil {
		panic("design.yaml: " + err.Error())
	}
	return all
})

func designsOf(s *Schema) []design {
	return slices.DeleteFunc(slices.Clone(designs()), func(d design) bool {
		if len(d.Resources) == 0 {
			return !s.Ordinary
		}
		return !slices.ContainsFunc(d.Resources, s.resource().Is)
	})
}

// fits reports whether there are no patterns, or one that matches all of a name.
func fits(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return Fits(pattern, name) })
}

// RoleOf returns the role of a whole write.
func (s *Schema) RoleOf(ref finding.Object, subresource, user, manager string) Role {
	for _, d := range s.designs {
		if len(d.Fields) == 0 && (d.Subresource == "" || d.Subresource == subresource) &&
			fits(d.Names, ref.Name) && fits(d.Writers, writerName(user, manager)) {
			return d.Role
		}
	}
	return ""
}

// RoleOfField returns the role of a writer's changes to a field.
func (s *Schema) RoleOfField(field FieldID, user, manager string) Role {
	for _, d := range s.designs {
		if Covers(d.Fields, field.Name) && fits(d.Writers, writerName(user, manager)) {
			return d.Role
		}
	}
	return ""
}

// writerName is the user, where the source gives one. Any client may choose its manager.
func writerName(user, manager string) string {
	if user == "" {
		return "manager:" + manager
	}
	return user
}

// RollsPods reports whether a change of the field makes the object's controller replace its Pods.
func (s *Schema) RollsPods(field FieldID) bool {
	return s.Group == "apps" && slices.Contains([]string{"deployments", "statefulsets", "daemonsets"}, s.Resource) &&
		field.IsWithin(FieldID{Name: "spec.template"})
}
