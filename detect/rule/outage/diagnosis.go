package outage

import (
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
)

// The traits of failures. They select advice, and decide where a diagnosis looks.
const (
	NoEndpoints    = "no-endpoints"
	NoService      = "no-service"
	NoPort         = "no-port"
	Refused        = "refused"
	Unreachable    = "unreachable"
	TimedOut       = "timeout"
	Hangs          = "hang"
	Expired        = "expired"
	BadTLS         = "tls"
	AddressRefused = "address-refused"
	WrongName      = "wrong-name"
	PlainHTTP      = "plain-http"
	WrongPath      = "wrong-path"
	BadAnswer      = "bad-answer"
	BadCondition   = "bad-condition"
	BadPatch       = "bad-patch"
	EmptyCA        = "empty-ca"
	ExpiredCA      = "expired-ca"
	OtherFailure   = "other"
)

// callFailure is a way in which a call fails, with the parts of the apiserver's errors that show it.
type callFailure struct {
	trait, phrase string
	signs         []string
}

var callFailures = []callFailure{
	// The expression that this error quotes may hold any other sign.
	{BadCondition, "one of its matchConditions cannot be evaluated", []string{"resulted in error"}},
	{BadPatch, "its patch cannot be applied", []string{"operation does not apply", "undecodable patch"}},
	{NoEndpoints, "its Service has no endpoints", []string{"no endpoints available"}},
	{NoPort, "its Service does not have the port that the webhook calls", []string{"no service port"}},
	{AddressRefused, "the control plane refuses to dial its address", []string{"Address is not allowed"}},
	{Refused, "its backend cannot be reached, as connections are refused", []string{"connection refused"}},
	{Unreachable, "its backend cannot be reached", []string{
		"no route to host", "network is unreachable", "no such host", "connection reset", "No agent available", ": EOF",
	}},
	{TimedOut, "its calls time out", []string{
		"deadline exceeded", "i/o timeout", "Timeout exceeded", "handshake timeout", "request canceled", "context canceled",
	}},
	{Expired, "a certificate has expired or is not valid yet", []string{"certificate has expired"}},
	{WrongName, "its certificate is for another name", []string{
		"certificate is valid for", "not valid for any names", "contain any IP SANs", "legacy Common Name",
	}},
	{PlainHTTP, "its backend does not speak TLS", []string{"HTTP response to HTTPS", "look like a TLS handshake"}},
	{BadTLS, "TLS to its backend fails", []string{"x509:", "tls:", "PEM block", "root certificates"}},
	{NoService, "its Service does not exist", []string{`" not found`}},
	{WrongPath, "its backend does not serve that path", []string{"the server could not find"}},
	{BadAnswer, "its backend answers with errors", []string{
		"an error on the server", "invalid webhook response", "the server is currently unable", fact.HiddenReply,
	}},
	{Hangs, "it hangs, so the requests time out (504)", nil},
	{OtherFailure, "its calls fail", []string{""}},
}

func failureOf(call *fact.FailedCall) callFailure {
	shows := func(sign string) bool { return strings.Contains(call.Message, sign) }
	return callFailures[slices.IndexFunc(callFailures, func(f callFailure) bool {
		return call.TimedOut && f.trait == Hangs || !call.TimedOut && slices.ContainsFunc(f.signs, shows)
	})]
}

func phraseOf(trait string) string {
	if at := slices.IndexFunc(callFailures, func(f callFailure) bool { return f.trait == trait }); at >= 0 {
		return callFailures[at].phrase
	}
	return "its calls fail"
}

func (f callFailure) hangs() bool { return f.trait == TimedOut || f.trait == Hangs }

// Diagnosis is why a call failed.
type Diagnosis struct {
	// Traits select advice. The first is the error's, and a second comes from the caBundle.
	Traits []string
	// Phrase is a clause such as "its Service has no endpoints", and Clue a sentence about the caBundle, or empty.
	Phrase, Clue string
	Fault        fix.Fault
}

// Diagnose reads a call's error. A wrong CA and an empty one give the same words, as do an expired CA and an expired
// serving certificate: the webhook, which may be nil, tells those apart.
func Diagnose(call *fact.FailedCall, webhook *object.Part, at time.Time) Diagnosis {
	failure := failureOf(call)
	d := Diagnosis{Traits: []string{failure.trait}, Phrase: failure.phrase}
	if failure.hangs() {
		d.Fault = fix.Hang
	} else if failure.trait == NoService {
		d.Fault = fix.LeftOver
	} else if failure.trait == BadPatch {
		d.Fault = fix.BadPatch
	}
	if webhook == nil {
		return d
	}
	if found := judgeCABundle(webhook.Get(object.CABundle), failure.trait, call.Message, at); found.trait != "" {
		d.Traits = append(d.Traits, found.trait)
		d.Clue = found.clue
	}
	return d
}

// bundleFault is what a caBundle shows of why calls fail.
type bundleFault struct{ trait, clue string }

// judgeCABundle takes the trait and text of the calls' error. Both are empty where it is unknown, as in a bypass.
func judgeCABundle(caBundle object.Value, trait, message string, at time.Time) bundleFault {
	bundle := object.Certificates(caBundle.Parsed())
	isValid := func(ca *x509.Certificate) bool { return !at.After(ca.NotAfter) }
	// The error quotes the expiry of the certificate that it means.
	meant := slices.IndexFunc(bundle, func(ca *x509.Certificate) bool {
		quoted := strings.Contains(message, ca.NotAfter.UTC().Format(time.RFC3339))
		return !isValid(ca) && (quoted || !slices.ContainsFunc(bundle, isValid))
	})
	// A handshake can also fail before any certificate is verified.
	isUntrusted := trait == BadTLS && !strings.Contains(message, "remote error")
	switch {
	case meant >= 0 && (trait == Expired || trait == "" || trait == OtherFailure && message == ""):
		expiry := bundle[meant].NotAfter.UTC().Format(time.RFC3339)
		return bundleFault{ExpiredCA, "The CA in caBundle expired at " + expiry + "."}
	case trait == Expired && len(bundle) > 0:
		return bundleFault{
			"expired-serving", "caBundle is still valid, so it is the backend's serving certificate that has expired.",
		}
	case isUntrusted && isEmptyCA(caBundle):
		return bundleFault{EmptyCA, "caBundle is empty, so the apiserver has no CA to verify the backend with."}
	case isUntrusted && len(bundle) > 0 && strings.Contains(message, "unknown authority"):
		return bundleFault{"wrong-ca", "caBundle has a CA, but not the one that signed the backend's certificate."}
	}
	return bundleFault{}
}

// isEmptyCA also covers the placeholder of a byte or two that manifests carry.
func isEmptyCA(caBundle object.Value) bool { return len(caBundle.JSON()) <= len(`"Cg=="`) }
