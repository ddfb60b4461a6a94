package historydb

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/history"
	"github.com/tussle/tussle/internal/spelling"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
)

// Scope says what to load. The zero value is all findings, with the writes to their objects.
type Scope struct {
	Cluster string
	// Incident is the id of any finding. It selects that finding's incident, and the writes and calls around it.
	Incident string
	// Object selects one object of the Cluster, with its findings.
	Object finding.Object
	// Wanted, if set, says whose writes to load. Otherwise it is those of the objects that have findings.
	Wanted func(o finding.Object, hasFinding bool) bool
	Window report.Window
	// WithEarlier also loads the writes before the Window, and Manifests the whole object after each.
	WithEarlier, Manifests bool
	// MaxRows, if set, bounds the memory taken. Past it the earliest writes are left out, and a blind spot says so.
	MaxRows int
}

// Load gives what the reports are made from, as reading a log does.
func Load(ctx context.Context, r Reader, scope Scope) (*report.Report, *report.Log, error) {
	l := &loader{Reader: r, Scope: scope, report: report.New(), log: &report.Log{Namespaces: map[string]bool{}}}
	clusters, err := clustersNamed(ctx, r, &l.Cluster)
	if err == nil {
		err = l.loadFindings(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	clusters = slices.DeleteFunc(clusters, func(c Cluster) bool { return l.Cluster != "" && c.Name != l.Cluster })
	l.report.Summary = Summarize(clusters, l.Window)
	if s := &l.report.Summary; l.Incident != "" {
		s.From = fact.Later(s.From, l.Window.Since)
		s.To = slices.MinFunc([]time.Time{s.To, cmp.Or(l.Window.Until, s.To)}, time.Time.Compare)
	}
	if l.Incident != "" || l.Object != (finding.Object{}) {
		l.report.Summary.Blips = nil
	}
	for _, c := range clusters {
		if err := l.loadCluster(ctx, c); err != nil {
			return nil, nil, err
		}
	}
	l.addNotes()
	return l.report, l.log, nil
}

// weight is about how many rows take as much memory as the effect does, once it is in a report.
func (e *Effect) weight() int {
	const perRow, perChange = 150, 600
	bytes := perChange
	for _, c := range e.Changes {
		bytes += perChange + 2*(len(c.Before)+len(c.After))
	}
	return bytes / perRow
}

type loader struct {
	Reader
	Scope
	report *report.Report
	log    *report.Log
	// rows counts what has been loaded. isCut says that MaxRows left some out, and isEstimate that the window cuts a fold.
	rows              int
	isCut, isEstimate bool
}

func (l *loader) loadFindings(ctx context.Context) error {
	query := FindingQuery{
		Incident: l.Incident, Cluster: l.Cluster, Since: l.Window.Since, Until: l.Window.Until, Object: l.Object.Name,
	}
	findings, err := allFindings(ctx, l, query)
	slices.SortFunc(findings, finding.Compare)
	l.report.Findings = slices.DeleteFunc(findings, func(f finding.Finding) bool {
		return l.Object != finding.Object{} && f.Object != l.Object
	})
	if err != nil || l.Incident == "" {
		return err
	}
	if len(l.report.Findings) == 0 {
		return QueryError(fmt.Sprintf("the history has no finding with the id %.64q", l.Incident))
	}
	l.Cluster = findings[0].Cluster
	l.Window = cmp.Or(l.Window, around(l.report.Findings))
	return nil
}

// around returns a time that takes in some findings, and the write that may have set them off.
func around(findings []finding.Finding) report.Window {
	const before, after = 24 * time.Hour, time.Minute
	var w report.Window
	isOpen := false
	for _, f := range findings {
		w.Since = fact.Earlier(w.Since, f.FirstSeen.Add(-before))
		w.Until = fact.Later(w.Until, fact.Later(f.LastSeen, f.ResolvedAt).Add(after))
		isOpen = isOpen || f.Status == finding.Firing
	}
	if isOpen {
		w.Until = time.Time{}
	}
	return w
}

func (l *loader) loadCluster(ctx context.Context, c Cluster) error {
	hasFinding, hasOutage := map[finding.Object]bool{}, false
	for _, f := range l.report.Findings {
		if f.Cluster == c.Name {
			hasFinding[f.Object] = true
			hasOutage = hasOutage || present.CountsCalls(&f)
		}
	}
	delete(hasFinding, finding.Object{})
	objects, err := l.objectsOf(ctx, c.Name, hasFinding)
	if err != nil {
		return err
	}
	records := report.Records{Cluster: c.Name, End: c.Last, IsStored: true}
	if hasOutage {
		rows, err := l.loadRows(ctx, c.Name, finding.Object{}, len(objects)+1)
		if err != nil {
			return err
		}
		records.Calls = rows.calls(l.MaxRows)
	}
	var writes []history.Write
	for i, o := range objects {
		if l.Wanted != nil && !l.Wanted(o, hasFinding[o]) {
			records.Unread = append(records.Unread, o)
			continue
		}
		rows, err := l.loadRows(ctx, c.Name, o, len(objects)-i)
		if err != nil {
			return err
		}
		writes = rows.appendWrites(writes, o, l.MaxRows)
	}
	l.count(writes)
	records.Writes = slices.Values(writes)
	l.log.Stored = append(l.log.Stored, records)
	return nil
}

func (l *loader) objectsOf(
	ctx context.Context, cluster string, found map[finding.Object]bool,
) ([]finding.Object, error) {
	if l.Object != (finding.Object{}) {
		return []finding.Object{l.Object}, nil
	}
	if l.Wanted == nil {
		return slices.SortedFunc(maps.Keys(found), finding.CompareObjects), nil
	}
	var all []finding.Object
	for q := (ObjectQuery{Cluster: cluster}); ; {
		page, err := l.Objects(ctx, q)
		for _, o := range page.Items {
			all = append(all, o.Object)
			l.log.Namespaces[o.Object.Namespace] = true
		}
		if q.After = page.Next; err != nil || q.After == "" {
			return all, err
		}
	}
}

// loadRows reads an object's rows, newest first, until it has had its share of MaxRows among so many objects.
func (l *loader) loadRows(ctx context.Context, cluster string, o finding.Object, sharers int) (*Writes, error) {
	all := &Writes{Effects: map[ID]*Effect{}, Manifests: map[ID]string{}}
	q := WriteQuery{Cluster: cluster, Object: o, Until: l.Window.Until, Manifests: l.Manifests}
	if !l.WithEarlier {
		q.Since = l.Window.Since
	}
	most := l.rows + max((l.MaxRows-l.rows)/sharers, 1)
	for {
		if l.MaxRows > 0 {
			q.Limit = most - l.rows
		}
		page, err := l.Writes(ctx, q)
		if err != nil {
			return nil, err
		}
		all.Items = append(all.Items, page.Items...)
		l.rows += len(page.Items)
		for id, e := range page.Effects {
			if all.Effects[id] == nil {
				all.Effects[id] = e
				l.rows += e.weight()
			}
		}
		maps.Copy(all.Manifests, page.Manifests)
		q.After = page.Next
		if q.After == "" || l.MaxRows > 0 && l.rows >= most {
			l.isCut = l.isCut || q.After != ""
			l.isEstimate = l.isEstimate || l.Incident == "" && slices.ContainsFunc(all.Items, l.cuts)
			return all, all.check()
		}
	}
}

// cuts reports whether an end of the window lies among the writes of a folded row.
func (l *loader) cuts(row Row) bool {
	isWithin := func(at time.Time) bool { return at.After(row.At) && at.Before(row.Until) }
	return isWithin(l.Window.Since) || isWithin(l.Window.Until)
}

func (l *loader) count(writes []history.Write) {
	s := &l.report.Summary
	for i, w := range writes {
		if !w.Object.HasWebhooks() {
			continue
		}
		if i == 0 || writes[i-1].Object != w.Object {
			s.Configurations++
		}
		if w.Succeeded() {
			s.Writes += w.Times()
		}
	}
}

func (l *loader) addNotes() {
	s := &l.report.Summary
	if l.isCut {
		s.SayMissing("There are too many writes to show at once, so the earliest are left out. " +
			"Ask for a shorter time, or use tussle timeline.")
	}
	if l.isEstimate {
		s.SayMissing("The time that was asked for begins or ends within a long run of writes, for which the history keeps " +
			"only five-minute totals, so the counts there are estimates.")
	}
}

// clustersNamed returns the cluster of a name, which it spells as the history does, or all for no name.
func clustersNamed(ctx context.Context, r Reader, name *string) ([]Cluster, error) {
	clusters, err := r.Clusters(ctx)
	if err != nil || *name == "" {
		return clusters, err
	}
	var names []string
	for _, c := range clusters {
		names = append(names, c.Name)
	}
	// The name of an AKS cluster is read in lower case.
	for _, spelled := range []string{*name, strings.ToLower(*name)} {
		if at := slices.Index(names, spelled); at >= 0 {
			*name = spelled
			return clusters[at : at+1], nil
		}
	}
	return nil, QueryError(fmt.Sprintf("the history has no cluster named %.200q%s", *name, spelling.Hint(*name, names)))
}

func allFindings(ctx context.Context, r Reader, q FindingQuery) ([]finding.Finding, error) {
	all, places := []finding.Finding{}, map[string]int{}
	for {
		page, err := r.Findings(ctx, q)
		for _, f := range page.Items {
			// One that ends between two pages is on both.
			if at, isKnown := places[f.ID]; isKnown {
				all[at] = f.Finding
			} else {
				places[f.ID] = len(all)
				all = append(all, f.Finding)
			}
		}
		if q.After = page.Next; err != nil || q.After == "" {
			return all, err
		}
	}
}
