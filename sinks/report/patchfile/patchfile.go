// Package patchfile writes the fixes of a check as one file of strategic merge patches, as Kustomize takes it.
package patchfile

import (
	"io"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks/present"
)

// Write writes each finding's first fix as a document, below a comment that gives its reason and its cost.
func Write(w io.Writer, findings []finding.Finding) error {
	var documents []string
	for i := range findings {
		f, best := &findings[i], findings[i].Fixes[0]
		documents = append(documents, comment(f.Summary+".")+comment(best.Title+".")+comment("Cost: "+best.Cost)+best.Patch)
	}
	_, err := io.WriteString(w, strings.Join(documents, "---\n"))
	return err
}

// WriteLeft tells of the findings that no patch ends, and why.
func WriteLeft(w io.Writer, findings []finding.Finding) error {
	var text strings.Builder
	for i := range findings {
		f := &findings[i]
		sentences := []string{"Not patched: " + f.Object.Name + ". " + f.Summary + "."}
		for _, detail := range f.Details {
			if strings.HasPrefix(detail, "No patch ") {
				sentences = append(sentences, detail)
			}
		}
		text.WriteString(comment(strings.Join(sentences, " ")))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// comment keeps text from a manifest on one line, where it cannot become YAML.
func comment(text string) string { return "# " + present.Safe(text) + "\n" }
