package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/ingest/cloud"
	"github.com/tussle/tussle/internal/historydb"
	"github.com/tussle/tussle/internal/pipeline"
	"github.com/tussle/tussle/internal/timetext"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/terminal"
	"github.com/tussle/tussle/sinks/report/timeline"
)

func (a *app) timelineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "timeline PATH...",
		Short: "Show each write to an object, with what it changed",
		Long: "Timeline is git log -p for Kubernetes objects. Repeated writes are folded into one entry,\n" +
			"and findings are marked. With --cluster it shows that cluster alone.\n" + inputHelp,
		Example: "  tussle timeline --object my-webhook audit.log\n" +
			"  tussle timeline --object my-webhook --at '2026-01-31 14:05' audit.log | kubectl diff -f -",
		Args: needsPaths("audit logs"),
	}
	flags := addHistoryFlags(cmd)
	a.addResourcesFlag(cmd.Flags())
	a.addShowValuesFlag(cmd.Flags())
	cmd.Flags().StringVar(&flags.filter.Writer, "writer", "",
		"show only writes whose user, manager or Pod contains `TEXT`")
	cmd.Flags().StringVar(&flags.filter.Field, "field", "", "show only changes to fields whose path contains `TEXT`")
	unfold := cmd.Flags().Bool("unfold", false, "show each write of a fight or a loop")
	at := cmd.Flags().String("at", "", "print the object as it stood at `TIME`, for kubectl apply")
	for _, other := range []string{"writer", "field", "unfold", "until"} {
		cmd.MarkFlagsMutuallyExclusive("at", other)
	}

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if cmd.Flags().Changed("at") {
			return a.printStates(cmd.Context(), paths, flags, *at)
		}
		past, err := a.readHistories(cmd.Context(), paths, flags)
		if err != nil {
			return err
		}
		return printResults(a, past, timeline.Timelines(past.histories, past.filter, *unfold), timeline.WriteTimelines)
	}
	return cmd
}

func (a *app) printStates(ctx context.Context, paths []string, flags *historyFlags, text string) error {
	_, zone, err := flags.times.resolve()
	if err != nil {
		return err
	}
	at, err := timetext.Moment(text, zone, time.Now(), true)
	if err != nil {
		return fmt.Errorf("--at: %w", err)
	}
	if at.IsZero() {
		return errors.New("--at needs a time")
	}
	if flags.times.since != "" && !slices.ContainsFunc(paths, cloud.IsURL) {
		return errors.New("--at can be combined with --since only for a cloud's log, where --since says how much to read")
	}
	flags.at = at
	a.rules.KeepBodies = true
	past, err := a.readHistories(ctx, paths, flags)
	if err != nil {
		return err
	}
	var states []timeline.State
	var unknown []string
	for _, h := range past.histories {
		if first := past.histories[0]; h.Cluster != first.Cluster && !past.json {
			return fmt.Errorf("--at prints one cluster's objects, and the log has %q and %q: choose with --cluster",
				first.Cluster, h.Cluster)
		}
		state := timeline.StateAt(h, at, zone)
		states = append(states, state)
		if state.Manifest == nil {
			unknown = append(unknown, state.Describe())
		}
	}
	isHidden := func(s timeline.State) bool { return s.Reason == timeline.HiddenValues }
	if past.json {
		err = a.newJSONEncoder().Encode(timeline.NewDocument(past.summary, states))
	} else {
		err = timeline.WriteYAML(a.stdout, states)
	}
	switch {
	case err != nil:
		return err
	case len(states) == 0:
		return errors.New("the log has no write to any object that tussle tracks")
	case len(unknown) == len(states), slices.ContainsFunc(states, isHidden):
		return fmt.Errorf("nothing to print for %s:\n  %s", present.Stamp(at, zone), strings.Join(unknown, "\n  "))
	}
	for _, why := range unknown {
		a.log.Warn().Msg("left out " + why)
	}
	return nil
}

// historyFlags are the flags that timeline and writers share.
type historyFlags struct {
	output  *oneOf
	times   *timeFlags
	filter  timeline.Filter
	objects *[]string
	// at is timeline's --at, where a pull from a cloud can end.
	at time.Time
	// owners asks who owns the fields of saved objects.
	owners bool
}

func addHistoryFlags(cmd *cobra.Command) *historyFlags {
	f := &historyFlags{output: addOutputFlag(cmd, "text", "json"), times: addTimeFlags(cmd.Flags())}
	addObjectFlags(cmd.Flags(), &f.filter)
	f.objects = addObjectsFlag(cmd.Flags())
	return f
}

// selection is the part of a log that the flags ask for, and how to show it.
type selection struct {
	// log is nil where a stored history was read.
	log       *pipeline.Log
	histories []*report.History
	summary   report.Summary
	filter    timeline.Filter
	zone      *time.Location
	json      bool
}

func (a *app) readHistories(ctx context.Context, paths []string, flags *historyFlags) (*selection, error) {
	window, zone, err := flags.times.resolve()
	if err != nil {
		return nil, err
	}
	s := &selection{filter: flags.filter, zone: zone, json: flags.output.value == "json"}
	s.filter.Cluster = a.cluster
	s.filter.Window = window
	var result *report.Report
	var log *report.Log
	if slices.ContainsFunc(paths, isHistory) {
		result, log, err = a.loadHistory(ctx, paths, *flags.objects, historydb.Scope{
			Window: window, WithEarlier: flags.owners, Manifests: !flags.at.IsZero(),
			Wanted: func(o finding.Object, _ bool) bool { return flags.filter.KeepsObject(o) },
		})
	} else if s.log, err = a.readPast(ctx, paths, flags, window); err == nil {
		result, log = s.log.Analyse(window), &s.log.Log
	}
	if err != nil {
		return nil, err
	}
	for _, note := range result.Summary.Missing {
		a.log.Warn().Msg(present.Safe(note))
	}
	a.logProblems(result)
	s.summary = result.Summary
	s.histories, err = s.filter.Select(log.Records(), result.Findings)
	return s, err
}

func (a *app) readPast(
	ctx context.Context, paths []string, flags *historyFlags, pulled report.Window,
) (*pipeline.Log, error) {
	if !flags.at.IsZero() {
		pulled.Until = flags.at
	}
	input := pipeline.Input{Paths: paths, Window: pulled, Wanted: flags.filter.KeepsObject, KeepsOwners: flags.owners}
	return a.readLog(ctx, input, *flags.objects)
}

func printResults[T timeline.Timeline | timeline.Writers](
	a *app, s *selection, results []T, write func(*terminal.Printer, []T) error,
) error {
	if s.json {
		return a.newJSONEncoder().Encode(timeline.NewDocument(s.summary, results))
	}
	p := terminal.NewPrinter(a.stdout, s.zone)
	if len(results) == 0 {
		covered := "The " + s.summary.Input() + " covers " + present.Span(s.summary.From, s.summary.To, p.Zone)
		if !s.summary.IsHistory {
			covered += ", with " + words.Count(s.summary.Writes, "write") + " to " +
				words.Count(s.summary.Configurations, "object")
		}
		p.Wrap("", terminal.Plain, "No write matches. "+covered+".")
	}
	return write(p, results)
}
