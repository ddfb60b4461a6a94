package outage

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/detect/object"
)

func bundleUntil(t *testing.T, expiry time.Time) string {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{NotAfter: expiry}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
}

// The errors are as kube-apiserver 1.34 words them in Events.
func TestEachCauseHasItsOwnAdvice(t *testing.T) {
	const (
		post   = `Post "https://hook.system.svc:443/check?timeout=1s": `
		verify = post + "tls: failed to verify certificate: x509: "
	)
	now := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	valid, expired := bundleUntil(t, now.Add(time.Hour)), bundleUntil(t, now.Add(-time.Hour))
	advised := map[string]string{}
	for _, c := range []struct{ want, bundle, text string }{
		{"no-service", valid, post + `service "hook" not found`},
		{"no-endpoints", valid, post + `no endpoints available for service "hook"`},
		{"no-port", valid, post + `no service port 443 found for service "hook"`},
		{"refused", valid, post + "dial tcp 10.0.0.1:443: connect: connection refused"},
		{"timeout", valid, post + "context deadline exceeded"},
		{"wrong-path", valid, "the server could not find the requested resource"},
		{"bad-patch", valid, "received undecodable patch in webhook response: unexpected end of JSON input"},
		{"plain-http", valid, post + "http: server gave HTTP response to HTTPS client"},
		{"tls wrong-ca", valid, verify + "certificate signed by unknown authority"},
		{"tls empty-ca", "", verify + "certificate signed by unknown authority"},
		{"expired expired-serving", valid, verify + "certificate has expired or is not yet valid"},
		{"expired expired-ca", expired, verify + "certificate has expired or is not yet valid"},
		{"expired not-yet-valid", valid, verify + "certificate has expired or is not yet valid: " +
			"current time 2026-03-02T09:00:00Z is before 2026-03-02T10:00:00Z"},
		{"tls-alert", "", post + "remote error: tls: internal error"},
		{"tls-alert client-certificate", "", post + "remote error: tls: certificate required"},
		{"wrong-name no-san", valid, verify + "certificate relies on legacy Common Name field, use SANs instead"},
		{"unreachable", valid, post + "dial tcp 10.0.0.1:443: connect: operation not permitted"},
		{"wrong-name", valid, verify + "certificate is valid for other.system.svc, not hook.system.svc"},
	} {
		manifest := fmt.Sprintf(
			`{"metadata":{"name":"c"},"webhooks":[{"name":"w","clientConfig":{"caBundle":%q}}]}`, c.bundle)
		decoded, _ := object.NewDecoder().Decode(object.Validating, gjson.Parse(manifest))
		call := fact.ReadFailedCall(
			`Error creating: Internal error occurred: failed calling webhook "w": failed to call webhook: ` + c.text)
		situation := fix.Situation{Traits: Diagnose(call, decoded.State.Webhook("w"), now).Traits}
		if got := strings.Join(situation.Traits, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.text, got, c.want)
		}
		advice := situation.Advise(finding.Lockout)
		if other, isSame := advised[advice]; isSame {
			t.Errorf("%s has the advice of %s", c.want, other)
		}
		advised[advice] = c.want
	}
}
