package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/pipeline"
	"github.com/tussle/tussle/sinks/report/terminal"
	"github.com/tussle/tussle/sinks/report/timeline"
)

func (a *app) writersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "writers PATH...",
		Short: "List who writes each object, and who set each field last",
		Long: "Writers counts, for each user and field manager, the writes, changes, no-ops and conflicts, and names\n" +
			"the fields that it changed. Given one dump from kubectl get --show-managed-fields, it says who owns each\n" +
			"field. With --cluster it shows that cluster alone.\n" + inputHelp,
		Example: "  tussle writers audit.log\n  tussle writers --object my-webhook --since 24h -o json audit.log\n" +
			"  tussle writers --top audit.log\n" +
			"  kubectl get deploy/web -o yaml --show-managed-fields | tussle writers -",
		Args: needsPaths("audit logs"),
	}
	flags := a.addLogFlags(cmd, "text", "json")
	top := cmd.Flags().Bool("top", false,
		"rank the busiest writers of all resources, with their share of no-op writes and the log volume they cause")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if *top {
			return a.printTop(cmd.Context(), paths, flags)
		}
		input := pipeline.Input{Paths: paths, Window: flags.window, KeepsOwners: true}
		past, err := a.readHistories(cmd.Context(), flags, input)
		if err != nil {
			return err
		}
		writers := timeline.WritersOf(past.histories, flags.window)
		writers = append(writers, timeline.OwnersOf(past.histories, past.log.Owners)...)
		return printResults(a, flags, past.summary, writers, timeline.WriteWriters)
	}
	return cmd
}

func (a *app) printTop(ctx context.Context, paths []string, flags *logFlags) error {
	if slices.ContainsFunc(paths, isHistory) {
		return errors.New("--top needs a log, since it ranks the writers of all resources: " +
			"a history has only the watched ones")
	}
	// Here --resources narrows, since every resource is counted without it.
	types := strings.Fields(strings.Join(a.resources, " "))
	wanted := func(cluster string, o finding.Object) bool {
		return (a.cluster == "" || strings.EqualFold(cluster, a.cluster)) && flags.filter.KeepsObject(o) &&
			(len(types) == 0 || slices.ContainsFunc(types, object.ResourceOf(o).Is))
	}
	options, done := a.readOptions()
	ranking, err := pipeline.Input{Paths: paths, Window: flags.window, Options: options}.RankWriters(ctx, wanted)
	done()
	if err != nil {
		return err
	}
	if flags.output.value == "json" {
		return a.newJSONEncoder().Encode(ranking)
	}
	return terminal.NewPrinter(a.stdout, flags.zone).Ranking(ranking)
}
