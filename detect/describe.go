package detect

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// describeValue writes a field's value as an engineer would say it.
func describeValue(fieldName, canonicalJSON string) string {
	parsed := gjson.Parse(canonicalJSON)
	var text string
	switch fieldName {
	case caBundleField:
		text = describeBundle(parsed.String())
	case namespaceSelectorField, objectSelectorField:
		text = describeSelector(parsed)
	case rulesField:
		text = joinTerms(parsed, describeRule)
	case serviceField:
		text = fmt.Sprintf("%s/%s:%s%s", parsed.Get("namespace"), parsed.Get("name"), parsed.Get("port"), parsed.Get("path"))
	default:
		text = joinTerms(parsed, gjson.Result.String)
	}
	text = cmp.Or(text, canonicalJSON)
	if len(text) > maxValueBytes {
		// Two long values must still be seen to differ.
		return fmt.Sprintf("%s (%d bytes, %s)", clip(text, maxValueBytes), len(text), fingerprint([]byte(canonicalJSON)))
	}
	return text
}

// joinTerms describes each item of a list, or else the one value.
func joinTerms(list gjson.Result, describe func(gjson.Result) string) string {
	var terms []string
	for _, item := range list.Array() {
		terms = append(terms, describe(item))
	}
	return strings.Join(terms, TermSeparator)
}

func joinItems(list gjson.Result) string {
	var items []string
	for _, item := range list.Array() {
		items = append(items, cmp.Or(item.String(), `""`))
	}
	return strings.Join(items, ",")
}

func describeSelector(selector gjson.Result) string {
	var terms []string
	selector.Get("matchLabels").ForEach(func(key, label gjson.Result) bool {
		terms = append(terms, key.Str+"="+label.String())
		return true
	})
	for _, expression := range selector.Get("matchExpressions").Array() {
		term := expression.Get("key").Str + " " + expression.Get("operator").Str
		if values := expression.Get("values"); values.Exists() {
			term += " [" + joinItems(values) + "]"
		}
		terms = append(terms, term)
	}
	return strings.Join(terms, TermSeparator)
}

func describeRule(rule gjson.Result) string {
	text := fmt.Sprintf("%s %s in %s/%s", joinItems(rule.Get("operations")), joinItems(rule.Get("resources")),
		joinItems(rule.Get("apiGroups")), joinItems(rule.Get("apiVersions")))
	if scope := rule.Get("scope").Str; scope != "" && scope != "*" {
		text += " (" + scope + ")"
	}
	return text
}

// describeBundle gives each certificate's fingerprint, subject and expiry, and never the bundle itself.
func describeBundle(encoded string) string {
	bundle, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		bundle = []byte(encoded)
	}
	var terms []string
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			terms = append(terms, fmt.Sprintf("%s, %s, expires %s", fingerprint(block.Bytes),
				cmp.Or(certificate.Subject.String(), "no subject"), certificate.NotAfter.UTC().Format(time.DateOnly)))
		}
	}
	if len(terms) == 0 {
		return fmt.Sprintf("%s, not a certificate (%s)", fingerprint(bundle), count(len(bundle), "byte"))
	}
	return strings.Join(terms, TermSeparator)
}

func fingerprint(content []byte) string {
	sum := sha256.Sum256(content)
	return fmt.Sprintf("sha256:%x", sum[:8])
}
