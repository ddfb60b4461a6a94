package htmlreport

import (
	"crypto/sha256"
	_ "embed" // The blocks, the style and the script.
	"encoding/base64"
	"html/template"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report/story"
)

var (
	//go:embed parts.html
	partsSource string
	//go:embed page.css
	styleSheet string
	//go:embed page.js
	script string
)

// Parts returns the blocks and functions that the report shares with watch's pages, which add to its style.
func Parts(moreStyle string) *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text":    plain,
		"prose":   prose,
		"heading": heading,
		"count":   words.Count[int],
		"number":  words.Number[int],
		"pc":      func(percent float64) string { return humanize.FtoaWithDigits(percent, 4) + "%" },
		"style":   func() template.CSS { return template.CSS(styleSheet + moreStyle) },
		"script":  func() template.JS { return template.JS(script) },
	}).Parse(partsSource))
}

// plain bounds text from the log, and spells out what would hide or reorder it. The template escapes the rest.
func plain(text string) string {
	const longest = 1200
	return present.Shorten(present.Safe(text), longest)
}

var date = regexp.MustCompile(`\d{4}-\d\d-\d\d`)

// prose is plain, with each date kept on one line.
func prose(text string) template.HTML {
	return template.HTML(date.ReplaceAllString(template.HTMLEscapeString(plain(text)), `<span class="date">$0</span>`))
}

var (
	// longName may be wider than a phone's screen.
	longName = regexp.MustCompile(`\S{20,}`)
	// A browser breaks a line after a hyphen by itself, but not after these.
	withBreaks = strings.NewReplacer(".", ".<wbr>", "/", "/<wbr>")
)

// heading is plain, but lets a long name break between its parts and not within one.
func heading(text string) template.HTML {
	return template.HTML(longName.ReplaceAllStringFunc(template.HTMLEscapeString(plain(text)), withBreaks.Replace))
}

// Policy is the content security policy that lets the style and the script of Parts apply, and loads nothing.
func Policy(moreStyle string) string {
	hash := func(source string) string {
		sum := sha256.Sum256([]byte(source))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; base-uri 'none'; style-src " + hash(styleSheet+moreStyle) + "; script-src " + hash(script)
}

// Told is one incident, for a page of its own.
type Told struct {
	// Verdict and Incident are for the blocks "next steps" and "incident".
	Verdict  story.Verdict
	Incident incident
}

// Tell tells the first incident of a story, which must have one.
func Tell(s *story.Story) Told {
	told := Told{Verdict: s.Verdict(), Incident: builder{s}.incident(0, true)}
	told.Verdict.Headline = s.Headline(s.Incidents[0])
	told.Incident.Indexed = false
	return told
}
