package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tussle/tussle/internal/analysis"
	"github.com/tussle/tussle/internal/terminal"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Find lockout risks and drift in manifests or kubectl output",
		Long: "Check judges webhook configurations as they stand, with no audit log. Include Namespaces, so that\n" +
			"selectors can be judged, and the resources that declare a webhook's settings.",
		Example: "  kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations,namespaces -o yaml | tussle check -\n" +
			"  helm template my-chart | tussle check --fail-on info -",
		Args: needsPaths("Kubernetes objects"),
	}
	output := addOutputFlag(cmd, "text", "json")
	failOn := addFailOnFlag(cmd.Flags())

	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		// There is nothing to tidy up, and a read from a silent pipe cannot be given up.
		signal.Reset(os.Interrupt, syscall.SIGTERM)
		objects, unread := analysis.ReadObjects(paths, a.stdin, a.rules)
		if objects.Len() == 0 {
			return cmp.Or(unread, fmt.Errorf("no MutatingWebhookConfiguration or ValidatingWebhookConfiguration in %s", strings.Join(paths, ", ")))
		}
		report := analysis.Check(cmp.Or(a.cluster, "default"), a.rules, objects, time.Now().Truncate(time.Second))
		if unread != nil {
			report.Summary.BlindSpots = append(report.Summary.BlindSpots, "Part of the input could not be read, and was not checked.")
		}
		var err error
		if output.value == "json" {
			err = a.newJSONEncoder().Encode(report)
		} else {
			err = terminal.NewPrinter(a.stdout, time.UTC).Report(report, nil)
		}
		return failOn.verdict(report, errors.Join(unread, err))
	}
	return cmd
}
