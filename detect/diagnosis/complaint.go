package diagnosis

import (
	"cmp"
	"html"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/rule/outage"
	"github.com/tussle/tussle/internal/words"
)

// Complaint is one error about admission, as some tool has quoted it.
type Complaint struct {
	// Webhook is the one that failed or denied, Policy an admission policy that denied,
	// and Converts the kind whose conversion failed. At most one of them is set: the errors of a
	// matchCondition and of a patch name no webhook.
	Webhook  string
	Policy   string
	Converts schema.GroupKind
	// Call is nil for a denial. Its Message may run on into what the tool wrote next, so it is never shown.
	Call *fact.FailedCall
	// FailedOpen marks the apiserver's own log line for a request that went on, and ByController a controller's Event.
	FailedOpen, ByController bool
	// Quotes is a webhook whose failed call stands within a denial.
	Quotes string

	// path is that of the URL in the error, and certificate what the error tells of the one that was served.
	path, certificate string
	// isFaulty marks a denial that is not about the object: a policy is broken, or a webhook takes no dry runs.
	isFaulty bool
	// condition begins with the expression of a matchCondition that failed, as bare leaves it.
	condition string
	// legibility tells how much of the error was understood.
	legibility int
}

// maxError is more than the apiserver writes about one call.
const maxError = 1500

var (
	// A shell takes the quotes from an error that is pasted between quotes.
	markerPattern = regexp.MustCompile(`(?i)failed\s+calling\s+(?:admission\s+)?webhook,?\s+(failing\s+\w+\s+)?` +
		`(?:(\\*)"([a-z0-9.\s-]+)\\*"|'?([a-z0-9-]+\.[a-z0-9.-]+)'?)\s*[:;]` +
		`|admission\s+webhook\s+\\*["']?([a-z0-9.\s-]+?)\\*["']?\s+` +
		`(?:denied\s+the\s+request|(does\s+not\s+support\s+dry))` +
		`|ValidatingAdmissionPolicy\s+'*([a-z0-9.-]+)'*\s+(?:with\s+binding\s+\S+\s+)?denied\s+request` +
		`(:\s+(?:failed\s+to\s+configure|expression\s+'|compilation\s+error))?` +
		`|conversion\s+webhook\s+for\s+([a-z0-9.-]+)/\w+,\s+Kind=(\w+)\s+(?:failed:)?` +
		`|is\s+forbidden:\s+\[?(expression)\s+'` +
		`|` + fact.BadPatchError)
	colourPattern       = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)
	continuationPattern = regexp.MustCompile(`\\\n +\\?`)
	// marginPattern is what Terraform, a mail or a chat puts before each line.
	marginPattern = regexp.MustCompile(`(?m)^[ \t│>|]+`)
	spellings     = strings.NewReplacer("\r", "", "“", `"`, "”", `"`, "‘", "'", "’", "'", "\u00a0", " ", `""`, `"`,
		`\u0022`, `\"`, `\x22`, `\"`, `\u0027`, "'", `\u0026`, "&", `\u003c`, "<", `\u003e`, ">", `\/`, "/")
)

// ReadComplaints returns the latest error about each webhook or policy in a text.
func ReadComplaints(text string) []Complaint {
	text = spellings.Replace(html.UnescapeString(colourPattern.ReplaceAllString(text, "")))
	// A line may have been broken between words, within one, or as YAML does it.
	readings := [][]Complaint{
		readAll(marginPattern.ReplaceAllString(continuationPattern.ReplaceAllString(text, ""), "")),
		readAll(strings.ReplaceAll(text, "\n", "")),
	}
	return slices.MaxFunc(readings, func(a, b []Complaint) int { return cmp.Compare(legibility(a), legibility(b)) })
}

func legibility(complaints []Complaint) (sum int) {
	for _, c := range complaints {
		sum += 1 + c.legibility
	}
	return sum
}

// MaxComplaints is how many webhooks and policies are looked into at once. ReadComplaints returns at most one more.
const MaxComplaints = 20

func readAll(text string) (complaints []Complaint) {
	matches := markerPattern.FindAllStringSubmatchIndex(text, -1)
	var latest []marker
	for i := 0; i < len(matches); i++ {
		m := marker{text: text, at: matches[i], end: len(text)}
		for i+1 < len(matches) {
			m.end = matches[i+1][0]
			next := marker{text: text, at: matches[i+1]}
			// A denial may quote any text. The apiserver's log also names a webhook twice in a line.
			isQuoted := m.denies() && !next.denies() && !strings.Contains(text[m.at[1]:m.end], "\n")
			if !isQuoted && (m.group(failingGroup) == "" || next.webhook() != m.webhook() || next.group(failingGroup) != "") {
				break
			}
			m.quotes = cmp.Or(next.webhook(), m.quotes)
			m.at[1] = next.at[1]
			m.end = len(text)
			i++
		}
		if at := slices.IndexFunc(latest, m.isAbout); at >= 0 {
			latest[at] = m
		} else if len(latest) <= MaxComplaints {
			latest = append(latest, m)
		}
	}
	for _, m := range latest {
		complaints = append(complaints, m.read())
	}
	return complaints
}

// marker is a match of markerPattern. What follows it, up to end, may be its error.
type marker struct {
	text   string
	at     []int
	end    int
	quotes string
}

