package markdown

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/testkit/timelinetest"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/story"
	"github.com/tussle/tussle/sinks/report/timeline"
)

var markup = []string{
	"[a](http://x.example)", "![a](/b.png)", "<img src=x>", "<!-- a", "http://x.example", "www.x.example", "a@x.example",
	"@ana", "(@org/team)", "#12", "org/repo#1", "GH-12", ":tada:", "$x$", "&amp;", "**a**", "_a_", "~~a~~", "a | b",
	`a\|b`, "`", "a``b`", "```\n# a", "~~~", "\n\n# a", "1. a", "2) a", "- [ ] a", "> a", "/close", "---", `a\`, "[^1]",
	"\u202ea", "    a", "[a]: /b", "\r\n<b>", "\xff", "a/(hidden, fingerprint 1)",
}

// parsed is what a reader of GitHub's dialect makes of some Markdown.
type parsed struct {
	// kinds has each kind of node in order, shown all the text, and prose the part of it that is not code.
	kinds        []string
	shown, prose string
}

func parse(markdown string) (p parsed) {
	source := []byte(markdown)
	parser := goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote)).Parser()
	_ = ast.Walk(parser.Parse(text.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.Document, *ast.CodeSpan:
		case *ast.Text:
			p.shown += string(n.Value(source))
			if n.Parent().Kind() != ast.KindCodeSpan {
				p.prose += string(n.Value(source))
			}
		case *ast.FencedCodeBlock:
			p.shown += string(n.Lines().Value(source))
			p.kinds = append(p.kinds, n.Kind().String())
		default:
			p.kinds = append(p.kinds, n.Kind().String())
		}
		return ast.WalkContinue, nil
	})
	return p
}

// special has what ticket systems act on after the Markdown is parsed, and what escapes or encodes.
const special = `@#$/&\<>`

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range markup {
		f.Add(seed)
		f.Add("by " + seed + ", and " + seed + seed + ".")
	}
	f.Fuzz(func(t *testing.T, untrusted string) {
		want := strings.Join(strings.Fields(present.Safe(untrusted)), " ")
		if want == "" {
			return
		}
		got := parse(prose(untrusted))
		if fmt.Sprint(got.kinds) != "[Paragraph]" || got.shown != want || strings.ContainsAny(got.prose, special) {
			t.Errorf("%q is read as %+v", prose(untrusted), got)
		}
		d := document{limits: limits{text: 1000}}
		d.table([][]string{{"a", "b"}, {untrusted, "end"}})
		const table = "[Table TableHeader TableCell TableCell TableRow TableCell TableCell]"
		if got := parse(d.String()); fmt.Sprint(got.kinds) != table || !strings.HasSuffix(got.shown, "end") {
			t.Errorf("%q is read as %+v", d.String(), got)
		}
		if got := parse(block("sh", untrusted) + "\n\nend"); fmt.Sprint(got.kinds) != "[FencedCodeBlock Paragraph]" {
			t.Errorf("%q is read as %+v", block("sh", untrusted), got)
		}
	})
}

func render(t *testing.T, scan timelinetest.Scan) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, story.New(scan.Log.Records(), scan.Report, timeline.Filter{}, time.UTC)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestALogCannotChangeThePostMortemsStructure(t *testing.T) {
	fight := func(name string) parsed {
		c := timelinetest.New()
		c.Object.Name = name
		c.Create("helm")
		c.Now = c.Now.Add(time.Hour)
		for range 8 {
			c.Patch("a"+name, timelinetest.Note(name))
			c.Patch("operator", timelinetest.Note("ours"))
		}
		return parse(render(t, c.Scan()))
	}
	plain := fight("widget")
	for _, name := range markup {
		if got := fight(name); !slices.Equal(got.kinds, plain.kinds) || strings.ContainsAny(got.prose, special) {
			t.Errorf("with %q, it is read as %v, with the prose %q", name, got.kinds, got.prose)
		}
	}
}

func TestThePostMortemHasItsPartsInOrder(t *testing.T) {
	for name, phrases := range map[string][]string{
		"selector-fight": {
			"# 2 writers fought over widget-mutating", "### Impact", "requests wasted", "### Timeline",
			"admissionsenforcer changed namespaceSelector", "5b3b04f0-d709-4b30-96e1-129063b1df27", "A run of",
			"### Writers", "| widget-manager |", "### Fix", "#### What to do", "Cost: ",
		},
		"gatekeeper-fargate": {
			"and blocked 46 requests", "```sh\nkubectl patch", "To undo it", "### Impact", "- 46 requests blocked",
			"### Timeline", "the lockout began", "### Writers", "The last change before it", "### Fix", "```yaml\n",
		},
		"calm": {"# No fights, lockouts or drift", "It covers 2026"},
	} {
		rest := render(t, timelinetest.Read(t, "../../../testdata/captures/"+name+".jsonl.zst"))
		for _, phrase := range phrases {
			_, after, found := strings.Cut(rest, phrase)
			if !found {
				t.Fatalf("%s lacks %q in:\n%s", name, phrase, rest)
			}
			rest = after
		}
	}
}

func TestAnyReportFitsATicket(t *testing.T) {
	// Each of these characters takes four bytes, and the backticks lengthen every fence.
	long := strings.Repeat("😀` ", 3000)
	many := slices.Repeat([]string{long}, 40)
	value := finding.Value{Text: strings.Join(many, finding.TermSeparator), Writer: long}
	result := &report.Report{Summary: report.Summary{BlindSpots: many}}
	for i := range 30 {
		result.Findings = append(result.Findings, finding.Finding{
			ID: fmt.Sprint(i), Incident: fmt.Sprint(i % 10), Kind: finding.Weakened, Severity: finding.Warning,
			Object: finding.Object{Name: fmt.Sprint(i, long)}, Summary: long, Details: many,
			Advice: strings.Join(many, "\n"), Command: fmt.Sprint(i, long), Cost: long, Undo: long,
			Writers: slices.Repeat([]finding.Party{{Label: long}}, 10),
			Fields:  []finding.Field{{Name: long, Values: []finding.Value{value, value}}},
			Fixes:   slices.Repeat([]finding.Fix{{Title: long, Where: long, Patch: long, Cost: long, Undo: long}}, 5),
		})
	}
	got := render(t, timelinetest.Scan{Log: &report.Log{}, Report: result})
	if len(got) >= maxBytes || strings.Contains(got, "```sh") {
		t.Errorf("it has %d bytes, or a command that was cut", len(got))
	}
	for _, phrase := range []string{"### Fix", "too long for a ticket", "This leaves out"} {
		if !strings.Contains(got, phrase) {
			t.Errorf("it lacks %q", phrase)
		}
	}
}

func TestAValueIsOneSpan(t *testing.T) {
	const url, selector = "https://example.com/(hidden, fingerprint fd39639b981d)", "team NotIn [a, b]; tier Exists"
	values := []finding.Value{{Text: url, Writer: "a"}, {Text: selector, Writer: "b"}}
	result := &report.Report{Findings: []finding.Finding{{
		Kind: finding.Oscillation, Severity: finding.Warning, Summary: "It now calls " + url,
		Writers: []finding.Party{{Label: "a"}}, Fields: []finding.Field{{Name: "url", Values: values}},
	}}}
	got := render(t, timelinetest.Scan{Log: &report.Log{}, Report: result})
	for _, want := range []string{"It now calls `" + url + "`.", "Set by a: `" + url + "`\n", "b: `" + selector + "`\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("it lacks %q:\n%s", want, got)
		}
	}
}
