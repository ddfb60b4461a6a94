package acceptance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"

	"github.com/tussle/tussle/internal/broker/brokertest"
)

// fetcher reads a partition up to an offset, and does nothing with the messages.
type fetcher func(ctx context.Context, broker *brokertest.Broker, partition int, end int64) error

func fetchWithReader(ctx context.Context, broker *brokertest.Broker, partition int, end int64) error {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: broker.ListenAddrs(), Topic: brokertest.Topic, Partition: partition, QueueCapacity: 1000,
	})
	// Closing waits for an idle fetch, which is no part of the work.
	defer func() { go func() { _ = reader.Close() }() }()
	for {
		if message, err := reader.FetchMessage(ctx); err != nil || message.Offset == end-1 {
			return err
		}
	}
}

func fetchWithClient(ctx context.Context, broker *brokertest.Broker, partition int, end int64) error {
	client := &kafka.Client{Addr: kafka.TCP(broker.ListenAddrs()...), Transport: broker.Transport()}
	for offset := int64(0); offset < end; {
		response, err := client.Fetch(ctx, &kafka.FetchRequest{
			Topic: brokertest.Topic, Partition: partition, Offset: offset, MinBytes: 1, MaxBytes: 1 << 20,
		})
		for err == nil {
			var record *kafka.Record
			if record, err = response.Records.ReadRecord(); err == nil {
				offset = record.Offset + 1
				_, err = record.Value.(io.WriterTo).WriteTo(io.Discard)
				err = errors.Join(err, record.Value.Close())
			}
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

// BenchmarkRate reads a backlog of 1 GB, with a fight in every fifth part of it, beside loops that
// only fetch. Each figure is the best of three runs. watch is timed from its start to its exit.
func BenchmarkRate(b *testing.B) {
	const copies, partitions, runs = 70, 4, 3
	broker, busy, fight := brokertest.Start(b, partitions), capture(b, "busy"), capture(b, "selector-fight")
	events, size := 0, 0
	for i := range copies {
		begins := timeOf(busy[0]).Add(time.Duration(i-copies) * 130 * time.Second)
		log := moved(busy, begins)
		if i%5 == 0 {
			log = inOrder(log, moved(renamed(fight, i), begins))
		}
		// The keys are for group mode, which needs a partition to itself for each cluster.
		records := spread(log, partitions)
		for _, record := range records {
			record.Key, events, size = fmt.Append(nil, record.Partition), events+1, size+len(record.Value)
		}
		broker.Produce(records...)
	}
	fetch := func(with fetcher) func(int) {
		return func(int) {
			readers, ctx := errgroup.WithContext(b.Context())
			for _, partition := range broker.PartitionInfos(brokertest.Topic) {
				readers.Go(func() error { return with(ctx, broker, int(partition.Partition), partition.HighWatermark) })
			}
			check(b, readers.Wait())
		}
	}
	single := func(run int) {
		p := watchDurably(b, broker, "--kafka-group", fmt.Sprint("single", run))
		p.awaitRecords(events)
		p.terminate()
		if fights := strings.Count(p.stdout.String(), `"kind":"oscillation","severity":"critical","status":"firing"`); fights < copies/5 {
			b.Fatalf("%d of %d fights were found", fights, copies/5)
		}
	}
	member := func(run int) {
		p := join(b, broker, newReceiver(b), "--kafka-group", fmt.Sprint("member", run))
		p.awaitRecords(events)
		p.terminate()
	}
	rates := map[string][]float64{}
	for run := range runs {
		for name, read := range map[string]func(int){"Reader": fetch(fetchWithReader), "Client": fetch(fetchWithClient), "watch": single, "member": member} {
			started := time.Now()
			read(run)
			rates[name] = append(rates[name], float64(events)/time.Since(started).Seconds())
		}
	}
	b.Logf("%d events of %d bytes on average", events, size/events)
	b.ReportMetric(0, "ns/op")
	for name, rate := range rates {
		b.ReportMetric(slices.Max(rate), name+"-events/s")
	}
	for _, peer := range []string{"Reader", "Client"} {
		b.ReportMetric(100*slices.Max(rates["watch"])/slices.Max(rates[peer]), "%-of-"+peer)
	}
}