// The groups of markerPattern.
const (
	failingGroup = iota + 1
	escapeGroup
	quotedGroup
	bareGroup
	denierGroup
	dryRunGroup
	policyGroup
	brokenPolicyGroup
	apiGroupGroup
	kindGroup
	conditionGroup
	patchGroup
)

func (m marker) group(n int) string {
	if m.at[2*n] < 0 {
		return ""
	}
	return words.Shorten(strings.Join(strings.Fields(m.text[m.at[2*n]:m.at[2*n+1]]), ""), words.MaxName)
}

func (m marker) denies() bool { return m.group(denierGroup)+m.group(policyGroup) != "" }

func (m marker) webhook() string {
	return m.group(quotedGroup) + m.group(bareGroup) + m.group(denierGroup)
}

func (m marker) isAbout(other marker) bool {
	return m.webhook() == other.webhook() && m.denies() == other.denies() &&
		m.group(policyGroup) == other.group(policyGroup) && m.group(kindGroup) == other.group(kindGroup) &&
		m.group(conditionGroup) == other.group(conditionGroup)
}

func (m marker) read() Complaint {
	c := Complaint{
		Webhook: m.webhook(), Policy: m.group(policyGroup), FailedOpen: m.group(failingGroup) == "failingopen",
		Converts: schema.GroupKind{Group: m.group(apiGroupGroup), Kind: m.group(kindGroup)},
	}
	if m.denies() {
		c.Quotes = m.quotes
		c.isFaulty = m.group(dryRunGroup)+m.group(brokenPolicyGroup) != ""
		return c
	}
	const lead = 200
	before := strings.Fields(m.text[max(0, m.at[0]-lead):m.at[0]])
	c.ByController = slices.Contains(before, "creating:") || slices.Contains(before, "FailedCreate")
	switch rest := m.text[m.at[1]:m.end]; {
	case m.group(conditionGroup) != "":
		c.Call = &fact.FailedCall{Message: "the expression of a matchCondition resulted in error"}
		c.condition = bare(rest)
	case m.group(patchGroup) != "":
		c.Call = &fact.FailedCall{Message: fact.BadPatchWords}
	default:
		c.readError(words.Shorten(rest, maxError))
	}
	return c
}

var (
	backslashPattern = regexp.MustCompile(`\\+`)
	// cutPattern is an error that ends before it has said anything.
	cutPattern      = regexp.MustCompile(`^(?:\W*$|Post\b|failed to\b)`)
	wholeTLSPattern = regexp.MustCompile(`unknown authority|PEM block`)
	postPattern     = regexp.MustCompile(`^Post\s*(?:"(https://[^"]*)": ?|'?(https://\S+?)'?: )`)
	barePattern     = regexp.MustCompile(`\bservice ([a-z0-9-]+) not found`)
	pathPattern     = regexp.MustCompile(`^https://[^/?]+([^?]*)`)
	servedPattern   = regexp.MustCompile(`certificate is valid for [\w.*:-]+(?:, [\w.*:-]+)*, not ` +
		`|certificate has expired or is not yet valid: current time \S+Z is (?:after|before) [\d:T-]+Z`)
)

var unescape = strings.NewReplacer(`\"`, `"`, `\n`, " ", `\t`, " ")

func (c *Complaint) readError(text string) {
	text = unescape.Replace(backslashPattern.ReplaceAllString(text, `\`))
	text = strings.TrimPrefix(strings.Join(strings.Fields(text), " "), "failed to call webhook: ")
	text = barePattern.ReplaceAllString(text, `service "$1" not found`)
	lead := `failed calling webhook "` + cmp.Or(c.Webhook, "conversion") + `": `
	c.Call = &fact.FailedCall{Webhook: c.Webhook}
	if at := postPattern.FindStringSubmatch(text); at != nil {
		link := strings.ReplaceAll(at[1]+at[2], " ", "")
		if parts := pathPattern.FindStringSubmatch(link); parts != nil {
			c.path = parts[1]
		}
		lead += `Post "` + link + `": `
		text = text[len(at[0]):]
		c.legibility++
	} else if cutPattern.MatchString(text) {
		return
	}
	cause := c.readCause(lead, text)
	if cause == outage.Expired || cause == outage.WrongName {
		c.certificate = servedPattern.FindString(text)
	}
	for _, understood := range []string{cause, c.certificate} {
		if understood != "" {
			c.legibility++
		}
	}
}

// readCause goes word by word, and takes the first cause that is named: the next line of a log may name another.
func (c *Complaint) readCause(lead, text string) (cause string) {
	for end := range len(text) + 1 {
		if end < len(text) && text[end] != ' ' {
			continue
		}
		call := fact.ReadFailedCall(lead + text[:end])
		if call == nil {
			break
		}
		trait := outage.Diagnose(call, nil, time.Time{}).Traits[0]
		if cause != "" && trait != cause {
			break
		}
		c.Call = call
		// Every error about a certificate begins like any other about TLS.
		isCutShort := trait == outage.BadTLS && !wholeTLSPattern.MatchString(call.Message)
		if trait != outage.OtherFailure && trait != outage.BadAnswer && !isCutShort {
			cause = trait
		}
	}
	return cause
}

// TimesOut reports whether a text has the apiserver's error for a request that ran out of time, which names no webhook.
func TimesOut(text string) bool {
	text = strings.Join(strings.Fields(text), " ")
	return strings.Contains(text, "request did not complete within") || strings.Contains(text, "in the time allotted")
}
