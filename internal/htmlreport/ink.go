package htmlreport

// ink is what a mark in a chart stands for. Each has a pattern as well as a colour, and each value a letter.
type ink int

const (
	valueA ink = iota
	valueB
	valueC
	valueD
	otherValue
	unknownEffect
	noEffect
	blocked
	unchecked
	inks
)

// Class is the ink's name in the style sheet.
func (i ink) Class() string {
	return [inks]string{"a", "b", "c", "d", "other", "unknown", "noop", "blocked", "unchecked"}[i]
}

// Letter is empty but for the values that have one.
func (i ink) Letter() string {
	if i > valueD {
		return ""
	}
	return string(rune('A' + i))
}

// Words names the ink in a legend.
func (i ink) Words() string {
	if i <= valueD {
		return "value " + i.Letter()
	}
	return map[ink]string{
		otherValue: "a change", unknownEffect: "effect unknown", noEffect: "changed nothing", blocked: "blocked", unchecked: "let through unchecked",
	}[i]
}
