package fact

import (
	"regexp"
	"strings"

	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// Of an error, the apiserver's own words are shown. What it quotes from an object or a backend's reply is a value.

const (
	hiddenValue = "(hidden)"
	// HiddenReply stands for an error that a backend worded.
	HiddenReply = "its reply is hidden, as it may quote the request"
)

var (
	// A text that was cut may end within its quotes.
	quotedPattern = regexp.MustCompile(`"(?:[^"\\]|\\.)*(?:"|\\?$)`)
	// namedPattern ends where the apiserver goes on with a name in quotes.
	namedPattern = regexp.MustCompile(`(?i)\b(?:user|resource|group|namespaces?|service|serviceaccount|webhook|` +
		`containers?|volumes?|PodSecurity|supported values:)(?: "[^"]*",)* $`)
	plainNamePattern = regexp.MustCompile(`^"[\w.:/@*-]*"$`)
	linkPattern      = regexp.MustCompile(`\b[a-z][a-z0-9+.-]*://[^\s"]+`)
	// weakSignaturePattern is a reason of Go's own, which it puts in quotes.
	weakSignaturePattern = regexp.MustCompile(`\(possibly because of "x509: [a-z ]+: (insecure algorithm \w+-\w+).*`)
	// transportPattern begins the errors of Go's network code, which quote whatever the other side sent.
	transportPattern = regexp.MustCompile(`^(?:dial tcp|read tcp|write tcp|x509: |tls: |remote error: |net/http: |` +
		`http2: |context (?:deadline|canceled)|no endpoints available for service "|service "[^"]*" not found|` +
		`no service port |could not get REST client: |Address is not allowed|No agent available|EOF$|` +
		`Timeout: request did not complete)`)
)

// fixedErrors begin the apiserver's errors about a reply, which go on with what is in it.
var fixedErrors = []string{
	"an error on the server", "received invalid webhook response", "invalid webhook response",
	"received undecodable patch", "the server could not find the requested resource",
	"the server is currently unable to handle the request", "the server rejected our request",
	"the server has asked for the client to provide credentials", "the server does not allow this method",
	"the server has received too many requests", "the server was unable to return a response in the time allotted",
	"the server responded with the status code 413", "request did not complete within", "Timeout exceeded",
}

// withoutQuotes hides all in quotes that is not a name.
func withoutQuotes(text string) string {
	var kept strings.Builder
	end := 0
	for _, at := range quotedPattern.FindAllStringIndex(text, -1) {
		kept.WriteString(text[end:at[0]])
		end = at[1]
		if namedPattern.MatchString(kept.String()) && plainNamePattern.MatchString(text[at[0]:end]) {
			kept.WriteString(text[at[0]:end])
		} else {
			kept.WriteString(hiddenValue)
		}
	}
	return WithoutLinks(kept.String() + text[end:])
}

// WithoutLinks hides all of each URL in a text but its scheme and host.
func WithoutLinks(text string) string {
	return linkPattern.ReplaceAllStringFunc(text, func(link string) string {
		return object.ShowHidden(object.HideURL(link))
	})
}

// ScreenCallError returns what may be shown of why a call to a webhook failed, after any `Post "URL": `.
func ScreenCallError(text string, isTransport bool) string {
	text = words.Shorten(text, 4*words.MaxName)
	if isTransport || transportPattern.MatchString(text) {
		return withoutQuotes(weakSignaturePattern.ReplaceAllString(text, "($1)"))
	}
	for _, fixed := range fixedErrors {
		if text == fixed {
			return text
		} else if strings.HasPrefix(text, fixed) {
			return fixed + " " + hiddenValue
		}
	}
	return HiddenReply
}
