package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/spf13/pflag"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/cloud"
	"github.com/tussle/tussle/ingest/files"
	"github.com/tussle/tussle/ingest/follow"
	"github.com/tussle/tussle/ingest/kafka"
	"github.com/tussle/tussle/internal/config"
	"github.com/tussle/tussle/internal/live"
	"github.com/tussle/tussle/internal/service"
	"github.com/tussle/tussle/internal/timetext"
)

// sourceFlags chooses what watch reads.
type sourceFlags struct {
	kafka     kafkaFlags
	listen    config.Listen
	files     []string
	pull      []string
	pullSince string
	watchAPI  bool
	api       *kubeFlags
}

func (f *sourceFlags) register(flags *pflag.FlagSet) {
	f.kafka.register(flags)
	f.listen.AddFlags(flags)
	flags.StringArrayVar(&f.files, "file", nil,
		"follow the audit log at `PATH` through rotation, or read standard input (-); may be repeated")
	flags.StringArrayVar(&f.pull, "pull", nil, "poll a managed cluster's log at `URL`: eks://CLUSTER?region=REGION, "+
		"aks://WORKSPACE/CLUSTER or gke://PROJECT/LOCATION/CLUSTER; may be repeated")
	flags.StringVar(&f.pullSince, "pull-since", "15m", "on the first start, read the cloud's log from `TIME` on")
	flags.BoolVar(&f.watchAPI, "kube", false, "watch a cluster's API, with or without its audit events")
	f.api = addKubeFlags(flags)
}

// delay is the longest that any of the clouds may take to pass on an event.
func (f *sourceFlags) delay() (longest time.Duration) {
	for _, url := range f.pull {
		longest = max(longest, cloud.Delay(url))
	}
	return longest
}

// open adds the sources to a service's options.
func (f *sourceFlags) open(ctx context.Context, stdin io.Reader, o *service.Options) (err error) {
	o.StateTopic = f.kafka.stateTopic
	o.AuditDelay = f.delay()
	if f.kafka.given() {
		if o.Kafka, err = f.kafka.source(o.Log); err != nil {
			return err
		}
		o.Streams = append(o.Streams, o.Kafka)
	}
	pulled, err := f.clouds(ctx, o.Log)
	if err != nil {
		return err
	}
	o.Streams = append(o.Streams, pulled...)
	for i, path := range f.files {
		same := func(earlier string) bool { return filepath.Clean(earlier) == filepath.Clean(path) }
		switch {
		case slices.ContainsFunc(f.files[:i], same):
			return fmt.Errorf("--file %s is given twice", path)
		case path == "-":
			o.Streams = append(o.Streams, &files.Pipe{Name: "stdin", Reader: stdin})
		default:
			o.Streams = append(o.Streams, &follow.Follower{Path: path, Log: o.Log})
		}
	}
	if f.listen.Addr != "" {
		if o.Listener, err = f.listen.Open(o.Log); err != nil {
			return err
		}
		o.Listener.ClusterField = o.ClusterField
		o.Streams = append(o.Streams, o.Listener)
	}
	if !f.watchAPI {
		return nil
	}
	if o.API, err = f.api.connect(ctx); err != nil {
		return err
	}
	if len(o.Streams) == 0 {
		o.Cluster = cmp.Or(o.Cluster, o.API.Context)
	} else if o.Cluster == "" {
		o.Log.Warn().Msg("--kube assumes that audit events without a cluster name come from its cluster: " +
			"if this cluster's events do have a name, give it with --cluster")
	}
	o.Cluster = cmp.Or(o.Cluster, "default")
	return nil
}

func (f *sourceFlags) clouds(ctx context.Context, log zerolog.Logger) ([]ingest.Stream, error) {
	now := time.Now()
	since, err := timetext.Moment(f.pullSince, time.UTC, now, false)
	if err != nil {
		return nil, fmt.Errorf("--pull-since: %w", err)
	}
	if since.IsZero() || since.After(now) {
		return nil, fmt.Errorf("--pull-since: %q is not a time in the past, such as 15m", f.pullSince)
	}
	streams, err := cloud.Streams(ctx, f.pull, since, log)
	if err != nil {
		return nil, fmt.Errorf("--pull %w", err)
	}
	return streams, nil
}

