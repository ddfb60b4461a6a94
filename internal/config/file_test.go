package config

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/detect/rule/outage"
	"github.com/tussle/tussle/sinks/outbox"
)

const examplePath = "../../docs/example-config.yaml"

var testCommands = Commands{
	"watch": {"max-age", "expect-cluster", "log-level", "topics", "tls", "token", "token-file"},
	"scan":  {"output"},
}

func mustParse(t *testing.T, text string) *File {
	t.Helper()
	f, err := parse("c.yaml", []byte(text), testCommands)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func build(f *File, args ...string) (outbox.Options, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	described := AddSinkFlags(flags)
	if err := flags.Parse(args); err != nil {
		return outbox.Options{}, err
	}
	return f.Outbox(described, io.Discard, zerolog.Nop())
}

func TestTheExampleLoadsHoweverItIsSaved(t *testing.T) {
	for _, name := range []string{"SLACK_WEBHOOK_URL", "SLACK_BOT_TOKEN", "PAGERDUTY_ROUTING_KEY", "KAFKA_PASSWORD"} {
		t.Setenv(name, "http://127.0.0.1/unused")
	}
	t.Setenv("WEBHOOK_SECRET", "whsec_c2VjcmV0\n")
	raw, err := os.ReadFile(examplePath)
	if err != nil {
		t.Fatal(err)
	}
	text := string(raw)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	windows := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	for _, saved := range []string{text, windows, wide, "---\n" + text + "---\n"} {
		f := mustParse(t, saved)
		rule := f.Rules.Oscillation
		if rule.TakeBacks != 8 || rule.Window != detect.DefaultRules().Oscillation.Window ||
			f.Rules.Drift.Rules[0].Value != "Fail" {
			t.Errorf("rules: %+v", f.Rules)
		}
		options, err := build(f)
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]outbox.Filter{}
		for _, route := range options.Routes {
			got[route.Name] = route.Filter
		}
		warning, info := outbox.Filter{MinSeverity: finding.Warning}, outbox.Filter{MinSeverity: finding.Info}
		want := map[string]outbox.Filter{
			"slack": warning, "alertmanager": warning, "webhook": warning, "siem": info, "stdout": info,
			"policy-team": {MinSeverity: finding.Warning, Clusters: []string{"staging-*"}, Objects: []string{"kyverno-*"}},
			"oncall": {
				MinSeverity: finding.Critical, Clusters: []string{"prod-*"},
				Kinds: []finding.Kind{finding.Lockout, finding.Oscillation},
			},
		}
		mutes := []outbox.Mute{{
			Object: "widget-*", Writer: "helm", Until: time.Date(2030, 1, 31, 18, 0, 0, 0, time.UTC),
			Reason: "moving from Helm to Flux",
		}}
		if diff := cmp.Diff(want, got) + cmp.Diff(mutes, options.Mutes); diff != "" {
			t.Error(diff)
		}
	}
}

func TestMistakesAreReportedWithTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"maxAge: 1h":                             `1:1: unknown key "maxAge": did you mean "max-age"?`,
		"scan:\n  max-age: 1h":                   `2:3: scan: unknown key "max-age": use one of output`,
		"tls: true\ntls: false":                  `2:1: the key "tls" appears twice`,
		"tls: true\n---\noutput: json":           `3:1: a second YAML document`,
		"a: b\n\tc: d":                           `2: not valid YAML`,
		"```yaml\ntls: true\n```":                `1: not valid YAML: this is a Markdown fence`,
		"tls: true\n```\n":                       `2: not valid YAML: this is a Markdown fence`,
		"a: b: c\nd: e":                          `1: not valid YAML`,
		"a: b\nc: \x01\nd: e":                    `2: not valid YAML: control characters`,
		"a: b\nc: d\ne: *f":                      `3: not valid YAML: unknown anchor`,
		"- a":                                    `1:1: must be a mapping`,
		"rules: {hotLoop: {writes: 2.5}}":        `1:27: rules.hotLoop.writes: must be a whole number, not "2.5"`,
		"rules: {hotLoop: {window: 300}}":        `1:27: rules.hotLoop.window: must be a period`,
		"rules: {hotLoop: {writes: 1}}":          `1:27: rules.hotLoop.writes: must be at least 2`,
		"rules:\n  resolve:\n    min: 7h":        `3:5: rules.resolve.max: must be no shorter than resolve.min`,
		"sinks: [{type: slak}]":                  `1:16: sinks[0].type: unknown type of sink "slak": did you mean "slack"?`,
		"sinks: [{type: slack, topic: t}]":       `1:30: sinks[0].topic: a sink of type slack takes only`,
		"sinks: [{type: slack, kinds: lockuot}]": `1:30: sinks[0].kinds[0]: unknown kind "lockuot": did you mean "lockout"?`,
		"sinks: [{minSeverity: high}]":           `1:23: sinks[0].minSeverity: unknown severity "high"`,
		"sinks: [{type: slack}, {type: slack}]":  `1:24: sinks[1].name: another sink is called "slack"`,
		"sinks: [{type: slack, name: stdout}]":   `1:29: sinks[0].name: is reserved`,
		"sinks:\n  -\n":                          `2:4: sinks[0].type: unknown type`,
		"mutes: [{object: a}]":                   `1:9: mutes[0].until: is missing`,
		"mutes: [{until: 2030-01-01}]":           `1:9: mutes[0]: needs an object or a writer`,
		"mutes: [{until: 01/02/2030}]":           `1:17: mutes[0].until: must be a time such as`,
		"mutes: [{until: ''}]":                   `1:17: mutes[0].until: must be a time`,
		"rules: &a {<<: *a}":                     ` line 1: its YAML aliases expand`,
	} {
		_, err := parse("c.yaml", []byte(text), testCommands)
		if err == nil || !strings.HasPrefix(err.Error(), "c.yaml:"+want) {
			t.Errorf("%q:\n got %v\nwant c.yaml:%s", text, err, want)
		}
	}
}

