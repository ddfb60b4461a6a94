package ingest

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tussle/tussle/internal/exportform"
)

// choppedReader returns its text in pieces of random size, so that block borders fall anywhere.
type choppedReader struct {
	text   io.Reader
	random *rand.Rand
}

func (c choppedReader) Read(p []byte) (int, error) {
	return c.text.Read(p[:min(len(p), 1+c.random.IntN(3000))])
}

// decodePieces reads text as a live stream.
func decodePieces(t testing.TB, text string, needles []string, random *rand.Rand) reading {
	t.Helper()
	var r reading
	decoder := NewDecoder(Options{Needles: needles})
	err := readPieces(choppedReader{strings.NewReader(text), random}, "in", func(piece []byte, at Position) error {
		r.Add(decoder.Decode(piece, "", at, r.keep))
		return nil
	}, func(p Problem) { r.report(p.Position, p.Reason) })
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r reading) holding(needles []string) reading {
	lines := r.native()
	var kept reading
	for i, event := range r.events {
		if slices.ContainsFunc(needles, func(needle string) bool { return strings.Contains(lines[i], needle) }) {
			kept.events = append(kept.events, event)
		}
	}
	return kept
}

func TestTheFastPathAgreesWithPlainDecoding(t *testing.T) {
	var pool []exportform.Event
	for _, name := range []string{"fail-open", "gatekeeper-fargate", "hwameistor", "calm"} {
		pool = append(pool, captureOf(t, "captures/"+name+".jsonl")...)
	}
	forms := exportform.All()
	for seed := range 2 * len(forms) {
		random, form := rand.New(rand.NewPCG(uint64(seed), 1)), forms[seed%len(forms)]
		var events []exportform.Event
		for range 40 {
			event := pool[random.IntN(len(pool))]
			if random.IntN(2) == 0 {
				event = exportform.Respell(event, random)
			}
			events = append(events, event)
		}
		text := form.Text(events)
		want, unskipped := plainlyDecoded(t, events).holding(usualNeedles), decodeText(text, nil)
		for _, got := range []reading{decodeText(text, usualNeedles), decodePieces(t, text, usualNeedles, random)} {
			got.expect(t, "40 events", "")
			sameEvents(t, want, got.holding(usualNeedles))
			if diff := cmp.Diff(unskipped.Spans, got.Spans); diff != "" {
				t.Errorf("spans differ:\n%s", diff)
			}
		}
		if t.Failed() {
			t.Fatalf("seed %d, form %s", seed, form.Name)
		}
	}
}

func TestNeedleSetAgreesWithContains(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	word := func(size int) string {
		b := make([]byte, size)
		for i := range b {
			b[i] = "ab"[random.IntN(2)]
		}
		return string(b)
	}
	for range 5000 {
		needles, text := []string{word(7 + random.IntN(8)), word(11 + random.IntN(8))}, word(random.IntN(300))
		want := strings.Contains(text, needles[0]) || strings.Contains(text, needles[1])
		if got := newNeedleSet(needles).in([]byte(text)); got != want {
			t.Fatalf("%v in %s: got %v", needles, text, got)
		}
	}
}

func TestWordwiseSearchesAgreeWithPlainOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	parts := []string{`\\`, `\"`, `\"`, "a", "#", "]", "é", "xxxxxxxxx", "\xdd\xff"}
	for range 20_000 {
		text := []byte(`"`)
		for range random.IntN(80) {
			text = append(text, parts[random.IntN(len(parts))]...)
		}
		text = append(text, []string{`"`, `\u0041"`, `u"`}[random.IntN(3)]...)
		text = append(text, `,"more","and more"`[:random.IntN(18)]...)
		var raw json.RawMessage
		if err := json.NewDecoder(bytes.NewReader(text)).Decode(&raw); err != nil {
			t.Fatal(err)
		}
		if end, ok := skipString(text, 0); !ok || end != len(raw) {
			t.Fatalf("%s ends at %d, want %d", text, end, len(raw))
		}
		if got, want := indexUnicodeEscape(text), bytes.Index(text, []byte(`\u`)); got != want {
			t.Fatalf(`\u in %s is at %d, want %d`, text, got, want)
		}
	}
}
