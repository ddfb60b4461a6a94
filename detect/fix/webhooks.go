package fix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

// IsStatic reports whether a configuration comes from a file on the control plane, which no patch can change.
func IsStatic(name string) bool { return strings.HasSuffix(name, ".static.k8s.io") }

// Backend is the webhooks that one Service or host serves, as far as they are known.
type Backend struct {
	Address  fact.Address `json:"address,omitzero"`
	Webhooks []Webhook    `json:"webhooks,omitempty"`
	// Complete says that no other configuration can have a webhook on it.
	Complete bool `json:"complete,omitempty"`
	// Shared says that one of the configurations has webhooks on other backends too.
	Shared bool `json:"shared,omitempty"`
	// Healer is the GitOps tool that would put failurePolicy back, if there is one.
	Healer finding.Tool `json:"-"`
}

// Webhook is one of a Backend's.
type Webhook struct {
	Name string `json:"name"`
	// Object is empty where the configuration is unknown.
	Object    finding.Object `json:"object,omitzero"`
	FailsOpen bool           `json:"failsOpen,omitempty"`
}

// Fault is what a command has to end. It is stored, so new ones go last.
type Fault int

// Calls that are Refused fail at once. Where they Hang, Ignore would still wait for them.
// A LeftOver configuration has lost its Service. Ignore does not cover a BadPatch, since the call itself succeeds.
const (
	Refused Fault = iota
	Hang
	LeftOver
	BadPatch
)

// OffCondition names a false condition, which keeps the apiserver from calling a webhook at all.
// Conditions merge by name, so adding and removing this one leaves the rest as it was.
const OffCondition = "tussle-off"

// Setting is a strategic merge patch for a webhook, as the members of a JSON object, and what takes it back.
type Setting struct{ Patch, Undo string }

var (
	failOpen = Setting{`"failurePolicy":"Ignore"`, `"failurePolicy":"Fail"`}
	turnOff  = Setting{
		`"matchConditions":[{"name":"` + OffCondition + `","expression":"false"}]`,
		`"matchConditions":[{"name":"` + OffCondition + `","$patch":"delete"}]`,
	}
)

// SetWebhooks gives the webhooks of a backend one setting.
type SetWebhooks struct {
	Backend
	Setting
	// Search says that the webhooks are to be looked up in the cluster, and Hangs that namesakes elsewhere count too.
	Search, Hangs bool
}

// longCommand is the length past which a loop is easier to read.
const longCommand = 500

func (c SetWebhooks) scripts(Kubectl) (run, undo, backup string) {
	script := c.each
	if c.Search {
		script = c.found
	} else if c.loopIsShorter() {
		script = c.inLoop
	}
	run, undo = script(c.Patch), script(c.Undo)
	if c.Healer == finding.Flux {
		// Flux removes what kubectl has added under any other name.
		run = strings.ReplaceAll(run, call+" patch ", call+" patch --field-manager=flux-client-side-apply ")
	}
	if c.isKruises() {
		// OpenKruise would restore its template at once. Given an empty one, it copies the patched webhooks instead.
		const patch = `-p '{"webhooks":`
		const emptying = `-p '{"metadata":{"annotations":{"` + admission.KruiseTemplate + `":""}},"webhooks":`
		return strings.ReplaceAll(run, patch, emptying), strings.ReplaceAll(undo, patch, emptying), ""
	}
	return run, undo, ""
}

func (b Backend) isKruises() bool {
	return b.Address.Service == "kruise-webhook-service" || slices.ContainsFunc(b.Webhooks, func(w Webhook) bool {
		return admission.RestorerOf(w.Object.Name) == admission.Kruise
	})
}

func (c SetWebhooks) loopIsShorter() bool {
	return c.Setting == turnOff && len(c.each(c.Patch)) > max(longCommand, len(c.inLoop(c.Patch)))
}

// Relieve returns what gets requests past every webhook of a backend. The apiserver
// never sends a change of a webhook configuration to a webhook, so it works during a lockout.
func Relieve(b Backend, fault Fault) Fix {
	unchecked := " Until you undo it, requests pass unchecked and unmutated. "
	if b.isKruises() {
		unchecked += `The command also empties the annotation "template", from which OpenKruise would revert the patch.`
	} else {
		unchecked += "An operator or GitOps tool that manages the webhook may revert the patch."
	}
	unfit := func(w Webhook) bool { return !IsName(w.Name) || IsStatic(w.Name) || IsStatic(w.Object.Name) }
	off := SetWebhooks{Backend: b, Setting: turnOff, Hangs: fault == Hang}
	off.Search = !b.Complete || slices.ContainsFunc(b.Webhooks, func(w Webhook) bool { return !IsName(w.Object.Name) })
	open := SetWebhooks{Backend: b, Setting: failOpen}
	open.Webhooks = slices.DeleteFunc(slices.Clone(b.Webhooks), func(w Webhook) bool { return w.FailsOpen })
	switch refs := configurations(b.Webhooks); {
	case len(b.Webhooks) == 0 || slices.ContainsFunc(b.Webhooks, unfit):
		return Fix{}
	case off.Search:
		return Fix{off, "This turns off every webhook that calls this backend." + unchecked}
	case fault == LeftOver && !b.Shared:
		return Fix{Delete{Objects: refs}, "This deletes " + words.Count(len(refs), "configuration") +
			", and saves a copy in " + backupFile + ". If you still need the product, reinstall it: " +
			"its webhooks check nothing until then."}
	// A healer puts back what the manifest declares, and leaves alone a condition that it does not know.
	case fault == Refused && len(open.Webhooks) > 0 && b.Healer == "" &&
		len(open.each(failOpen.Patch)) <= max(longCommand, len(off.inLoop(turnOff.Patch))):
		return Fix{open, "This makes " + words.Count(len(open.Webhooks), "webhook") + " fail open." + unchecked}
	}
	return Fix{off, "This turns " + words.Count(len(b.Webhooks), "webhook") + " off." + unchecked}
}

