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
	flags := a.addLogFlags(cmd, "text", "json")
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
		past, err := a.readHistories(cmd.Context(), flags, pipeline.Input{Paths: paths, Window: flags.window})
		if err != nil {
			return err
		}
		timelines := timeline.Timelines(past.histories, flags.filter, *unfold)
		return printResults(a, flags, past.summary, timelines, timeline.WriteTimelines)
	}
	return cmd
}

func (a *app) printStates(ctx context.Context, paths []string, flags *logFlags, text string) error {
	at, err := timetext.Moment(text, flags.zone, time.Now(), true)
	if err != nil {
		return fmt.Errorf("--at: %w", err)
	}
	if at.IsZero() {
		return errors.New("--at needs a time")
	}
	if flags.since != "" && !slices.ContainsFunc(paths, cloud.IsURL) {
		return errors.New("--at can be combined with --since only for a cloud's log, where --since says how much to read")
	}
	a.rules.KeepBodies = true
	pulled := report.Window{Since: flags.window.Since, Until: at}
	past, err := a.readHistories(ctx, flags, pipeline.Input{Paths: paths, Window: pulled})
	if err != nil {
		return err
	}
	var states []timeline.State
	var unknown []string
	for _, h := range past.histories {
		if first := past.histories[0]; h.Cluster != first.Cluster && flags.output.value != "json" {
			return fmt.Errorf("--at prints one cluster's objects, and the log has %q and %q: choose with --cluster",
				first.Cluster, h.Cluster)
		}
		state := timeline.StateAt(h, at, flags.zone)
		states = append(states, state)
		if state.Manifest == nil {
			unknown = append(unknown, state.Describe())
		}
	}
	isHidden := func(s timeline.State) bool { return s.Reason == timeline.HiddenValues }
	if flags.output.value == "json" {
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
		return fmt.Errorf("nothing to print for %s:\n  %s", present.Stamp(at, flags.zone), strings.Join(unknown, "\n  "))
	}
	for _, why := range unknown {
		a.log.Warn().Msg("left out " + why)
	}
	return nil
}

// selection is the part of a log that the flags ask for.
type selection struct {
	log       *pipeline.Log
	histories []*report.History
	summary   report.Summary
}

func (a *app) readHistories(ctx context.Context, flags *logFlags, input pipeline.Input) (*selection, error) {
	flags.filter.Cluster = a.cluster
	flags.filter.Window = flags.window
	result, log, err := a.analyse(ctx, flags, input, historydb.Scope{
		WithEarlier: input.KeepsOwners, Manifests: a.rules.KeepBodies,
		Wanted: func(o finding.Object, _ bool) bool { return flags.filter.KeepsObject(o) },
	})
	if err != nil {
		return nil, err
	}
	for _, note := range result.Summary.Missing {
		a.log.Warn().Msg(present.Safe(note))
	}
	a.logProblems(result)
	histories, err := flags.filter.Select(log.Records(), result.Findings)
	return &selection{log, histories, result.Summary}, err
}

func printResults[T timeline.Timeline | timeline.Writers](
	a *app, flags *logFlags, s report.Summary, results []T, write func(*terminal.Printer, []T) error,
) error {
	if flags.output.value == "json" {
		return a.newJSONEncoder().Encode(timeline.NewDocument(s, results))
	}
	p := terminal.NewPrinter(a.stdout, flags.zone)
	if len(results) == 0 {
		covered := "The " + s.Input() + " covers " + present.Span(s.From, s.To, p.Zone)
		if !s.IsHistory {
			covered += ", with " + words.Count(s.Writes, "write") + " to " + words.Count(s.Configurations, "object")
		}
		p.Wrap("", terminal.Plain, "No write matches. "+covered+".")
	}
	return write(p, results)
}
