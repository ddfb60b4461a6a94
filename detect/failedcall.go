package detect

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	failedCallMarker = "failed calling webhook"
	mutationPrefix   = "mutation.webhook.admission.k8s.io/"
	failedOpenPrefix = "failed-open."
)

// failedCall is a request for which the apiserver could not get a webhook's answer.
type failedCall struct {
	webhook string
	// open says that the request went on unchecked; otherwise it was rejected.
	open bool
	// object has what the event tells of the configuration: nothing, its kind, or its name too.
	object Object
	// message is the apiserver's error, and backend the namespace that its URL names. A bypass has neither.
	message, backend string
	// verb, resource and namespace describe the request.
	verb, resource, namespace string
}

var (
	failedCallPattern = regexp.MustCompile(`(?s)` + failedCallMarker + ` "([^"]+)"[:;] (?:failed to call webhook: )?(.*)`)
	serviceURLPattern = regexp.MustCompile(`https://[^./"]+\.([^./"]+)\.svc\b`)
	postPattern       = regexp.MustCompile(`^Post "?(https://[^" ]+)"?: `)
)

func (r *request) addFailedCalls() {
	// A denial may quote any text, but then a webhook did answer.
	if message := r.message(); r.code() >= 500 && !strings.Contains(message, "denied the request") {
		if match := failedCallPattern.FindStringSubmatch(message); match != nil {
			call := r.addCall(match[1], false)
			call.message = intern(shortenURL(match[2]))
			if service := serviceURLPattern.FindStringSubmatch(match[2]); service != nil {
				call.backend = intern(service[1])
			}
		}
	}
	for key, webhook := range r.Annotations {
		// A dry run that goes unchecked lets nothing through.
		if strings.HasPrefix(key, failedOpenPrefix) && !r.isDryRun() {
			call := r.addCall(webhook, true)
			if strings.HasPrefix(key, failedOpenPrefix+"validating") {
				call.object = Object{Kind: validatingKind}
			} else {
				call.object.Kind = mutatingKind
			}
		}
	}
}

func (r *request) addCall(webhook string, open bool) *failedCall {
	ref := r.ObjectRef
	call := &failedCall{webhook: intern(webhook), open: open, verb: intern(r.Verb), resource: intern(ref.Resource)}
	if ref.Subresource != "" {
		call.resource = intern(ref.Resource + "/" + ref.Subresource)
	}
	if ref.Resource != "namespaces" {
		call.namespace = intern(ref.Namespace)
	}
	for _, key := range slices.Sorted(maps.Keys(r.Annotations)) {
		switch called := gjson.Parse(r.Annotations[key]); {
		case !strings.HasPrefix(key, mutationPrefix) || called.Get("webhook").Str != webhook:
		case called.Get("mutated").Bool():
			// That call succeeded, so the one that failed was to a validating webhook of the same name.
			call.object = Object{Kind: validatingKind}
		default:
			call.object = Object{Kind: mutatingKind, Name: intern(called.Get("configuration").Str)}
		}
	}
	topic := "rejected "
	if open {
		topic = "bypassed "
	}
	r.add(topic + webhook).call = call
	return call
}

// shortenURL keeps only the host of the URL in an error. A path may hold a secret.
func shortenURL(message string) string {
	match := postPattern.FindStringSubmatch(message)
	if match == nil {
		return message
	}
	if address, err := url.Parse(match[1]); err == nil {
		return address.Host + ": " + message[len(match[0]):]
	}
	return message[len(match[0]):]
}

// callFailure is why a webhook's calls fail.
type callFailure struct {
	// trait selects advice.
	trait, words string
	signs        []string
}

var callFailures = []callFailure{
	{"no-endpoints", "its Service has no endpoints", []string{"no endpoints available"}},
	{"unreachable", "its backend cannot be reached", []string{"connection refused", "no route to host", "no such host", "connection reset", "No agent available", ": EOF"}},
	{"timeout", "its calls time out", []string{"deadline exceeded", "i/o timeout", "Timeout exceeded", "handshake timeout", "request canceled"}},
	{"tls", "TLS to its backend fails", []string{"x509:", "tls:", "PEM block", "root certificates"}},
	{"no-service", "its Service does not exist", []string{`" not found`}},
	{"bad-answer", "its backend answers with errors", []string{"an error on the server", "invalid webhook response", "undecodable patch", "the server could not find", "the server is currently unable"}},
}

func failureOf(message string) callFailure {
	for _, failure := range callFailures {
		if slices.ContainsFunc(failure.signs, func(sign string) bool { return strings.Contains(message, sign) }) {
			return failure
		}
	}
	return callFailure{trait: "other", words: "its calls fail"}
}
