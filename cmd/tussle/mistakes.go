package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tussle/tussle/internal/config"
)

// explainMistakes improves on cobra's answers to a mistyped command line, and completes flags that take one of a few words.
func explainMistakes(root *cobra.Command) {
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if unknown, is := errors.AsType[*pflag.NotExistError](err); is {
			var names []string
			cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
			if meant := nearMiss(unknown.GetSpecifiedName(), names); meant != "" {
				return fmt.Errorf("%w; did you mean --%s?", err, meant)
			}
		}
		return err
	})
	root.InitDefaultCompletionCmd()
	for _, cmd := range append(root.Commands(), root) {
		if cmd.Name() == "completion" {
			// Its output is redirected into a file, where a page of help would go unnoticed.
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, func(*cobra.Command, []string) error {
				return errors.New("completion needs a shell: bash, zsh, fish or powershell")
			}
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if choice, is := flag.Value.(*oneOf); is {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choice.words, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
			}
		})
	}
}

// nearMiss returns the known name that a wrong one was probably meant to be, if any.
func nearMiss(name string, known []string) string {
	const mostTypos = 2
	at := slices.IndexFunc(known, func(candidate string) bool {
		return len(name) > 2*mostTypos && (levenshtein.ComputeDistance(name, candidate) <= mostTypos || strings.HasPrefix(candidate, name))
	})
	if at < 0 {
		return ""
	}
	return known[at]
}

// warnOfMisspeltVariables speaks only of near misses, since Kubernetes makes TUSSLE_* variables for a Service of that name.
func (a *app) warnOfMisspeltVariables(commands config.Commands) {
	var known []string
	for _, flags := range commands {
		known = append(known, flags...)
	}
	slices.Sort(known)
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		rest, ours := strings.CutPrefix(name, config.Variable(""))
		if flag := strings.ToLower(strings.ReplaceAll(rest, "_", "-")); ours && !slices.Contains(known, flag) {
			if meant := nearMiss(flag, known); meant != "" {
				a.log.Warn().Msgf("%s is not a setting; did you mean %s?", name, config.Variable(meant))
			}
		}
	}
}
