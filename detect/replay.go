package detect

import (
	"iter"
	"slices"
	"strings"
	"time"
)

// Write is one attempt to change a configuration, in its place in that configuration's history.
type Write struct {
	Time    time.Time
	Object  Object
	Writer  Writer
	Verb    string
	Code    int
	AuditID string
	Outcome Outcome
	// Gap says that versions prove a write to be missing from the log just before this one.
	Gap bool

	entry *entry
}

// Changes returns what this write changed. A create or a delete changes the field "existence".
func (w Write) Changes() []FieldChange { return fieldChanges(w.entry.own) }

// Revealed returns changes that this write's body brought to light, but whose writer the log does not show.
func (w Write) Revealed() []FieldChange { return fieldChanges(w.entry.found) }

// Refusal says why a write got a 409. It is empty for any other.
func (w Write) Refusal() string {
	if r := w.entry.write.refusal; r != nil {
		return conflictWords[r.Sort]
	}
	return ""
}

// Manifest returns the configuration after this write as JSON fit for kubectl apply, or nil if no body shows it.
func (w Write) Manifest() []byte {
	result := w.entry.write.result
	if result == nil {
		return nil
	}
	metadata := []string{`"name":` + quoteJSON(w.Object.Name)}
	for _, section := range result.metadata {
		// An owner's UID may have changed since, and the garbage collector would then delete the object.
		if members := section.members(); len(members) > 0 && section.name != "ownerReferences" && section.name != "finalizers" {
			metadata = append(metadata, quoteJSON(section.name)+":"+jsonObject(members))
		}
	}
	var webhooks []string
	for _, webhook := range result.webhooks {
		webhooks = append(webhooks, jsonObject(append(webhook.members(), `"name":`+quoteJSON(webhook.name))))
	}
	return []byte(jsonObject([]string{
		`"apiVersion":"` + admissionGroup + `/v1"`, `"kind":` + quoteJSON(w.Object.Kind),
		`"metadata":` + jsonObject(metadata), `"webhooks":[` + strings.Join(webhooks, ",") + "]",
	}))
}

// members returns a part's fields as the members of a JSON object.
func (p *part) members() []string {
	var members, client []string
	for _, f := range p.fields {
		if name, inClient := strings.CutPrefix(f.name, "clientConfig."); inClient {
			client = append(client, quoteJSON(name)+":"+f.value.json())
		} else {
			members = append(members, quoteJSON(f.name)+":"+f.value.json())
		}
	}
	if len(client) > 0 {
		members = append(members, `"clientConfig":`+jsonObject(client))
	}
	return members
}

func jsonObject(members []string) string { return "{" + strings.Join(members, ",") + "}" }

// Writes yields the writes among one cluster's facts, each once, in the order in which a Detector sees them.
// Writer.Address is set wherever Pod is not.
func Writes(facts []*Fact) iter.Seq[Write] {
	lineages := map[Object]*lineage{}
	var entries []*entry
	// A later write can prove an earlier one to be a no-op, so all are classified first.
	for _, fact := range arrange(facts) {
		if w := fact.write; w != nil && w.object.Name != "" {
			if lineages[w.object] == nil {
				lineages[w.object] = &lineage{}
			}
			e := &entry{Fact: fact}
			lineages[w.object].apply(e)
			entries = append(entries, e)
		}
	}
	hints := managerHints(entries)
	return func(yield func(Write) bool) {
		for _, e := range entries {
			w := Write{
				Time: e.at, Object: e.write.object, Writer: e.who.writer(), Verb: e.write.verb, Code: e.write.code,
				AuditID: e.auditID, Outcome: e.outcome, Gap: e.gap, entry: e,
			}
			if w.Writer.Pod == "" {
				w.Writer.Address = e.who.Address
			}
			if hint := hints[hintKey{w.Object, e.who.User, e.who.Manager}]; hint != "" {
				w.Writer.Manager = hint
			}
			if !yield(w) {
				return
			}
		}
	}
}

type hintKey struct {
	object        Object
	user, manager string
}

// managerHints names, as findings do, each writer whose changes all point to one manager in managedFields.
func managerHints(entries []*entry) map[hintKey]string {
	hints := map[hintKey]string{}
	for _, e := range entries {
		hint := e.managerHint()
		if hint == "" {
			continue
		}
		key := hintKey{e.write.object, e.who.User, e.who.Manager}
		if earlier, known := hints[key]; known && earlier != hint {
			hint = ""
		}
		hints[key] = hint
	}
	return hints
}

// Call is a request for which a webhook could not be called.
type Call struct {
	Time    time.Time
	Webhook string
	// Kind is Lockout where the request was rejected, and Bypass where it went on unchecked.
	Kind                            Kind
	User, Verb, Resource, Namespace string
	AuditID                         string
}

// Calls yields the failed calls among one cluster's facts, each once, in order of time.
func Calls(facts []*Fact) iter.Seq[Call] {
	calls := arrange(slices.DeleteFunc(slices.Clone(facts), func(f *Fact) bool { return f.call == nil }))
	return func(yield func(Call) bool) {
		for _, f := range calls {
			c := Call{
				Time: f.at, Webhook: f.call.webhook, Kind: Lockout, AuditID: f.auditID,
				User: f.who.User, Verb: f.call.verb, Resource: f.call.resource, Namespace: f.call.namespace,
			}
			if f.call.open {
				c.Kind = Bypass
			}
			if !yield(c) {
				return
			}
		}
	}
}
