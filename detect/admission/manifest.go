package admission

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/tidwall/gjson"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tussle/tussle/detect/object"
)

// WithDefaults returns a webhook configuration's manifest as the apiserver would store it, or why it would refuse it.
func WithDefaults(text []byte) ([]byte, error) {
	// A mutating webhook has every field of a validating one.
	var manifest struct {
		admissionv1.MutatingWebhookConfiguration
		// Some generators add an empty status.
		Status struct{} `json:"status,omitzero"`
	}
	// A misspelled or misindented key would silently get its default, and change the verdict.
	decoder := json.NewDecoder(strings.NewReader(withoutPlaceholderBundles(text)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&manifest); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	if manifest.Name == "" {
		return nil, errors.New("metadata.name is not set")
	}
	for i := range manifest.Webhooks {
		setDefaults(&manifest.Webhooks[i], manifest.TypeMeta)
	}
	if err := validate(&manifest.MutatingWebhookConfiguration); err != nil {
		return nil, err
	}
	return json.Marshal(manifest)
}

// withoutPlaceholderBundles blanks each caBundle that is not base64. People redact it before they paste.
func withoutPlaceholderBundles(manifest []byte) string {
	text := string(manifest)
	for _, bundle := range gjson.Get(text, "webhooks.#."+object.CABundle).Array() {
		if json.Unmarshal([]byte(bundle.Raw), new([]byte)) != nil {
			text = strings.Replace(text, bundle.Raw, "null", 1)
		}
	}
	return text
}

func setDefaults(w *admissionv1.MutatingWebhook, of metav1.TypeMeta) {
	policy, match, timeout := admissionv1.Fail, admissionv1.Equivalent, int32(10)
	if strings.HasSuffix(of.APIVersion, "/v1beta1") {
		policy, match, timeout = admissionv1.Ignore, admissionv1.Exact, 30
	}
	w.FailurePolicy = cmp.Or(w.FailurePolicy, &policy)
	w.MatchPolicy = cmp.Or(w.MatchPolicy, &match)
	w.TimeoutSeconds = cmp.Or(w.TimeoutSeconds, &timeout)
	if of.Kind == object.Mutating.Kind {
		w.ReinvocationPolicy = cmp.Or(w.ReinvocationPolicy, new(admissionv1.NeverReinvocationPolicy))
	}
	if service := w.ClientConfig.Service; service != nil {
		service.Port = cmp.Or(service.Port, new(int32(443)))
	}
	for i := range w.Rules {
		w.Rules[i].Scope = cmp.Or(w.Rules[i].Scope, new(admissionv1.AllScopes))
	}
}

const (
	maxTimeout         = 30
	maxMatchConditions = 64
)

// validate refuses the values that the apiserver would, in a configuration that has its defaults. A required
// field may be missing if no verdict depends on it, since people leave such fields out of what they paste.
func validate(c *admissionv1.MutatingWebhookConfiguration) error {
	// What the beta API accepted may still be stored.
	strict := c.UID == "" && !strings.HasSuffix(c.APIVersion, "/v1beta1")
	named := map[string]bool{}
	for i := range c.Webhooks {
		w := &c.Webhooks[i]
		err := cmp.Or(validateName(w.Name), validateCall(w), validateAddress(&w.ClientConfig), validateMatching(w))
		switch {
		case err != nil:
		case c.Kind != object.Mutating.Kind && w.ReinvocationPolicy != nil:
			err = errors.New("reinvocationPolicy is set, which only a mutating webhook has")
		case strict && named[w.Name]:
			err = fmt.Errorf("name is %q, as is an earlier webhook's", w.Name)
		case strict:
			err = oneOf("sideEffects", w.SideEffects, "None", "NoneOnDryRun")
		}
		if err != nil {
			return fmt.Errorf("webhooks[%d].%w", i, err)
		}
		named[w.Name] = true
	}
	return nil
}

// oneOf accepts an unset value.
func oneOf[T ~string](field string, value *T, allowed ...string) error {
	if value == nil || slices.Contains(allowed, string(*value)) {
		return nil
	}
	return fmt.Errorf("%s is %q: use %s", field, *value, english.WordSeries(allowed, "or"))
}

func validateName(name string) error {
	switch {
	case name == "":
		return errors.New("name is not set")
	case len(validation.IsFullyQualifiedName(nil, name)) > 0:
		return fmt.Errorf("name is %q: use a lower-case domain of three parts or more, such as pods.example.com", name)
	}
	return nil
}

func validateCall(w *admissionv1.MutatingWebhook) error {
	versions := w.AdmissionReviewVersions
	switch {
	case *w.TimeoutSeconds < 1 || *w.TimeoutSeconds > maxTimeout:
		return fmt.Errorf("timeoutSeconds is %d: use 1 to %d", *w.TimeoutSeconds, maxTimeout)
	case len(versions) > 0 && !slices.Contains(versions, "v1") && !slices.Contains(versions, "v1beta1"):
		return fmt.Errorf("admissionReviewVersions is %q: include v1 or v1beta1", versions)
	}
	return cmp.Or(
		oneOf("failurePolicy", w.FailurePolicy, "Fail", "Ignore"),
		oneOf("reinvocationPolicy", w.ReinvocationPolicy, "Never", "IfNeeded"),
	)
}

func validateAddress(client *admissionv1.WebhookClientConfig) error {
	switch service := client.Service; {
	case service != nil && client.URL != nil:
		return errors.New("clientConfig has both a url and a service: keep one")
	case service != nil && len(validation.IsValidPortNum(int(*service.Port))) > 0:
		return fmt.Errorf("clientConfig.service.port is %d: use 1 to 65535", *service.Port)
	case service != nil && service.Path != nil && *service.Path != "" && !strings.HasPrefix(*service.Path, "/"):
		return fmt.Errorf("clientConfig.service.path is %q: begin it with a slash", *service.Path)
	case client.URL != nil:
		// The URL is not quoted, as it may hold a password.
		u, err := url.Parse(*client.URL)
		if err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
			return errors.New("clientConfig.url must be an https URL with no user, query or fragment")
		}
	}
	return nil
}

