package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/internal/historydb"
	"github.com/tussle/tussle/internal/manifest"
	"github.com/tussle/tussle/internal/pipeline"
	"github.com/tussle/tussle/sinks/present"
	"github.com/tussle/tussle/sinks/report"
	"github.com/tussle/tussle/sinks/report/htmlreport"
	"github.com/tussle/tussle/sinks/report/markdown"
	"github.com/tussle/tussle/sinks/report/story"
	"github.com/tussle/tussle/sinks/report/terminal"
	"github.com/tussle/tussle/sinks/report/timeline"
)

const inputHelp = "\nA PATH may also name a managed cluster. By default, the last 6 hours of its log are read:\n" +
	"  eks://CLUSTER?region=REGION   aks://WORKSPACE/CLUSTER   gke://PROJECT/LOCATION/CLUSTER\n" +
	"To read the history that watch keeps, give its state directory, its database's URL or its web pages' URL."

func (a *app) scanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan PATH...",
		Short: "Find fights, lockouts and drift in audit logs",
		Long: "Scan reads audit logs in any order and format. It reports who is fighting over which webhook\n" +
			"configuration, what that breaks, and how to stop it. A PATH is a file, a directory, or - for standard input.\n" +
			inputHelp,
		Example: "  tussle scan /var/log/kubernetes/audit/\n  tussle scan -o json --fail-on warning export.json.gz",
		Args:    needsPaths("audit logs"),
	}
	f := a.addLogFlags(cmd, "text", "json", "html", "markdown")
	failOn := addFailOnFlag(cmd.Flags())

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		// Only a page and a post-mortem count the writes to objects that have no finding.
		countsAll := f.output.value == "html" || f.output.value == "markdown"
		wanted := func(o finding.Object, hasFinding bool) bool {
			return hasFinding || countsAll && f.filter.KeepsObject(o)
		}
		input := pipeline.Input{Paths: paths, Window: f.window, OnlyBusy: f.filter.Object == ""}
		result, log, err := a.analyse(cmd.Context(), f, input, historydb.Scope{Wanted: wanted})
		if err != nil {
			return err
		}
		f.filter.Window = f.window
		if err := f.filter.Narrow(result, &log.Log); err != nil {
			return err
		}
		if f.output.value != "text" {
			a.logProblems(result)
		}
		return failOn.verdict(result, a.writeReport(f.output.value, result, &log.Log, f.filter, f.zone))
	}
	return cmd
}

// logFlags are the flags that scan, timeline and writers share.
type logFlags struct {
	*timeFlags
	output  *oneOf
	filter  timeline.Filter
	objects []string
}

func (a *app) addLogFlags(cmd *cobra.Command, formats ...string) *logFlags {
	f, flags := &logFlags{timeFlags: addTimeFlags(cmd), output: addOutputFlag(cmd, formats...)}, cmd.Flags()
	flags.StringVar(&f.filter.Object, "object", "", "show only the object called `NAME`, or TYPE/NAME")
	flags.StringVarP(&f.filter.Namespace, "namespace", "n", "", "show only the objects in this `NAMESPACE`")
	flags.StringArrayVar(&f.objects, "objects", nil,
		"compare the first writes with the objects in `[CLUSTER=]FILE`, saved before the log begins")
	a.addResourcesFlag(flags)
	a.addShowValuesFlag(flags)
	return f
}

// logProblems tells of unreadable records where the result is not for a person's eyes.
func (a *app) logProblems(report *report.Report) {
	if s := &report.Summary; len(s.Problems) > 0 {
		first := present.Safe(s.Problems[0].Place + ": " + s.Problems[0].Reason)
		a.log.Warn().Int64("unreadable", s.Unreadable).Str("first", first).Msg("some records could not be read")
	}
}

func (a *app) writeReport(
	format string, result *report.Report, log *report.Log, filter timeline.Filter, zone *time.Location,
) error {
	switch format {
	case "json":
		return a.newJSONEncoder().Encode(result)
	case "html":
		return htmlreport.Write(a.stdout, story.New(log.Records(), result, filter, zone))
	case "markdown":
		return markdown.Write(a.stdout, story.New(log.Records(), result, filter, zone))
	}
	return terminal.NewPrinter(a.stdout, zone).Report(result, log.Activity(result.Findings, terminal.SparklineWidth))
}

// newJSONEncoder writes a command's result to standard output.
func (a *app) newJSONEncoder() *json.Encoder {
	encoder := json.NewEncoder(present.SafeJSONWriter{Out: a.stdout})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder
}

// analyse completes an input with the flags and the settings, and reads it. If its paths name a history, whose
// writes were classified under the settings of watch, it loads the scope's part of that instead.
func (a *app) analyse(
	ctx context.Context, f *logFlags, input pipeline.Input, scope historydb.Scope,
) (result *report.Report, log *pipeline.Log, err error) {
	if slices.ContainsFunc(input.Paths, isHistory) {
		if len(f.objects) > 0 || a.rules.ShowValues {
			return nil, nil, errors.New("--objects and --show-values need a log: " +
				"watch has already compared the writes in a history, and did not store the values that it hides")
		}
		scope.Cluster = a.cluster
		scope.Window = f.window
		err = a.withHistory(input.Paths, func(r historydb.Reader) (err error) {
			var stored *report.Log
			if result, stored, err = historydb.Load(ctx, r, scope); err == nil {
				log = &pipeline.Log{Log: *stored}
			}
			return err
		})
		return result, log, err
	}
	if input.Objects, err = manifest.ReadSeeds(f.objects, a.stdin, a.rules); err != nil {
		return nil, nil, err
	}
	options, done := a.readOptions()
	input.Options = options
	input.Rules = a.rules
	input.Wanted = f.filter.KeepsObject
	log, err = input.Read(ctx)
	done()
	if err != nil {
		return nil, nil, err
	}
	return log.Analyse(f.window), log, nil
}

// readOptions shows a progress bar if reading takes a while and someone is watching. Done removes that.
func (a *app) readOptions() (options ingest.Options, done func()) {
	options = ingest.Options{Cluster: a.cluster, ClusterField: a.clusterField, Stdin: a.stdin}
	var bar *progressbar.ProgressBar
	if terminal.IsTerminal(a.stderr) {
		const patience = 500 * time.Millisecond
		start := time.Now()
		options.Progress = func(done, total int64) {
			if time.Since(start) < patience {
				return
			}
			// The total changes when the files are done, and the clouds begin.
			if bar == nil || total > 0 && total != bar.GetMax64() {
				bar = a.newProgressBar(total)
			}
			_ = bar.Set64(done) // A bar that cannot be drawn is no reason to stop.
		}
	}
	return options, func() {
		if bar != nil {
			_ = bar.Finish()
		}
	}
}

// newProgressBar shows no rate or estimate: it starts late, which would make both wrong.
func (a *app) newProgressBar(total int64) *progressbar.ProgressBar {
	if total == 0 {
		total = -1
	}
	return progressbar.NewOptions64(total, progressbar.OptionSetWriter(a.stderr),
		progressbar.OptionSetDescription("Reading"),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}
