package outage

import (
	"cmp"
	"crypto/x509"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
)

// The traits of failures. They select advice, and decide where a diagnosis looks.
const (
	NoEndpoints      = "no-endpoints"
	NoService        = "no-service"
	NoPort           = "no-port"
	Refused          = "refused"
	Unreachable      = "unreachable"
	Dropped          = "dropped"
	UnknownHost      = "unknown-host"
	NoTunnel         = "no-tunnel"
	TunnelCannotDial = "tunnel-cannot-dial"
	HTTPProxy        = "http-proxy"
	Canceled         = "canceled"
	TimedOut         = "timeout"
	Hangs            = "hang"
	Expired          = "expired"
	BadTLS           = "tls"
	TLSAlert         = "tls-alert"
	AddressRefused   = "address-refused"
	WrongName        = "wrong-name"
	PlainHTTP        = "plain-http"
	WrongPath        = "wrong-path"
	BadAnswer        = "bad-answer"
	BadCondition     = "bad-condition"
	BadPatch         = "bad-patch"
	NotYetValid      = "not-yet-valid"
	KubeletPort      = "kubelet-port"
	UnreadableCA     = "unreadable-ca"
	WeakSignature    = "weak-signature"
	EmptyCA          = "empty-ca"
	ExpiredCA        = "expired-ca"
	OtherFailure     = "other"
)

// callFailure is a way in which a call fails, with the parts of the apiserver's errors that show it.
type callFailure struct {
	trait, phrase string
	signs         []string
}

var callFailures = []callFailure{
	// The expression that this error quotes may hold any other sign.
	{BadCondition, "one of its matchConditions cannot be evaluated", []string{"resulted in error"}},
	{BadPatch, "its patch cannot be applied", []string{fact.BadPatchWords, "undecodable patch"}},
	{NoEndpoints, "its Service has no endpoints", []string{"no endpoints available"}},
	{NoPort, "its Service does not have the port that the webhook calls", []string{"no service port"}},
	{AddressRefused, "the control plane refuses to dial its address", []string{"Address is not allowed"}},
	{NoTunnel, "the control plane's tunnel to the cluster is down", []string{"No agent available", "No SSH tunnels"}},
	// k3s answers so whenever it cannot connect, also where the tunnel works and the Pod does not listen.
	{TunnelCannotDial, "the control plane's egress proxy cannot connect to its backend", []string{"proxy error from"}},
	// Go gives a bare HTTP status as the error only where a proxy has refused to CONNECT.
	{HTTPProxy, "the apiserver sends its calls to an HTTP proxy, which does not pass them on", []string{
		"proxyconnect", ": Forbidden", ": Service Unavailable", ": Bad Gateway", ": Gateway Time", ": Proxy Authentication",
	}},
	{Refused, "its backend cannot be reached, as connections are refused", []string{"connection refused"}},
	{UnknownHost, "the control plane cannot resolve its backend's name", []string{"no such host", "server misbehaving"}},
	{Unreachable, "its backend cannot be reached", []string{
		"no route to host", "network is unreachable", "operation not permitted",
	}},
	{Dropped, "its connections are cut before it answers", []string{
		": EOF", "unexpected EOF", "connection reset", "connection lost", "broken pipe", "closed idle connection", "GOAWAY",
	}},
	{TimedOut, "its calls time out", []string{
		"deadline exceeded", "i/o timeout", "Timeout exceeded", "handshake timeout", "request canceled",
		"connection timed out",
	}},
	{Canceled, "callers give up while they wait for it", []string{"context canceled", "operation was canceled"}},
	{TLSAlert, "its backend breaks off the TLS handshake", []string{"remote error"}},
	{Expired, "a certificate has expired or is not valid yet", []string{"certificate has expired"}},
	{WrongName, "its certificate is for another name", []string{
		"certificate is valid for", "not valid for any names", "contain any IP SANs", "legacy Common Name",
	}},
	{PlainHTTP, "its backend does not speak TLS", []string{"HTTP response to HTTPS", "look like a TLS handshake"}},
	{BadTLS, "TLS to its backend fails", []string{"x509:", "tls:", "PEM block", "root certificates"}},
	{NoService, "its Service does not exist", []string{`" not found`}},
	{WrongPath, "its backend does not serve that path", []string{"the server could not find"}},
	{BadAnswer, "its backend answers with errors", []string{
		"an error on the server", "invalid webhook response", "the server ", fact.HiddenReply,
	}},
	{Hangs, "it hangs, so the requests time out (504)", nil},
	{OtherFailure, "its calls fail", []string{""}},
}

