package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/spelling"
	"github.com/tussle/tussle/sinks"
	"github.com/tussle/tussle/sinks/outbox"
)

// Sink is one destination, and what is sent to it. Which keys apply depends on its type.
type Sink struct {
	Type   string        `yaml:"type"`
	Name   string        `yaml:"name"`
	Remind time.Duration `yaml:"remind"`
	outbox.Filter

	Format  sinks.Format `yaml:"format"`
	Changes bool         `yaml:"changes"`

	URL     SecretRef            `yaml:"url"`
	Headers map[string]SecretRef `yaml:"headers"`
	Timeout time.Duration        `yaml:"timeout"`
	TLS     TLS                  `yaml:"tls"`

	Secret     SecretRef         `yaml:"secret"`
	Token      SecretRef         `yaml:"token"`
	Channel    string            `yaml:"channel"`
	RoutingKey SecretRef         `yaml:"routingKey"`
	Labels     map[string]string `yaml:"labels"`
	Brokers    []string          `yaml:"brokers"`
	Topic      string            `yaml:"topic"`
	SASL       SASL              `yaml:"sasl"`

	// key is the sink's path in the file, if it comes from there.
	key string
}

var (
	commonKeys = []string{"type", "name", "minSeverity", "kinds", "clusters", "objects", "namespaces", "writers", "owners"}
	sinkName   = regexp.MustCompile(`^[\w.-]{1,63}$`)
)

func (s *Sink) validate(d *document) {
	kind, ok := sinkTypes[s.Type]
	if !ok {
		hint := spelling.Hint(s.Type, slices.Collect(maps.Keys(sinkTypes)))
		d.fail(s.key+".type", fmt.Sprintf("unknown type of sink %.60q%s", s.Type, hint))
		return
	}
	allowed := slices.Concat(commonKeys, kind.keys)
	for _, key := range slices.Sorted(slices.Values(fieldsOf(s).names())) {
		if d.places[s.key+"."+key] != nil && !slices.Contains(allowed, key) {
			d.fail(s.key+"."+key, fmt.Sprintf("a sink of type %s takes only %s", s.Type, strings.Join(allowed, ", ")))
		}
	}
	s.Name = cmp.Or(s.Name, s.Type)
	if !sinkName.MatchString(s.Name) {
		d.fail(s.key+".name", "must be up to 63 letters, digits, dots, dashes and underscores")
	}
	if _, reserved := sinkTypes[s.Name]; reserved && s.Name != s.Type {
		d.fail(s.key+".name", "is reserved for a sink of that type")
	}
	if s.Remind != 0 && s.Remind < time.Second {
		d.fail(s.key+".remind", "must be at least 1s, or 0 for no reminders")
	}
	if s.Timeout < 0 {
		d.fail(s.key+".timeout", "must not be negative")
	}
	validateKinds(d, s.key, s.Kinds)
}

func validateMute(d *document, key string, m outbox.Mute) {
	if m.Object+m.Namespace+m.Writer+m.Cluster+m.Owner == "" {
		d.fail(key, `needs an object or a writer, or a namespace, a cluster or an owner; "*" matches any`)
	}
	if m.Until.IsZero() {
		d.fail(key+".until", "is missing: every mute expires")
	}
	validateKinds(d, key, m.Kinds)
}

func validateKinds(d *document, key string, kinds []finding.Kind) {
	var known []string
	for _, kind := range finding.Kinds() {
		known = append(known, string(kind))
	}
	for i, kind := range kinds {
		if !slices.Contains(known, string(kind)) {
			reason := fmt.Sprintf("unknown kind %.60q%s", kind, spelling.Hint(string(kind), known))
			d.fail(fmt.Sprintf("%s.kinds[%d]", key, i), reason)
		}
	}
}

// sinkFlag is a flag that sets one key of the sink that is named after its type.
type sinkFlag struct{ name, sinkType, key, usage string }

var sinkFlags = []sinkFlag{
	{"slack-webhook-url", typeSlack, "url", "post alerts to the Slack incoming webhook at `URL`"},
	{"slack-bot-token", typeSlackBot, "token", "post alerts with this Slack bot `TOKEN`, and update each message later"},
	{"slack-channel", typeSlackBot, "channel", "the Slack bot's `CHANNEL`"},
	{"webhook-url", typeWebhook, "url", "post alerts as JSON to `URL`"},
	{"webhook-secret", typeWebhook, "secret", "sign the JSON posts with this Standard Webhooks `SECRET` (whsec_...)"},
	{"alertmanager-url", typeAlertmanager, "url", "send alerts to the Alertmanager at `URL`"},
	{"pagerduty-routing-key", typePagerDuty, "routingKey", "send critical alerts to the PagerDuty integration `KEY`"},
}

// SinkFlags holds the sinks that flags describe, by type.
type SinkFlags map[string]*Sink

// AddSinkFlags defines the flags that describe sinks.
func AddSinkFlags(flags *pflag.FlagSet) SinkFlags {
	described := SinkFlags{}
	for _, flag := range sinkFlags {
		if described[flag.sinkType] == nil {
			described[flag.sinkType] = &Sink{}
		}
		switch field := fieldsOf(described[flag.sinkType])[flag.key].Addr().Interface().(type) {
		case *SecretRef:
			SecretVar(flags, &field.literal, flag.name, flag.usage)
		case *string:
			flags.StringVar(field, flag.name, "", flag.usage)
		}
	}
	return described
}

// overlay lays the flags over the file's sinks of the same names, and adds those that it lacks.
func (s SinkFlags) overlay(fromFile []Sink) []Sink {
	all := slices.Clone(fromFile)
	named := func(name string) *Sink {
		at := slices.IndexFunc(all, func(sink Sink) bool { return sink.Name == name })
		if at < 0 {
			at = len(all)
			all = append(all, Sink{Name: name, Type: name})
		}
		return &all[at]
	}
	if !slices.ContainsFunc(all, func(sink Sink) bool { return sink.Type == typeStdout }) {
		named(typeStdout)
	}
	for _, flag := range sinkFlags {
		if value := fieldsOf(s[flag.sinkType])[flag.key]; !value.IsZero() {
			fieldsOf(named(flag.sinkType))[flag.key].Set(value)
		}
	}
	return all
}

func errMissing(sink *Sink, key string) error {
	for _, flag := range sinkFlags {
		if flag.sinkType == sink.Name && flag.key == key {
			return fmt.Errorf("is missing: set it in the configuration file, or with --%s", flag.name)
		}
	}
	return errors.New("is missing")
}
