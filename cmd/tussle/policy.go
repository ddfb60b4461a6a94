package main

import (
	"io"
	"slices"
	"text/template"

	"github.com/spf13/cobra"

	"github.com/tussle/tussle/detect"
)

// A template keeps the comments, which tell whoever merges this into their own policy what each rule is for.
var policyTemplate = template.Must(template.New("policy").Parse(`# The audit policy that tussle needs, as "tussle policy" prints it. The first rule that matches decides.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
omitManagedFields: true
rules:
  # Who changes which field of a webhook configuration.
  - level: RequestResponse
    verbs: [create, update, patch, delete, deletecollection]
    resources:
      - group: admissionregistration.k8s.io
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
{{- define "scope"}}
    {{- with .Namespace}}
    namespaces: [{{printf "%q" .}}]
    {{- end}}
    resources:
      - group: {{printf "%q" .APIGroup}}
        resources: [{{printf "%q" .Resource}}]
{{- end}}
{{- range .}}

  # What a drift rule compares a webhook with.
  {{- if .Name}}
  - level: RequestResponse
    verbs: [update, patch, delete]
    {{- template "scope" .}}
        resourceNames: [{{printf "%q" .Name}}]
  # These requests carry no name that a policy could match.
  - level: RequestResponse
    verbs: [create, deletecollection]
  {{- else}}
  - level: RequestResponse
    verbs: [create, update, patch, delete, deletecollection]
  {{- end}}
    {{- template "scope" .}}
{{- end}}

  # The requests that a failing webhook rejects or lets through, without their bodies. Lease renewals
  # are among them: they keep tussle's clock ticking, so findings fire and resolve in a quiet cluster.
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]

  # Over WebSocket these are reads, but they pass through webhooks.
  - level: Metadata
    verbs: [get]
    resources:
      - group: ""
        resources: [pods/attach, pods/exec, pods/portforward]
`))

func (a *app) policyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "policy",
		Short: "Print the smallest audit policy that tussle needs",
		Long: "Print the smallest audit policy that tussle needs, for the apiserver's --audit-policy-file.\n" +
			"It covers the drift rules in --config, and never logs the body of a Secret.",
		Example: "  tussle policy > /etc/kubernetes/audit-policy.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return writePolicy(a.stdout, a.rules.DriftSources()) },
	}
}

// writePolicy takes sources from valid rules, which name no Secret, wildcard or subresource.
func writePolicy(out io.Writer, sources []detect.DriftSource) error {
	var logged []detect.DriftSource
	for _, source := range sources {
		// Rules that read different fields of one resource share its entry.
		if source.Path = ""; !slices.Contains(logged, source) {
			logged = append(logged, source)
		}
	}
	return policyTemplate.Execute(out, logged)
}
