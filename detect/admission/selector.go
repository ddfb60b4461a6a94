package admission

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// selector is a label selector, parsed.
type selector struct{ labels.Selector }

// selectorOf selects nothing where the API would refuse the selector.
func selectorOf(declared *metav1.LabelSelector) selector {
	parsed, err := metav1.LabelSelectorAsSelector(declared)
	if err != nil {
		return selector{labels.Nothing()}
	}
	return selector{parsed}
}

// example returns the fewest labels that opt in to the selector.
func (s selector) example() labels.Set {
	example := labels.Set{}
	requirements, _ := s.Requirements()
	for _, requirement := range requirements {
		switch operator := requirement.Operator(); {
		case operator == selection.Equals || operator == selection.In:
			example[requirement.Key()] = requirement.ValuesUnsorted()[0]
		case operator == selection.Exists && !example.Has(requirement.Key()):
			example[requirement.Key()] = ""
		}
	}
	return example
}

// only returns the terms about one label.
func (s selector) only(key string) selector {
	requirements, _ := s.Requirements()
	isOther := func(term labels.Requirement) bool { return term.Key() != key }
	return selector{labels.NewSelector().Add(slices.DeleteFunc(slices.Clone(requirements), isOther)...)}
}

// unmet tells of the first term that the labels of something do not meet. It is empty if they meet all.
func (s selector) unmet(has labels.Set, of string) string {
	requirements, _ := s.Requirements()
	for _, term := range requirements {
		switch {
		case term.Matches(has):
		case has.Has(term.Key()):
			return fmt.Sprintf("needs %s, and %s has %s=%s", term.String(), of, term.Key(), has[term.Key()])
		default:
			return fmt.Sprintf("needs %s, and %s has no such label", term.String(), of)
		}
	}
	return ""
}
