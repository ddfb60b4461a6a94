package diagnosis

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"slices"

	"github.com/tidwall/gjson"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
)

// Hook is a webhook as the cluster has it.
type Hook struct {
	// Holder is its configuration, or the CRD of a conversion webhook, and Meta that object's metadata.
	Holder finding.Object
	Meta   *metav1.ObjectMeta
	// Spec is as it is stored, and Webhook has only what may be shown. A mutating one has every field of a validating one.
	Spec *admissionv1.MutatingWebhook
	*admission.Webhook
}

// ReadHooks returns the webhooks of a configuration of either kind.
func ReadHooks(text []byte) ([]*Hook, error) {
	var configuration admissionv1.MutatingWebhookConfiguration
	if err := json.Unmarshal(text, &configuration); err != nil {
		return nil, err
	}
	holder := finding.Object{Kind: configuration.Kind, Name: configuration.Name}
	decoded, _ := object.NewDecoder().Decode(object.SchemaOf(holder), gjson.ParseBytes(text))
	parts := decoded.State.AllWebhooks()
	if len(parts) != len(configuration.Webhooks) {
		return nil, errors.New("its webhooks cannot be read")
	}
	var hooks []*Hook
	for i, part := range parts {
		hooks = append(hooks, &Hook{holder, &configuration.ObjectMeta, &configuration.Webhooks[i], admission.Parse(part)})
	}
	return hooks, nil
}

// ReadConversion returns a CRD's conversion webhook, or nil. Like the findings of a log, it is named after the CRD.
func ReadConversion(crd []byte) *Hook {
	metadata, client := gjson.GetBytes(crd, "metadata"), gjson.GetBytes(crd, "spec.conversion.webhook.clientConfig")
	name := metadata.Get("name").Str
	hooks, err := ReadHooks([]byte(`{"kind":"` + object.Validating.Kind + `","metadata":` + metadata.Raw +
		`,"webhooks":[{"name":` + object.Quote(name+"/conversion") + `,"clientConfig":` + client.Raw + `}]}`))
	if err != nil {
		return nil
	}
	hooks[0].Holder = object.CRD.Ref("", name)
	return hooks[0]
}

// Address is the Service or the host that the webhook calls.
func (h *Hook) Address() fact.Address { return fact.AddressOf(h.Part) }

// Service is that which the webhook names, or nil. The apiserver does not look up a Service that a URL names.
func (h *Hook) Service() *admissionv1.ServiceReference { return h.Spec.ClientConfig.Service }

func (h *Hook) converts() bool { return !h.Holder.HasWebhooks() }

func (h *Hook) isOff() bool { return !h.converts() && h.IsOff() }

// port is that of the Service, and zero for a URL.
func (h *Hook) port() int32 {
	if h.Service() == nil {
		return 0
	}
	return *cmp.Or(h.Service().Port, new(int32(443)))
}

// path may be secret where it is part of a URL.
func (h *Hook) path() string {
	if h.Service() != nil {
		return cmp.Or(*cmp.Or(h.Service().Path, new("")), "/")
	}
	link, err := url.Parse(*cmp.Or(h.Spec.ClientConfig.URL, new("")))
	if err != nil {
		return ""
	}
	return cmp.Or(link.Path, "/")
}

// addressField is the one that says where calls go.
func (h *Hook) addressField() string {
	if h.Service() != nil {
		return object.Service
	}
	return object.URL
}

// Suspects returns the webhooks that a complaint may be about. Istio's revisions, for one, share their names.
func (c *Complaint) Suspects(all []*Hook) []*Hook {
	suspects := slices.DeleteFunc(slices.Clone(all), func(h *Hook) bool {
		return h.Name != c.Webhook && c.failedCondition(h) == ""
	})
	narrow := func(fits func(*Hook) bool) {
		if slices.ContainsFunc(suspects, fits) {
			suspects = slices.DeleteFunc(suspects, func(h *Hook) bool { return !fits(h) })
		}
	}
	if c.Call != nil {
		narrow(func(h *Hook) bool { return h.Address() == c.Call.Address })
		narrow(func(h *Hook) bool { return h.path() == c.path })
		narrow(func(h *Hook) bool { return h.FailsOpen() == c.FailedOpen })
	}
	narrow(func(h *Hook) bool { return !h.isOff() })
	return suspects
}
