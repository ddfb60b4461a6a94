package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks"
	"github.com/tussle/tussle/sinks/outbox"
)

const (
	typeStdout       = "stdout"
	typeSlack        = "slack"
	typeSlackBot     = "slack-bot"
	typeWebhook      = "webhook"
	typeAlertmanager = "alertmanager"
	typePagerDuty    = "pagerduty"
	typeKafka        = "kafka"

	groupWait = 2 * time.Second
)

// sinkType is what sets one type of sink apart.
type sinkType struct {
	keys, required []string
	minSeverity    finding.Severity
	pace           outbox.Pace
	build          func(*builder) (outbox.Sink, error)
}

var sinkTypes = map[string]sinkType{
	typeStdout: {
		keys:        []string{"format", "changes", "remind"},
		minSeverity: finding.Info,
		pace:        outbox.Pace{Batch: 500},
		build:       func(b *builder) (outbox.Sink, error) { return sinks.NewLines(b.stdout, b.Format), nil },
	},
	typeSlack: {
		keys: httpKeys("remind"), required: []string{"url"},
		pace: outbox.Pace{Incidents: true, Fleet: true, GroupWait: groupWait},
		build: func(b *builder) (outbox.Sink, error) {
			endpoint := b.endpoint("")
			if target, err := url.Parse(endpoint.URL); err == nil {
				b.leadsTo(target.Path)
			}
			return sinks.NewSlack(endpoint)
		},
	},
	typeSlackBot: {
		keys: httpKeys("token", "channel", "remind"), required: []string{"token", "channel"},
		pace: outbox.Pace{Incidents: true, Fleet: true, GroupWait: groupWait, GroupInterval: time.Minute},
		build: func(b *builder) (outbox.Sink, error) {
			return sinks.NewSlackBot(b.endpoint("https://slack.com/api"), b.reveal("token", b.Token), b.Channel)
		},
	},
	typeWebhook: {
		keys: httpKeys("secret", "format", "changes", "remind"), required: []string{"url"},
		build: func(b *builder) (outbox.Sink, error) {
			if b.Secret == (SecretRef{}) {
				b.log.Warn().Str("sink", b.Name).Msg("no secret is set (--webhook-secret), so webhook calls are not signed")
			}
			return sinks.NewWebhook(b.endpoint(""), b.Format, strings.Fields(b.reveal("secret", b.Secret))...)
		},
	},
	typeAlertmanager: {
		keys: httpKeys("labels"), required: []string{"url"},
		pace:  outbox.Pace{Resend: time.Minute},
		build: func(b *builder) (outbox.Sink, error) { return sinks.NewAlertmanager(b.endpoint(""), b.Labels) },
	},
	typePagerDuty: {
		keys: httpKeys("routingKey", "remind"), required: []string{"routingKey"},
		minSeverity: finding.Critical,
		pace:        outbox.Pace{Incidents: true, NewsApart: true, GroupWait: groupWait},
		build: func(b *builder) (outbox.Sink, error) {
			if b.Remind > 0 {
				b.log.Warn().Str("sink", b.Name).Msg("the setting remind has no effect while a PagerDuty alert is open: in " +
					"PagerDuty, repeat the escalation policy or set an acknowledgement timeout")
			}
			endpoint := b.endpoint("https://events.pagerduty.com/v2/enqueue")
			routingKey := b.reveal("routingKey", b.RoutingKey)
			b.leadsTo(routingKey)
			return sinks.NewPagerDuty(endpoint, routingKey)
		},
	},
	typeKafka: {
		keys:     []string{"brokers", "topic", "tls", "sasl", "timeout", "format", "changes", "remind"},
		required: []string{"brokers", "topic"},
		pace:     outbox.Pace{Batch: 100},
		build: func(b *builder) (outbox.Sink, error) {
			config, err := b.TLS.build()
			b.check("tls", err)
			mechanism, err := b.SASL.build()
			b.check("sasl", err)
			brokers := strings.Fields(strings.ReplaceAll(strings.Join(b.Brokers, " "), ",", " "))
			topic := sinks.Topic{Name: b.Topic, Brokers: brokers, TLS: config, SASL: mechanism, Timeout: b.Timeout}
			return sinks.NewKafka(topic, b.Format)
		},
	},
}

func httpKeys(own ...string) []string { return append(own, "url", "headers", "tls", "timeout") }

// builder makes one sink, and keeps the first problem that it meets.
type builder struct {
	*Sink
	doc         *document
	stdout      io.Writer
	log         zerolog.Logger
	err         error
	destination string
}

// leadsTo takes the key that picks a channel or a service. Its issuer makes it long and random, so a few bytes of its
// hash give nothing away.
func (b *builder) leadsTo(key string) {
	sum := sha256.Sum256([]byte(key))
	b.destination = fmt.Sprintf("%x", sum[:4])
}

func (b *builder) route() (outbox.Route, error) {
	kind := sinkTypes[b.Type]
	for _, key := range kind.required {
		if fieldsOf(b.Sink)[key].IsZero() {
			b.check(key, errMissing(b.Sink, key))
		}
	}
	if b.err != nil {
		return outbox.Route{}, b.err
	}
	sink, err := kind.build(b)
	b.check("", err)
	b.MinSeverity = cmp.Or(b.MinSeverity, kind.minSeverity, finding.Warning)
	return outbox.Route{
		Name: b.Name, Sink: sink, Destination: b.destination, Filter: b.Filter, Pace: kind.pace,
		Journal: b.Type == typeStdout, Changes: b.Changes, Remind: b.Remind,
	}, b.err
}

func (b *builder) check(key string, err error) {
	switch {
	case err == nil || b.err != nil:
	case b.key == "":
		b.err = fmt.Errorf("sink %s: %w", strings.TrimSuffix(b.Name+": "+key, ": "), err)
	default:
		b.err = b.doc.errorFor(strings.TrimSuffix(b.key+"."+key, "."), err.Error())
	}
}

func (b *builder) reveal(key string, ref SecretRef) string {
	secret, err := ref.resolve()
	b.check(key, err)
	return string(secret)
}

func (b *builder) endpoint(defaultURL string) sinks.Endpoint {
	endpoint := sinks.Endpoint{URL: cmp.Or(b.reveal("url", b.URL), defaultURL), Header: http.Header{}, Timeout: b.Timeout}
	for name, value := range b.Headers {
		endpoint.Header.Set(name, b.reveal("headers."+name, value))
	}
	var err error
	endpoint.TLS, err = b.TLS.build()
	b.check("tls", err)
	return endpoint
}

// Outbox builds the sinks and mutes that the file and the flags describe. It opens no connection.
func (f *File) Outbox(flags SinkFlags, stdout io.Writer, log zerolog.Logger) (outbox.Options, error) {
	options := outbox.Options{Mutes: f.Mutes, Log: log}
	var problems []error
	for _, sink := range flags.overlay(f.Sinks) {
		route, err := (&builder{Sink: &sink, doc: f.doc, stdout: stdout, log: log}).route()
		options.Routes = append(options.Routes, route)
		problems = append(problems, err)
	}
	for i, mute := range f.Mutes {
		if mute.Until.Before(time.Now()) {
			log.Warn().Msg(f.doc.errorFor(fmt.Sprintf("mutes[%d].until", i), "this mute has expired").Error())
		}
	}
	return options, errors.Join(problems...)
}