func configurations(webhooks []Webhook) []finding.Object {
	var refs []finding.Object
	for _, w := range webhooks {
		refs = words.AppendNew(refs, w.Object)
	}
	return refs
}

func (b Backend) each(change string) string {
	var commands []string
	for _, ref := range configurations(b.Webhooks) {
		var items []string
		for _, w := range b.Webhooks {
			if w.Object == ref {
				items = append(items, `{"name":"`+w.Name+`",`+change+"}")
			}
		}
		commands = append(commands, fmt.Sprintf(`%s patch %s %s -p '{"webhooks":[%s]}'`,
			call, strings.ToLower(ref.Kind), ref.Name, strings.Join(items, ",")))
	}
	// One configuration that has gone meanwhile must not keep the others from being patched.
	return strings.Join(commands, "; ")
}

// patchNamed patches the webhook $w of the configuration $c.
func patchNamed(change string) string {
	return fmt.Sprintf(`%s patch "$c" -p '{"webhooks":[{"name":"'"$w"'",%s}]}'`, call, change)
}

// inLoop is for many webhooks. Where a configuration has no others, it need not name them.
func (b Backend) inLoop(change string) string {
	refs := configurations(b.Webhooks)
	if !b.Shared {
		head := "for c in " + asArguments(refs) + "; do"
		if kind := strings.ToLower(refs[0].Kind) + "/"; len(refs) > 1 && strings.Count(head, kind) == len(refs) {
			head = strings.ReplaceAll(head, kind, "") + " c=" + kind + "$c;"
		}
		return fmt.Sprintf(`%s for w in $(%s get "$c" -o jsonpath='{.webhooks[*].name}'); do %s; done; done`,
			head, call, patchNamed(change))
	}
	var loops []string
	for _, ref := range refs {
		var names []string
		for _, w := range b.Webhooks {
			if w.Object == ref {
				names = append(names, w.Name)
			}
		}
		loops = append(loops, fmt.Sprintf("c=%s; for w in %s; do %s; done",
			asArguments([]finding.Object{ref}), strings.Join(names, " "), patchNamed(change)))
	}
	return strings.Join(loops, "; ")
}

// found asks the cluster for the backend's webhooks, since the log may not have shown them all.
func (c SetWebhooks) found(change string) string {
	const (
		everyWebhook = `{{range $c := .items}}{{range .webhooks}}`
		service      = `(print .clientConfig.service.name "." .clientConfig.service.namespace)`
	)
	var names []string
	for _, w := range c.Webhooks {
		names = words.AppendNew(names, `"`+w.Name+`"`)
	}
	named := "(eq .name " + strings.Join(names, " ") + ")"
	// Without a Service, a first pass takes that of a webhook that is known by name.
	find := `{{$s := ""}}` + everyWebhook + "{{if and " + named + " .clientConfig.service}}{{$s = " + service + "}}" +
		"{{end}}{{end}}{{end}}" + everyWebhook + "{{if or " + named + " (eq $s " + service + ")}}"
	if a := c.Address; IsName(a.Service) && IsName(a.Namespace) {
		// Istio's revisions give one name to webhooks on several Services. Only a hang involves other backends.
		if !c.Hangs {
			named = "(and " + named + " (not .clientConfig.service))"
		}
		find = everyWebhook + `{{if or ` + named + ` (eq "` + a.Service + "." + a.Namespace + `" ` + service + ")}}"
	} else if plainWord.MatchString(a.Host) {
		// Templates have no test for a prefix, but printf can cut.
		prefix := "https://" + a.Host + "/"
		find = everyWebhook + fmt.Sprintf(`{{if or %s (eq "%s" (printf "%%.%ds" (print .clientConfig.url "/")))}}`,
			named, prefix, len(prefix))
	}
	return fmt.Sprintf(`%[1]s get mutatingwebhookconfigurations,validatingwebhookconfigurations -o go-template=`+
		`'%[2]s{{$c.kind}}/{{$c.metadata.name}} {{println .name}}{{end}}{{end}}{{end}}' | `+
		`while read -r c w; do %[3]s; done`, call, find, patchNamed(change))
}

var skipReplicaSets = Setting{
	`"matchConditions":[{"name":"tussle-no-replicasets","expression":"request.resource.resource != \"replicasets\""}]`,
	`"matchConditions":[{"name":"tussle-no-replicasets","$patch":"delete"}]`,
}

// SkipReplicaSets returns what keeps some mutating webhooks from being called for ReplicaSets.
func SkipReplicaSets(mutators []fact.Mutation) Fix {
	change := SetWebhooks{Setting: skipReplicaSets}
	for _, m := range mutators {
		if !IsName(m.Webhook) || !IsName(m.Configuration) || IsStatic(m.Configuration) {
			return Fix{}
		}
		change.Webhooks = append(change.Webhooks, Webhook{Name: m.Webhook, Object: object.Mutating.Ref("", m.Configuration)})
	}
	if change.Webhooks == nil {
		return Fix{}
	}
	return Fix{change, "This stops the webhook from changing ReplicaSets. New Pods then lack that change, unless the " +
		"webhook also mutates Pods or Deployments. " +
		"An operator or GitOps tool that manages the webhook may revert the patch."}
}
