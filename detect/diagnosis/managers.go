package diagnosis

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tussle/tussle/detect/episode"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/gitops"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// writer is an entry of managedFields. Its time is that of the manager's latest write to any of its fields.
type writer struct {
	manager string
	at      time.Time
}

func (w writer) String() string {
	if w.at.IsZero() {
		return w.manager
	}
	return w.manager + ", no later than " + w.at.UTC().Format(time.RFC3339)
}

// lastWriter returns the manager of a field, by its path in managedFields. Of several, which all set the same value,
// it is the latest.
func lastWriter(meta *metav1.ObjectMeta, path ...string) (last writer) {
	for _, entry := range meta.ManagedFields {
		if entry.FieldsV1 == nil {
			continue
		}
		fields := gjson.ParseBytes(entry.FieldsV1.GetRawBytes())
		for _, step := range path {
			fields = fields.Map()[step]
		}
		at := cmp.Or(entry.Time, &metav1.Time{}).Time
		if fields.Exists() && !at.Before(last.at) && !fact.IsMadeUpManager(entry.Manager) {
			last = writer{words.Shorten(entry.Manager, words.MaxName), at}
		}
	}
	return last
}

func (h *Hook) managedPath(field string, within []string) []string {
	path := []string{"f:webhooks", `k:{"name":` + object.Quote(h.Name) + "}"}
	if h.converts() {
		path = []string{"f:spec", "f:conversion", "f:webhook"}
	}
	for _, step := range append(strings.Split(field, "."), within...) {
		path = append(path, "f:"+step)
	}
	return path
}

// lastWrite is the time of the latest one to the configuration.
func (h *Hook) lastWrite() (at time.Time) {
	for _, entry := range h.Meta.ManagedFields {
		at = fact.Later(at, cmp.Or(entry.Time, &metav1.Time{}).Time)
	}
	return at
}

// ownersOf returns what an object's marks name, with those first that its managers write for.
func ownersOf(meta *metav1.ObjectMeta) []finding.Owner {
	var writers []string
	for _, entry := range meta.ManagedFields {
		writers = append(writers, gitops.KindOfWriter(entry.Manager, ""))
	}
	return gitops.Marks{
		Namespace: meta.Namespace, Name: meta.Name, IsChild: len(meta.OwnerReferences) > 0,
		Label:      func(key string) string { return meta.Labels[key] },
		Annotation: func(key string) string { return meta.Annotations[key] },
	}.Owners(writers...)
}

// OriginOf says what deploys the webhook's configuration.
func (c *Case) OriginOf(finding.Object, *episode.Episode) (origin gitops.Origin) {
	if c.Hook == nil {
		return origin
	}
	if owners := ownersOf(c.Hook.Meta); len(owners) > 0 {
		origin.Deployers = []gitops.Deployer{{Owner: owners[0]}}
	}
	return origin
}

// Whose returns a sentence on where an object comes from, or nothing if it bears no mark of that.
func Whose(meta *metav1.ObjectMeta) string {
	var marks []string
	mark := func(text string) { marks = append(marks, words.Shorten(text, words.MaxName)) }
	product := cmp.Or(meta.Labels["app.kubernetes.io/part-of"], meta.Labels["app.kubernetes.io/name"], meta.Labels["app"])
	if product != "" {
		mark("the product " + product)
	}
	for _, owner := range ownersOf(meta) {
		mark("the " + owner.Title())
	}
	for _, owner := range meta.OwnerReferences {
		mark("its owner " + owner.Kind + " " + owner.Name)
	}
	if len(marks) == 0 {
		return ""
	}
	return "It belongs to " + words.List(marks, 4) + "."
}

// Denial says that a webhook which has denied a request works, and whose it is. The hook may be nil.
func Denial(c *Complaint, h *Hook) string {
	sentences := []string{c.Webhook + " works: it was called, and it denied the request for a reason of its own."}
	remedy := "Change the object, or ask the webhook's owner for an exception."
	if c.isFaulty {
		sentences = []string{c.Webhook + " was not called: its sideEffects is Some or Unknown, so the apiserver " +
			"refuses every dry run that it intercepts. Real requests are not affected."}
		remedy = "If it changes nothing else during a dry run, set sideEffects to None or NoneOnDryRun."
	}
	if h != nil {
		sentences = append(sentences,
			fmt.Sprintf("It is in the %s %s, and calls %s.", h.Holder.Kind, h.Holder.Name, describeAddress(h.Address())))
		sentences = append(sentences, origin(h.Meta, h.managedPath(object.Rules, nil)...)...)
	}
	sentences = append(sentences, remedy)
	if c.Quotes != "" {
		sentences = append(sentences, fmt.Sprintf(
			`The denial goes on to quote a failed call. If that is an error of its own, run "tussle why %s".`, c.Quotes))
	}
	return strings.Join(sentences, " ")
}

// PolicyDenial is Denial for a ValidatingAdmissionPolicy. The metadata may be nil.
func PolicyDenial(c *Complaint, meta *metav1.ObjectMeta) string {
	sentences := []string{"No webhook failed: the ValidatingAdmissionPolicy " + c.Policy +
		" denied the request, within the apiserver."}
	if meta != nil {
		sentences = append(sentences, origin(meta, "f:spec", "f:validations")...)
	}
	remedy := "Change the object, or ask the policy's owner for an exception."
	if c.isFaulty {
		remedy = "The policy could not be evaluated, so it has not judged the object. Have its owner correct the " +
			"expression, or restore the parameters that the binding's paramRef names, as the error says."
	}
	return strings.Join(append(sentences, remedy), " ")
}

func origin(meta *metav1.ObjectMeta, rulesPath ...string) (sentences []string) {
	if owner := Whose(meta); owner != "" {
		sentences = append(sentences, owner)
	}
	if by := lastWriter(meta, rulesPath...); by.manager != "" {
		sentences = append(sentences, "Its rules were last written by "+by.String()+".")
	}
	return sentences
}