// lasting names the sources that will still be there after a restart, which a pipe will not. The API may be nil.
func (f *sourceFlags) lasting(api *live.Connection) []string {
	sources := slices.Concat(f.pull, []string{f.listen.Addr})
	for _, path := range f.files {
		if info, err := os.Stat(path); path != "-" && (err != nil || info.Mode().IsRegular()) {
			sources = append(sources, absolute(path))
		}
	}
	if f.kafka.given() {
		sources = append(sources, fmt.Sprint(tidyList(f.kafka.brokers), tidyList(f.kafka.topics), f.kafka.group))
	}
	if api != nil {
		sources = append(sources, api.Context+" "+api.Server)
	}
	return tidyList(sources)
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && path != "" {
		return whole
	}
	return path
}

// kafkaFlags describes the Kafka source of watch.
type kafkaFlags struct {
	brokers, topics   []string
	group, stateTopic string
	start             *oneOf
	clusterFrom       kafka.ClusterFrom
	session           time.Duration
	security          config.KafkaSecurity
}

func (f *kafkaFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.brokers, "kafka-brokers", nil,
		"read from the Kafka brokers in this `LIST` of host:port, separated by commas")
	flags.StringSliceVar(&f.topics, "kafka-topic", nil, "the `TOPIC` that holds audit events; may be repeated")
	flags.StringVar(&f.group, "kafka-group", "tussle", "the `NAME` of the consumer group")
	f.start = newChoice(flags, "kafka-start", "the `OFFSET` at which a new consumer group starts", "oldest", "newest")
	flags.Func("kafka-cluster-from", "the `PART` of a message that names its cluster: key, topic, header:NAME or none "+
		"(default header:cluster, or key in group mode)",
		func(part string) error { return f.clusterFrom.UnmarshalText([]byte(part)) })
	flags.StringVar(&f.stateTopic, "kafka-state-topic", "",
		"run in group mode: share the partitions with other members, and keep the state in this compacted `TOPIC`")
	flags.DurationVar(&f.session, "kafka-session-timeout", 10*time.Second,
		"hand a member's partitions to the others once it has not responded for this `PERIOD`")
	f.security.AddFlags(flags)
}

func (f *kafkaFlags) given() bool { return len(f.brokers)+len(f.topics) > 0 || f.stateTopic != "" }

func (f *kafkaFlags) source(log zerolog.Logger) (*kafka.Source, error) {
	source := &kafka.Source{
		Brokers: tidyList(f.brokers), Topics: tidyList(f.topics), Group: f.group, Session: f.session, Log: log,
		FromNewest: f.start.value == "newest",
	}
	switch {
	case len(source.Brokers) == 0 || len(source.Topics) == 0:
		return nil, errors.New("reading Kafka needs both --kafka-brokers and --kafka-topic")
	case slices.ContainsFunc(source.Brokers, func(broker string) bool { return strings.ContainsAny(broker, "/@") }):
		return nil, errors.New("--kafka-brokers takes host:port, with no scheme or credentials; " +
			"see --kafka-tls and --kafka-sasl-mechanism")
	case f.group == "":
		return nil, errors.New("--kafka-group cannot be empty")
	case f.session < 100*time.Millisecond:
		return nil, errors.New("--kafka-session-timeout must be at least 100ms; most brokers want 6s")
	case slices.Contains(source.Topics, f.stateTopic):
		return nil, errors.New("--kafka-state-topic must be a topic of its own")
	}
	// Many shippers key messages at random or by host, and a cluster split by such keys shows no fight.
	// Only group mode can count on the key, since it needs one that names the cluster anyway.
	source.ClusterFrom = cmp.Or(f.clusterFrom, "header:cluster")
	if f.stateTopic != "" {
		source.ClusterFrom = cmp.Or(f.clusterFrom, "key")
	}
	tlsConfig, mechanism, err := f.security.Build()
	if err != nil {
		return nil, err
	}
	source.Transport = &kafkago.Transport{
		ClientID: "tussle", TLS: tlsConfig, SASL: mechanism,
		MetadataTopics: tidyList(append([]string{f.stateTopic}, source.Topics...)),
	}
	return source, nil
}

// tidyList sorts a list, and drops blanks and repeats.
func tidyList(list []string) (tidy []string) {
	for _, item := range list {
		if item = strings.TrimSpace(item); item != "" {
			tidy = append(tidy, item)
		}
	}
	slices.Sort(tidy)
	return slices.Compact(tidy)
}