func TestSpellingsOfATime(t *testing.T) {
	for _, text := range []string{
		"2030-01-31", `"2030/01/31"`, "2030-01-31 00:00", "2030-01-31T02:00:00+0200", "2030-01-30T19:00-05:00",
	} {
		got := mustParse(t, "mutes:\n- object: a\n  until: "+text).Mutes[0].Until
		if !got.Equal(time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)) {
			t.Errorf("%s gave %s", text, got)
		}
	}
}

func TestMergedKeysLoseToWrittenOnes(t *testing.T) {
	f := mustParse(t, "rules:\n  lockout: &base {requests: 9, for: 1m}\n  bypass: {<<: *base, for: 7m}")
	if want := (outage.Settings{Requests: 9, For: 7 * time.Minute, MaxGap: 20 * time.Minute}); f.Rules.Bypass != want {
		t.Errorf("got %+v", f.Rules.Bypass)
	}
}

func TestSinksThatCannotBeBuiltSayWhyAndKeepTheirSecrets(t *testing.T) {
	t.Setenv("EMPTY", "")
	const kafka = "sinks: [{type: kafka, brokers: b, topic: t, "
	for _, c := range []struct{ text, want string }{
		{"sinks: [{type: slack}]", "c.yaml:1:9: sinks[0].url: is missing: set it in the configuration file, or with --slack"},
		{"sinks: [{type: slack, url: {env: EMPTY}}]", "c.yaml:1:28: sinks[0].url: the variable EMPTY holds no value"},
		{"sinks: [{type: slack, url: hunter2}]", "c.yaml:1:9: sinks[0]: the URL must"},
		{kafka + "tls: {caFile: file.go}}]", "sinks[0].tls: file.go holds no PEM certificate"},
		{kafka + "tls: {certFile: c}}]", "needs both"},
		{kafka + "sasl: {username: u, password: hunter2}}]", "the mechanism must be"},
		{kafka + `sasl: {mechanism: SCRAM-SHA-256, username: u, password: "hunter2\a"}}]`, "SCRAM forbids"},
		{kafka + "sasl: {mechanism: oauthbearer, password: hunter2}}]", "either a token file alone"},
		{kafka + "sasl: {mechanism: oauthbearer, tokenUrl: hunter2, username: u, password: p}}]", "must begin with"},
		{kafka + "sasl: {mechanism: plain, tokenFile: t}}]", "oauthbearer only"},
		{kafka + "sasl: {mechanism: aws-msk-iam, username: u, password: hunter2}}]", "takes no username"},
	} {
		_, err := build(mustParse(t, c.text))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s:\n got %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestFlagsCompleteTheFilesSinkOfTheSameName(t *testing.T) {
	f := mustParse(t, "sinks: [{type: slack, remind: 1h}]")
	options, err := build(f, "--slack-webhook-url=http://127.0.0.1/unused")
	if err != nil || len(options.Routes) != 2 || options.Routes[0].Remind != time.Hour || !options.Routes[1].Journal {
		t.Errorf("got %+v, %v", options.Routes, err)
	}
}

func FuzzParse(f *testing.F) {
	example, err := os.ReadFile(examplePath)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(example)
	f.Add([]byte("sinks: [&a {type: slack, headers: {a: b}}, {<<: [*a], name: x}]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := parse("c.yaml", text, testCommands); err != nil && !strings.HasPrefix(err.Error(), "c.yaml:") {
			t.Errorf("an error without a place: %v", err)
		}
	})
}