// specialCase is a failure whose error says more than its trait does. Its phrase is empty where that one will do.
type specialCase struct {
	of, trait, phrase string
	sign              *regexp.Regexp
}

var loopbackPattern = regexp.MustCompile(`^(?:localhost|127\.0\.0\.1|\[::1\]):`)

var specialCases = []specialCase{
	{Refused, "on-control-plane", "", loopbackPattern},
	{Dropped, "on-control-plane", "", loopbackPattern},
	{TimedOut, "on-control-plane", "", loopbackPattern},
	{TLSAlert, "client-certificate", "its backend demands a client certificate that the apiserver does not have",
		regexp.MustCompile(`tls: (?:certificate required|\w+ certificate)`)},
	{Expired, NotYetValid, "a certificate is not valid yet", regexp.MustCompile(`Z is before `)},
	{WrongName, KubeletPort, "a Node's kubelet answers in place of its backend",
		regexp.MustCompile(`valid for (?:\S+, )*\S+\.(?:ec2|compute)\.internal, (?:\S+, )*not \S+\.svc\b`)},
	{WrongName, "no-san", "its certificate has no DNS names", regexp.MustCompile(`legacy Common Name`)},
	{BadTLS, UnreadableCA, "its caBundle cannot be read", regexp.MustCompile(`root certificates|PEM block`)},
	{BadTLS, WeakSignature, "its certificate is signed with an algorithm that the apiserver refuses",
		regexp.MustCompile(`insecure algorithm`)},
	{BadAnswer, "too-large", "its backend refuses the request as too large", regexp.MustCompile(`status code 413`)},
}

func specialCaseOf(trait, message string) specialCase {
	for _, special := range specialCases {
		if special.of == trait && special.sign.MatchString(message) {
			return special
		}
	}
	return specialCase{}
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

func (f callFailure) hangs() bool {
	return f.trait == TimedOut || f.trait == Hangs || f.trait == Canceled
}

// wasAbandoned reports whether the caller left before a healthy webhook need have answered, which shows no fault.
// Some logs have no durations.
func wasAbandoned(call *fact.FailedCall) bool {
	return call.Took > 0 && call.Took < time.Second && failureOf(call).trait == Canceled
}

// Diagnosis is why a call failed.
type Diagnosis struct {
	// Traits select advice. The first is the error's. Its special case may follow, and then one from the caBundle.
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
	if special := specialCaseOf(failure.trait, call.Message); special.trait != "" {
		d.Traits = append(d.Traits, special.trait)
		d.Phrase = cmp.Or(special.phrase, d.Phrase)
	}
	switch {
	case failure.hangs():
		d.Fault = fix.Hang
	case failure.trait == NoService:
		d.Fault = fix.LeftOver
	case failure.trait == BadPatch:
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
	switch special := specialCaseOf(trait, message).trait; {
	case special == NotYetValid, special == WeakSignature:
	case meant >= 0 && (trait == Expired || trait == "" || trait == OtherFailure && message == ""):
		expiry := bundle[meant].NotAfter.UTC().Format(time.RFC3339)
		return bundleFault{ExpiredCA, "The CA in caBundle expired at " + expiry + "."}
	case trait == Expired && len(bundle) > 0:
		return bundleFault{
			"expired-serving", "caBundle is still valid, so it is the backend's serving certificate that has expired.",
		}
	case trait == BadTLS && isEmptyCA(caBundle):
		return bundleFault{EmptyCA, "caBundle is empty, so the apiserver has no CA to verify the backend with."}
	case trait == BadTLS && len(bundle) > 0 && strings.Contains(message, "unknown authority"):
		return bundleFault{"wrong-ca", "caBundle has a CA, but not the one that signed the backend's certificate."}
	}
	return bundleFault{}
}

// isEmptyCA also covers the placeholder of a byte or two that manifests carry.
func isEmptyCA(caBundle object.Value) bool { return len(caBundle.JSON()) <= len(`"Cg=="`) }
