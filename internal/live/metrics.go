package live

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

const (
	webhookPrefix = "apiserver_admission_webhook_"
	startMetric   = "process_start_time_seconds"
	// An idle apiserver's page has 2 MB, and a large cluster's tens. Only the lines on webhooks are kept.
	maxPage, maxKept, maxLine = 256 << 20, 8 << 20, 1 << 20
)

// counters is one apiserver's totals since it started.
type counters struct {
	// started tells the apiservers behind one address apart, and one from itself before a restart.
	started float64
	calls   fact.CallCounts
}

// readCounters takes a page in Prometheus' text format.
func readCounters(page io.Reader) (counters, error) {
	kept, err := webhookLines(page)
	if err != nil {
		return counters{}, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(kept)
	if err != nil {
		return counters{}, errors.New("the page is not in Prometheus' format")
	}
	started := families[startMetric].GetMetric()
	if len(started) != 1 {
		return counters{}, errors.New("the page does not say which apiserver it is from")
	}
	read := counters{started: started[0].GetUntyped().GetValue(), calls: fact.CallCounts{}}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	for _, series := range samples {
		if calls := callsIn(series.Metric, float64(series.Value)); calls != (fact.Calls{}) {
			callee := calleeOf(series.Metric)
			read.calls[callee] = read.calls[callee].Plus(calls)
		}
	}
	return read, err
}

// webhookLines leaves out the TYPE comments too, so each series of a histogram is read as a plain number.
func webhookLines(page io.Reader) (*bytes.Buffer, error) {
	var kept bytes.Buffer
	limited := &io.LimitedReader{R: page, N: maxPage}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, maxLine)
	for lines.Scan() && kept.Len() < maxKept {
		if line := lines.Bytes(); bytes.HasPrefix(line, []byte(webhookPrefix)) || bytes.HasPrefix(line, []byte(startMetric)) {
			kept.Write(line)
			kept.WriteByte('\n')
		}
	}
	if limited.N == 0 || kept.Len() >= maxKept {
		return nil, errors.New("the page is too large")
	}
	return &kept, lines.Err()
}

func calleeOf(labels model.Metric) fact.Callee {
	callee := fact.Callee{Webhook: words.Intern(string(labels["name"])), Kind: object.Validating.Kind}
	if labels["type"] == "admit" {
		callee.Kind = object.Mutating.Kind
	}
	return callee
}

// callsIn says what one series counts. Each outcome has a counter of its own: a page is not written at one
// instant, so the difference between two counters would show calls that never were.
func callsIn(labels model.Metric, value float64) (calls fact.Calls) {
	if math.IsNaN(value) || value < 0 || value > math.MaxInt64/(1<<20) {
		return calls
	}
	n := int(value)
	switch strings.TrimPrefix(string(labels[model.MetricNameLabel]), webhookPrefix) {
	case "request_total":
		if labels["rejected"] == "false" && labels["code"] == "200" {
			calls.Allowed = n
		} else if labels["rejected"] == "false" {
			calls = failedWith(labels["code"], n)
		}
	case "rejection_count":
		if labels["error_type"] == "calling_webhook_error" {
			calls = failedWith(labels["rejection_code"], n)
			calls.Rejected = n
		} else {
			calls.Denied = n
		}
	case "fail_open_count":
		calls.Unchecked = n
	case "admission_duration_seconds_sum":
		calls.Seconds = value
	case "admission_duration_seconds_bucket":
		calls = slowerThan(labels["le"], n)
	}
	return calls
}

// failedWith leaves out the codes that the apiserver gives its own errors: 503 stands for any that has no status.
func failedWith(code model.LabelValue, n int) fact.Calls {
	switch code {
	case "404":
		return fact.Calls{NotFound: n}
	case "500", "503", "504":
		return fact.Calls{}
	}
	return fact.Calls{BadStatus: n}
}

// slowerThan takes a bucket of the calls that were done in time from the bucket of all.
func slowerThan(bound model.LabelValue, n int) fact.Calls {
	switch strings.TrimSuffix(string(bound), ".0") {
	case "+Inf":
		return fact.Calls{Slow: n, VerySlow: n, Stalled: n}
	case "1":
		return fact.Calls{Slow: -n}
	case "2.5":
		return fact.Calls{VerySlow: -n}
	case "10":
		return fact.Calls{Stalled: -n}
	}
	return fact.Calls{}
}
