package timeline

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/spelling"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

// Filter narrows what is shown. Its zero value keeps everything.
type Filter struct {
	Cluster string
	// Object is [TYPE/][NAMESPACE/]NAME.
	Object    string
	Namespace string
	// Writer is any part of a user, manager or Pod, and Field any part of a path, in any letter case.
	Writer, Field string
	Window        report.Window
}

// Select returns the histories of the filter's cluster and object. A name that matches nothing is an error.
func (f Filter) Select(records []report.Records, findings []finding.Finding) ([]*report.History, error) {
	var clusters []string
	for _, r := range records {
		clusters = append(clusters, r.Cluster)
	}
	// The name of an AKS cluster is read in lower case.
	if lower := strings.ToLower(f.Cluster); !slices.Contains(clusters, f.Cluster) && slices.Contains(clusters, lower) {
		f.Cluster = lower
	}
	if f.Cluster != "" && !slices.Contains(clusters, f.Cluster) {
		return nil, unknownName("cluster", f.Cluster, clusters)
	}
	records = slices.DeleteFunc(records, func(r report.Records) bool { return f.Cluster != "" && r.Cluster != f.Cluster })
	seen := map[finding.Object]bool{}
	for _, r := range records {
		for _, o := range r.Unread {
			seen[o] = true
		}
	}
	index := report.NewIndex(records, findings, func(o finding.Object) bool {
		seen[o] = true
		return f.KeepsObject(o)
	})
	selected := slices.DeleteFunc(index.Histories, func(h *report.History) bool {
		seen[h.Object] = true
		return !f.KeepsObject(h.Object)
	})
	if err := f.checkObject(seen, records); err != nil {
		return nil, err
	}
	return selected, f.checkWriter(selected)
}

func (f Filter) checkWriter(histories []*report.History) error {
	if f.Writer == "" {
		return nil
	}
	var seen []string
	for _, h := range histories {
		for _, s := range h.Steps {
			if f.keepsAuthor(s) {
				return nil
			}
			if s.Author != nil && !slices.Contains(seen, s.Author.Label) {
				seen = append(seen, s.Author.Label)
			}
		}
	}
	return unknownName("writer", f.Writer, seen)
}

func unknownName(what, name string, seen []string) error {
	const mostNames = 5
	if len(seen) == 0 {
		return fmt.Errorf("the log has no %s named %q, nor any other", what, name)
	}
	nearest := spelling.Rank(name, seen)
	names := strings.Join(nearest[:min(len(nearest), mostNames)], ", ")
	return fmt.Errorf("the log has no %s named %q; the nearest: %s", what, name, present.Safe(names))
}

