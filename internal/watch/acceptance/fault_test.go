//go:build long

package acceptance

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tussle/tussle/internal/broker/brokertest"
)

var seed = flag.Uint64("seed", 1, "chooses the clusters' logs and the faults")

var troubles = []string{
	"selector-fight", "gitops-cabundle", "replicas", "recreate-loop", "apply-conflict",
	"gatekeeper-fargate", "fail-open", "hwameistor", "calm",
}

// fleet returns the events of many clusters, each of which has some trouble and then calms down.
// They are shuffled together, with each cluster's in order and on one partition.
func fleet(t *testing.T, random *rand.Rand, clusters, partitions int) (records []*kgo.Record) {
	var logs [][][]byte
	for _, name := range troubles {
		log := inOrder(capture(t, name))
		logs = append(logs, append(log, aftermath(log)...))
	}
	type timed struct {
		due    float64
		record *kgo.Record
	}
	var all []timed
	for i := range clusters {
		log, begins := logs[random.IntN(len(logs))], random.Float64()
		for j, record := range keyed(fmt.Sprint("cluster-", i), i%partitions, log) {
			all = append(all, timed{begins + float64(j)/float64(len(log)), record})
		}
	}
	slices.SortFunc(all, func(a, b timed) int { return cmp.Compare(a.due, b.due) })
	for _, event := range all {
		records = append(records, event.record)
	}
	return records
}

func share(records []*kgo.Record, i, of int) []*kgo.Record {
	return records[len(records)*i/of : len(records)*(i+1)/of]
}

// flaky answers 429, 500 or nothing to about a third of the requests.
func flaky(hook *receiver, random *rand.Rand) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, request *http.Request) bool {
		hook.Lock()
		roll := random.IntN(12)
		hook.Unlock()
		switch roll {
		case 0:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case 1:
			w.WriteHeader(http.StatusInternalServerError)
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			<-request.Context().Done()
		}
		return roll <= 3
	}
}

func TestLongKillsAndOutagesLoseNothing(t *testing.T) {
	const kills, partitions = 60, 4
	random, data := rand.New(rand.NewPCG(*seed, 0)), kfake.DataDir(t.TempDir())
	records := fleet(t, random, 40, partitions)
	b, hook := brokertest.Start(t, partitions, data), newReceiver(t)
	port := kfake.Ports(int(netip.MustParseAddrPort(b.ListenAddrs()[0]).Port()))
	hook.misbehave = flaky(hook, rand.New(rand.NewPCG(*seed, 1)))
	flags := hook.flags("--state-dir", t.TempDir(), "--kafka-cluster-from", "key")
	// The moments are the point of this test, so it has to sleep.
	moment := func() { time.Sleep(time.Duration(random.Int64N(int64(600 * time.Millisecond)))) }

	p := watchKafka(t, b, flags...)
	awaitCommits(t, b)
	for i := range kills {
		b.Produce(share(records, i, kills)...)
		moment()
		if i%6 == 5 {
			b.Close()
			moment()
			b = brokertest.Start(t, partitions, data, port)
			moment()
		}
		if p.kill(); p.cmd.ProcessState.Exited() {
			t.Fatalf("watch had exited by itself:\n%s", &p.stderr)
		}
		if i == kills-1 {
			hook.update(func() { hook.misbehave = nil })
			t.Logf("messages delivered amid the faults: %d", hook.count())
		}
		p = watchKafka(t, b, flags...)
	}
	findings := scan(t, records)
	hook.agreesWith(findings)
	awaitCommits(t, b)
	p.terminate()
	repeats := hook.agreesWith(findings)
	t.Logf("events: %d, findings: %d, messages: %d, of which repeats: %d", len(records), len(findings), hook.count(), repeats)
	if repeats > kills {
		t.Errorf("%d repeats after %d kills", repeats, kills)
	}
}

func TestLongFleetSurvivesMembersComingAndGoing(t *testing.T) {
	const rounds, partitions = 24, 12
	random := rand.New(rand.NewPCG(*seed, 0))
	records := fleet(t, random, 200, partitions)
	b, hook := brokertest.Start(t, partitions), newReceiver(t)
	members := [3]*process{join(t, b, hook)}
	// kfake may never expire a member that goes while it is joining, and so keeps its partitions from the others.
	awaitStable := func() {
		running := len(slices.DeleteFunc(slices.Clone(members[:]), func(p *process) bool { return p == nil }))
		awaitGroup(t, b, "a stable group", func(g *kfake.GroupInfo) bool { return g.State == "Stable" && len(g.Members) == running })
	}
	var joins, leaves, kills int
	for i := range rounds {
		b.Produce(share(records, i, rounds)...)
		time.Sleep(time.Duration(random.Int64N(int64(3 * time.Second))))
		absent, chosen := slices.Index(members[:], nil), random.IntN(len(members))
		switch {
		case absent >= 0 && (members[chosen] == nil || random.IntN(3) > 0):
			members[absent], joins = join(t, b, hook), joins+1
			members[absent].logs(`serving metrics`)
		case members[chosen] != nil && kills > leaves:
			awaitStable()
			members[chosen].terminate()
			members[chosen], leaves = nil, leaves+1
		case members[chosen] != nil:
			awaitStable()
			members[chosen].kill()
			members[chosen], kills = nil, kills+1
		}
		b.Compact()
	}
	t.Logf("joins: %d, leaves: %d, kills: %d, messages meanwhile: %d", joins, leaves, kills, hook.count())
	for i := range members {
		if members[i] == nil {
			members[i] = join(t, b, hook)
		}
	}
	findings := scan(t, records)
	hook.agreesWith(findings)
	awaitCommits(t, b)
	for _, member := range members {
		member.terminate()
	}
	repeats := hook.agreesWith(findings)
	t.Logf("events: %d, findings: %d, messages: %d, of which repeats: %d", len(records), len(findings), hook.count(), repeats)
}

func (r *receiver) count() int {
	r.Lock()
	defer r.Unlock()
	return len(r.calls)
}
