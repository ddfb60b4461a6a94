package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The image and Windows have no zone files.

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/spelling"
	"github.com/tussle/tussle/internal/timetext"
	"github.com/tussle/tussle/sinks/report"
)

// explainMistakes improves on cobra's answers to a mistyped command line. It also completes the flags
// that take one of a few words, and lets every flag that takes a period take days.
func explainMistakes(root *cobra.Command) {
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if unknown, is := errors.AsType[*pflag.NotExistError](err); is {
			var names []string
			cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
			if meant := spelling.Meant(unknown.GetSpecifiedName(), names); meant != "" {
				return fmt.Errorf("%w; did you mean --%s?", err, meant)
			}
		}
		return err
	})
	root.InitDefaultCompletionCmd()
	for _, cmd := range append(root.Commands(), root) {
		if cmd.Name() == "completion" {
			// Its output is redirected into a file, where a page of help would go unnoticed.
			cmd.Args = cobra.ArbitraryArgs
			cmd.RunE = func(*cobra.Command, []string) error {
				return errors.New("completion needs a shell: bash, zsh, fish or powershell")
			}
		}
		acceptDays(cmd.LocalFlags())
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if choice, is := flag.Value.(*oneOf); is {
				words := cobra.FixedCompletions(choice.words, cobra.ShellCompDirectiveNoFileComp)
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, words) // The flag exists.
			}
		})
	}
}

func acceptDays(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Value.Type() == "duration" {
			flag.Value = periodFlag{flag.Value}
		}
	})
}

// periodFlag is a duration flag that also takes days.
type periodFlag struct{ pflag.Value }

func (f periodFlag) Set(text string) error {
	period, err := timetext.Period(text)
	if err != nil {
		return err
	}
	return f.Value.Set(period.String())
}

// oneOf is a flag that takes one of a few words, in any letter case. The first is its default.
type oneOf struct {
	value string
	words []string
}

func newChoice(flags *pflag.FlagSet, name, usage string, words ...string) *oneOf {
	choice := &oneOf{value: words[0], words: words}
	flags.Var(choice, name, usage+": "+strings.Join(words, ", "))
	return choice
}

func (o *oneOf) String() string { return o.value }
func (*oneOf) Type() string     { return "string" }

func (o *oneOf) Set(value string) error {
	for _, word := range o.words {
		if strings.EqualFold(word, value) {
			o.value = word
			return nil
		}
	}
	return fmt.Errorf("use one of %s", strings.Join(o.words, ", "))
}

func addOutputFlag(cmd *cobra.Command, formats ...string) *oneOf {
	choice := &oneOf{value: formats[0], words: formats}
	cmd.Flags().VarP(choice, "output", "o", "write the result in this `FORMAT`: "+strings.Join(formats, ", "))
	return choice
}

// failOnFlag is --fail-on.
type failOnFlag struct{ *oneOf }

func addFailOnFlag(flags *pflag.FlagSet) failOnFlag {
	const usage = "exit with 1 if a finding has at least this `SEVERITY`"
	return failOnFlag{newChoice(flags, "fail-on", usage, "never", "info", "warning", "critical")}
}

// verdict ends a command that has written its report, with the error of that writing.
func (f failOnFlag) verdict(report *report.Report, err error) error {
	var least finding.Severity
	if err == nil && least.UnmarshalText([]byte(f.value)) == nil && report.Reaches(least) {
		return errFinding
	}
	return err
}

// needsPaths refuses a command without input, since waiting on a terminal's standard input looks like a hang.
func needsPaths(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, paths []string) error {
		if len(paths) == 0 {
			return fmt.Errorf("%s needs %s: give files, directories, or - for standard input", cmd.Name(), what)
		}
		return nil
	}
}

// timeFlags are --since, --until and --timezone. Their window and zone are known once the command runs.
type timeFlags struct {
	since, until, timezone string
	window                 report.Window
	zone                   *time.Location
}

func addTimeFlags(cmd *cobra.Command) *timeFlags {
	f, flags := &timeFlags{}, cmd.Flags()
	flags.StringVar(&f.since, "since", "",
		"leave out what ended before `TIME`: a timestamp, a date, or a duration ago such as 2h or 3d")
	flags.StringVar(&f.until, "until", "", "leave out what came after `TIME`; a date includes its whole day")
	flags.StringVar(&f.timezone, "timezone", "UTC", "show and read times in `ZONE`, such as Europe/Berlin or Local")
	cmd.PreRunE = func(*cobra.Command, []string) error { return f.resolve() }
	return f
}

func (f *timeFlags) resolve() (err error) {
	if f.zone, err = time.LoadLocation(f.timezone); err != nil {
		return fmt.Errorf("--timezone: %q is not a zone: use a name such as UTC, Local or Europe/Berlin", f.timezone)
	}
	now := time.Now()
	if f.window.Since, err = timetext.Moment(f.since, f.zone, now, false); err != nil {
		return fmt.Errorf("--since: %w", err)
	}
	if f.window.Until, err = timetext.Moment(f.until, f.zone, now, true); err != nil {
		return fmt.Errorf("--until: %w", err)
	}
	if !f.window.Until.IsZero() && f.window.Until.Before(f.window.Since) {
		return errors.New("--until is before --since")
	}
	return nil
}