func validateMatching(w *admissionv1.MutatingWebhook) error {
	for i := range w.Rules {
		if err := validateRule(&w.Rules[i]); err != nil {
			return fmt.Errorf("rules[%d]%w", i, err)
		}
	}
	if _, err := metav1.LabelSelectorAsSelector(w.NamespaceSelector); err != nil {
		return fmt.Errorf("namespaceSelector: %w", err)
	}
	if _, err := metav1.LabelSelectorAsSelector(w.ObjectSelector); err != nil {
		return fmt.Errorf("objectSelector: %w", err)
	}
	if len(w.MatchConditions) > maxMatchConditions {
		return fmt.Errorf("matchConditions has %d items: use at most %d", len(w.MatchConditions), maxMatchConditions)
	}
	return oneOf("matchPolicy", w.MatchPolicy, "Exact", "Equivalent")
}

// validateRule returns an error whose text follows the rule's path.
func validateRule(rule *admissionv1.RuleWithOperations) error {
	if len(rule.Operations) == 0 || len(rule.APIGroups) == 0 || len(rule.APIVersions) == 0 || len(rule.Resources) == 0 {
		return errors.New(" needs operations, apiGroups, apiVersions and resources")
	}
	for _, operation := range rule.Operations {
		if !slices.Contains([]string{"*", "CREATE", "UPDATE", "DELETE", "CONNECT"}, string(operation)) {
			return fmt.Errorf(".operations has %q: use CREATE, UPDATE, DELETE, CONNECT or *", operation)
		}
	}
	return cmp.Or(
		oneOf(".scope", rule.Scope, "Cluster", "Namespaced", "*"),
		standsAlone(".operations", rule.Operations, "*"),
		standsAlone(".apiGroups", rule.APIGroups, "*"),
		standsAlone(".apiVersions", rule.APIVersions, "*"),
		standsAlone(".resources", rule.Resources, "*/*"),
		validateResources(rule.Resources),
	)
}

// validateResources refuses a resource after a wildcard that covers it. The apiserver accepts the other order.
func validateResources(resources []string) error {
	last := ""
	for i, resource := range resources {
		name, subresource, hasSubresource := strings.Cut(resource, "/")
		if !hasSubresource {
			last = resource
			continue
		}
		for _, wildcard := range []string{name + "/*", "*/" + subresource} {
			if slices.Contains(resources[:i], wildcard) {
				return fmt.Errorf(".resources has %q after %q: keep one or the other", resource, wildcard)
			}
		}
	}
	if last != "*" && slices.Contains(resources, "*") {
		return fmt.Errorf(`.resources has %q after "*": keep one or the other`, last)
	}
	return nil
}

func standsAlone[T ~string](field string, items []T, wildcard T) error {
	if len(items) > 1 && slices.Contains(items, wildcard) {
		return fmt.Errorf("%s has %q beside other items: keep one or the other", field, wildcard)
	}
	return nil
}