func contains(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

func (f Filter) keepsWriter(w finding.Writer, label string) bool {
	names := []string{label, w.User, w.Manager, w.Pod, w.Impersonator}
	return slices.ContainsFunc(names, func(name string) bool { return contains(name, f.Writer) })
}

func (f Filter) keepsAuthor(s *report.Step) bool {
	return f.Writer == "" || s.Author != nil && f.keepsWriter(replicaOf(s).Writer, s.Author.Label)
}

func (f Filter) keepsFinding(found *finding.Finding) bool {
	keepsParty := func(p finding.Party) bool { return f.keepsWriter(p.Writer, p.Label) }
	keepsField := func(field finding.Field) bool { return contains(field.Path, f.Field) }
	return (f.Writer == "" || slices.ContainsFunc(found.Writers, keepsParty)) &&
		(f.Field == "" || slices.ContainsFunc(found.Fields, keepsField))
}

// steps returns the steps that pass, each with only the fields that pass.
func (f Filter) steps(h *report.History) []*report.Step {
	isOtherField := func(c finding.FieldChange) bool { return !contains(c.Path, f.Field) }
	steps := make([]*report.Step, 0, len(h.Steps))
	for _, s := range h.Steps {
		if !f.Window.Overlaps(s.Time, s.Time) || !f.keepsAuthor(s) {
			continue
		}
		if f.Field != "" {
			changes := slices.DeleteFunc(slices.Clone(s.Changes), isOtherField)
			if len(changes) == 0 {
				continue
			}
			s = new(*s)
			s.Effect = new(*s.Effect)
			s.Changes = changes
		}
		steps = append(steps, s)
	}
	return steps
}

// KeepsObject reports whether the filter lets an object pass.
func (f Filter) KeepsObject(o finding.Object) bool {
	if f.Namespace != "" && f.Namespace != o.Namespace {
		return false
	}
	if f.Object == "" {
		return true
	}
	return slices.ContainsFunc([]string{o.Name, present.ObjectName(o)}, func(name string) bool {
		word, qualified := strings.CutSuffix(f.Object, "/"+name)
		return f.Object == name || qualified && isType(word, o)
	})
}

func (f Filter) keepsObjectOrWebhook(o finding.Object, webhook string) bool {
	return f.KeepsObject(o) || f.Object != "" && f.Object == webhook
}

// keepsOutage reports whether the filter asks for all of a namespace in which requests failed.
func (f Filter) keepsOutage(namespaces []string) bool {
	return f.Object == "" && finding.Hits(namespaces, f.Namespace)
}

// isType takes the word that reports put beside an object, or its kind or resource as kubectl spells it.
func isType(word string, o finding.Object) bool {
	word = strings.ToLower(word)
	isNoun := strings.HasPrefix(word, strings.ToLower(o.Noun())) && strings.HasPrefix(strings.ToLower(o.Kind), word)
	return isNoun || word != object.All && object.ResourceOf(o).Is(word)
}

// checkObject refuses an object that is none of those seen, and names the nearest in the same form.
func (f Filter) checkObject(objects map[finding.Object]bool, records []report.Records) error {
	seen := slices.SortedFunc(maps.Keys(objects), finding.CompareObjects)
	if f.Object == "" || slices.ContainsFunc(seen, f.KeepsObject) {
		return nil
	}
	var names []string
	for _, o := range seen {
		if strings.Contains(f.Object, "/") || f.Namespace != "" {
			names = append(names, strings.ToLower(o.Noun())+"/"+present.ObjectName(o))
		} else {
			names = append(names, o.Name)
		}
	}
	what := "write to an object"
	if f.Namespace != "" {
		what = "write in the namespace " + strconv.Quote(f.Namespace) + " to an object"
	}
	hint := "A type that is not read by default has to be named, as in --object deploy/web -n shop"
	if len(records) > 0 && records[0].IsStored {
		hint = "A history has other types than the default ones only if watch runs with --resources"
	}
	return fmt.Errorf("%w\n%s", unknownName(what, f.Object, names), hint)
}

// Narrow leaves a report only the findings about the filter's object, or about a webhook of that name.
func (f Filter) Narrow(report *report.Report, log *report.Log) error {
	if f.Object == "" && f.Namespace == "" {
		return nil
	}
	seen := map[finding.Object]bool{}
	report.Findings = slices.DeleteFunc(report.Findings, func(finding finding.Finding) bool {
		if finding.Object.Name != "" {
			seen[finding.Object] = true
		}
		return !f.keepsObjectOrWebhook(finding.Object, finding.Webhook) && !f.keepsOutage(finding.Namespaces)
	})
	report.Summary.Blips = slices.DeleteFunc(report.Summary.Blips, func(b finding.Blip) bool {
		isElsewhere := f.Object == "" && len(b.Namespaces) > 0 && !f.keepsOutage(b.Namespaces)
		return isElsewhere || f.Object != "" && b.Object.Name != "" && !f.keepsObjectOrWebhook(b.Object, b.Webhook)
	})
	isAsked := func(b finding.Blip) bool { return b.Webhook == f.Object }
	isFound := len(report.Findings) > 0 || slices.ContainsFunc(report.Summary.Blips, isAsked)
	isInNamespace := f.Namespace == "" || log.Namespaces[f.Namespace]
	if isFound && isInNamespace {
		return nil
	}
	records := log.Records()
	for _, r := range records {
		for _, call := range r.Calls {
			isInNamespace = isInNamespace || call.Namespace == f.Namespace
		}
		for _, o := range r.Unread {
			seen[o] = true
		}
		for w := range r.Writes {
			seen[w.Object] = true
			isInNamespace = isInNamespace || w.Object.Namespace == f.Namespace && w.Outcome != history.Found
		}
	}
	if !isInNamespace {
		report.Summary.SayEmpty("The log has no write in the namespace " + strconv.Quote(f.Namespace) + ".")
	}
	if isFound {
		return nil
	}
	return f.checkObject(seen, records)
}
