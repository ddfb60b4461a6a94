package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tussle/tussle/internal/historydb"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/terminal"
)

func (a *app) findingsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "findings HISTORY",
		Short: "List what watch has found, open or past",
		Long: "Findings lists what watch has found, one finding per line. Open findings come first, with the worst at\n" +
			"the top, and the rest follow from newest to oldest. HISTORY is the state directory of watch, the URL of its\n" +
			"database, or the URL of its web pages. You can read it while watch runs.",
		Example: "  tussle findings --open /var/lib/tussle\n" +
			"  tussle findings --since 7d --writer argocd http://localhost:8080",
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 || !slices.ContainsFunc(paths, isHistory) {
				return errors.New(`findings needs a history: the --state-dir of "tussle watch", its --history-url, ` +
					`or its --web-url. For a log, use "tussle scan"`)
			}
			return nil
		},
	}
	output := addOutputFlag(cmd, "text", "json")
	failOn := addFailOnFlag(cmd.Flags())
	times := addTimeFlags(cmd)
	var query historydb.FindingQuery
	cmd.Flags().BoolVar(&query.Open, "open", false, "list only findings that are still going on")
	cmd.Flags().StringVar(&query.Object, "object", "", "list only findings whose object or webhook contains `TEXT`")
	cmd.Flags().StringVar(&query.Writer, "writer", "",
		"list only findings with a writer whose user, field manager or Pod contains `TEXT`")

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		query.Cluster = a.cluster
		query.Since = times.window.Since
		query.Until = times.window.Until
		var result *report.Report
		err := a.withHistory(paths, func(r historydb.Reader) (err error) {
			result, err = historydb.List(cmd.Context(), r, query)
			return err
		})
		switch {
		case err != nil:
			return err
		case output.value == "json":
			return failOn.verdict(result, a.newJSONEncoder().Encode(result))
		}
		return failOn.verdict(result, terminal.NewPrinter(a.stdout, times.zone).Findings(result))
	}
	return cmd
}
