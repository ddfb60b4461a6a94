// Package kubectl reads what "kubectl get" prints as JSON or YAML: a watch, with or without its events,
// or several dumps in a row.
package kubectl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/ingest"
	"github.com/tussle/tussle/ingest/internal/unpack"
	"github.com/tussle/tussle/internal/yamljson"
)

const (
	// HeadSize is how much of a text IsOutput needs.
	HeadSize = 4096
	// maxDocumentMiB is for one List of a large cluster's objects.
	maxDocumentMiB = 256
)

var (
	// A prompt, a date or a Markdown fence may stand before the first document.
	opening = regexp.MustCompile(`^\x{FEFF}?([^{\[\n]{0,200}\n){0,4}?(` +
		`[\s\[]*\{\s*"(apiVersion"|kind"|object":\s*\{\s*"apiVersion"|type":\s*"(ADDED|MODIFIED|DELETED)")|` +
		`apiVersion: |kind: |object:\s+apiVersion: |type: (ADDED|MODIFIED|DELETED))`)
	auditMark = regexp.MustCompile(`(?i)audit\.k8s\.io/|auditID|protoPayload`)
	yamlKey   = regexp.MustCompile(`^[A-Za-z][\w.-]*:(\s|$)`)

	errBroken   = errors.New("cut short, or not valid JSON or YAML")
	errTooLarge = fmt.Errorf("a document is larger than the limit of %d MiB", maxDocumentMiB)
	errManifest = errors.New(
		`it has no resourceVersion, so it is no output of kubectl get: for manifests, use "tussle check"`)
)

// IsOutput reports whether a text begins as Kubernetes objects do.
func IsOutput(head []byte) bool { return opening.Match(head) && !auditMark.Match(head) }

// reader finds the objects in one text.
type reader struct {
	visit func(ingest.Object) error
	tally *ingest.Tally

	document []byte
	start    ingest.Position
	// keys has the top-level keys so far, if the document is YAML.
	keys []string
}

// Read visits the objects in a text, and counts them and the bad documents in tally. It returns the size of the text.
func Read(text io.Reader, source string, tally *ingest.Tally, visit func(ingest.Object) error) (size int64) {
	r := reader{visit: visit, tally: tally}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxDocumentMiB<<20)
	lines.Split(withLineEnds)
	at := ingest.Position{Source: source, Line: 1}
	for ; lines.Scan(); at.Line++ {
		size += int64(len(lines.Bytes()))
		r.take(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")), at)
	}
	r.finish()
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		tally.Report(at, errTooLarge.Error())
	} else if err != nil {
		tally.Report(at, unpack.Reason(err))
	}
	return size
}

// withLineEnds ends a line at a lone carriage return too, as YAML does.
func withLineEnds(data []byte, atEnd bool) (int, []byte, error) {
	size, line, _ := bufio.ScanLines(data, atEnd)
	if size == 0 {
		return 0, nil, nil
	}
	if at := bytes.IndexByte(line, '\r'); at >= 0 {
		size = at + 1
	}
	return size, data[:size], nil
}

// take tells documents apart by what stands in the first column. Dumps that were appended to one
// file have no "---" between them, so a key that comes again begins the next.
func (r *reader) take(line []byte, at ingest.Position) {
	key := string(bytes.TrimSpace(yamlKey.Find(line)))
	switch {
	case len(line) == 0:
		return
	case line[0] == '{' || line[0] == '[':
		r.finish()
	case key != "":
		if r.keys == nil || slices.Contains(r.keys, key) {
			r.finish()
		}
		r.keys = append(r.keys, key)
	case strings.IndexByte(" \t\r\n}]", line[0]) >= 0 || bytes.HasPrefix(line, []byte("- ")):
	case line[0] == '#' && r.keys != nil:
	default:
		// A separator, a prompt, a date or a fence.
		r.finish()
		return
	}
	if len(r.document) == 0 {
		r.start = at
	}
	if len(r.document) <= maxDocumentMiB<<20 {
		r.document = append(r.document, line...)
	}
}

func (r *reader) finish() {
	switch text := bytes.TrimSpace(r.document); {
	case len(text) == 0:
	case len(r.document) > maxDocumentMiB<<20:
		r.report(errTooLarge)
	case r.keys == nil:
		r.report(r.readJSON(text))
	default:
		r.report(r.readYAML(r.document))
	}
	r.document = r.document[:0]
	r.keys = nil
}

func (r *reader) report(err error) {
	if err != nil {
		r.tally.Report(r.start, err.Error())
	}
}

func (r *reader) readJSON(text []byte) error {
	for values := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true)); ; {
		value, err := values.ReadValue()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errBroken
		}
		for _, document := range gjson.ParseBytes(value).Array() {
			r.report(r.readDocument(document))
		}
	}
}

func (r *reader) readYAML(text []byte) error {
	converted, err := yamljson.Convert(text, 1)
	if limit, ok := errors.AsType[yamljson.LimitError](err); ok {
		return limit
	}
	if err != nil {
		return errBroken
	}
	return r.readDocument(gjson.ParseBytes(converted.JSON))
}

func (r *reader) readDocument(document gjson.Result) error {
	kind, items := document.Get("kind").Str, document.Get("items")
	switch event := document.Get("type").Str; {
	case kind == "" && (event == "BOOKMARK" || event == "ERROR"):
		return nil
	case kind == "" && (event == "ADDED" || event == "MODIFIED" || event == "DELETED"):
		return r.add(document.Get("object").Raw, event)
	case kind == "" && (items.Exists() || document.Get("object").Exists()):
		// In YAML, the kind and the type come last.
		return errBroken
	case !strings.HasSuffix(kind, "List") || !items.IsArray():
		return r.add(document.Raw, "")
	}
	// The items of a list from "kubectl get --raw" have no kind of their own.
	typeMeta := fmt.Sprintf(`{"apiVersion":%.253q,"kind":%.253q,`, document.Get("apiVersion").Str, kind[:len(kind)-4])
	for _, item := range items.ForEach {
		if item.IsObject() && !item.Get("kind").Exists() {
			item.Raw = typeMeta + item.Raw[1:]
		}
		r.report(r.add(item.Raw, ""))
	}
	return nil
}

func (r *reader) add(object, event string) error {
	if metadata := gjson.Get(object, "metadata"); metadata.Get("name").Exists() &&
		!metadata.Get("resourceVersion").Exists() && !metadata.Get("uid").Exists() {
		return errManifest
	}
	err := r.visit(ingest.Object{JSON: []byte(object), Event: event})
	if err == nil {
		r.tally.Objects++
	}
	return err
}
