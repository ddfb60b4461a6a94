package service

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks"
	"github.com/tussle/tussle/sinks/outbox"
)

// TestAlert is an alert that only shows whether the sinks work.
type TestAlert struct {
	Cluster string
	// Only, if set, names the sinks to test.
	Only []string
	// Hold is how long the alert is kept firing.
	Hold time.Duration
}

// Send fires and resolves the alert at each sink, and writes a line on how that went.
func (t TestAlert) Send(ctx context.Context, all []outbox.Route, out io.Writer) error {
	defer closeSinks(all)
	routes, err := chooseRoutes(all, t.Only)
	if err != nil {
		return err
	}
	id, results := "test-"+strings.ToLower(rand.Text()), make([]error, len(routes))
	var sending sync.WaitGroup
	for i, route := range routes {
		sending.Go(func() { results[i] = t.try(ctx, route.Sink, t.finding(id, route)) })
	}
	sending.Wait()
	var report strings.Builder
	failed := 0
	for i, route := range routes {
		if results[i] == nil {
			fmt.Fprintf(&report, "ok      %s\n", route.Name)
			continue
		}
		failed++
		fmt.Fprintf(&report, "FAILED  %s: %v\n", route.Name, results[i])
	}
	if _, err := fmt.Fprint(out, report.String()); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("%d of %d sinks failed", failed, len(routes))
}

func chooseRoutes(all []outbox.Route, only []string) ([]outbox.Route, error) {
	names := sinkNames(all)
	for _, name := range only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("no sink is called %q: there are %s", name, strings.Join(names, ", "))
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(route outbox.Route) bool {
		return !slices.Contains(only, route.Name) && (route.Journal || len(only) > 0)
	})
	if len(chosen) == 0 {
		return nil, errors.New("no sink is set but standard output: give --slack-webhook-url, --webhook-url " +
			"or another sink's flag, or add a sink to --config")
	}
	return chosen, nil
}

// finding has the least severity that the sink takes, so that it is routed like a real one.
func (t TestAlert) finding(id string, route outbox.Route) finding.Finding {
	now := time.Now().UTC().Truncate(time.Second)
	began := now
	if _, isAlertmanager := route.Sink.(*sinks.Alertmanager); isAlertmanager {
		// It skips its group_wait for an alert that began long enough ago.
		began = now.Add(-10 * time.Minute)
	}
	return finding.Finding{
		ID: id, Kind: "test", Severity: route.MinSeverity, Status: finding.Firing, Basis: finding.Metadata,
		Cluster: t.Cluster,
		Summary: "This is a test alert from tussle", Advice: "Nothing is wrong. Somebody ran tussle test-alert.",
		FirstSeen: began, DetectedAt: began, LastSeen: now,
		Writers: []finding.Party{}, Fields: []finding.Field{}, Evidence: []string{},
	}
}

// try makes one attempt to fire the finding, and one to resolve it.
func (t TestAlert) try(ctx context.Context, sink outbox.Sink, f finding.Finding) error {
	firing := sinks.Message{ID: "msg_" + f.ID + "_firing", Type: sinks.Firing, Time: f.LastSeen, Finding: &f}
	receipt, err := sink.Send(ctx, sinks.Batch{Messages: []sinks.Message{firing}})
	if err != nil {
		return err
	}
	select {
	case <-time.After(t.Hold):
	case <-ctx.Done():
	}

	// An interrupt cuts the hold short, but must not leave the alert firing.
	f.Status, f.ResolvedAt = finding.Resolved, time.Now().UTC()
	f.LastSeen = f.ResolvedAt
	resolved := sinks.Message{ID: "msg_" + f.ID + "_resolved", Type: sinks.Resolved, Time: f.ResolvedAt, Finding: &f}
	batch := sinks.Batch{Messages: []sinks.Message{resolved}, Receipt: receipt}
	if _, err := sink.Send(context.WithoutCancel(ctx), batch); err != nil {
		return fmt.Errorf("the alert was accepted, but not its resolve: %w", err)
	}
	return nil
}
