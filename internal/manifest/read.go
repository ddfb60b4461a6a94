// Package manifest reads Kubernetes objects from YAML and JSON files, as people save them.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/internal/textfile"
	"github.com/tussle/tussle/internal/yamljson"
)

const (
	// maxMiB is far above every webhook configuration and Namespace of a large cluster together.
	maxMiB       = 64
	maxListDepth = 4
	maxFaults    = 10
	// listKeys are apiVersion, kind, metadata and items.
	listKeys = 4
)

// extensions are those of the files that are read in a directory.
var extensions = []string{".yaml", ".yml", ".json"}

// carriageReturn ends a line in YAML even by itself, so documents and lines must be counted by it too.
var carriageReturn = regexp.MustCompile(`\r\n?`)

// pastedFrame matches what surrounds output in a bug report: Markdown fences and the command's own line.
var pastedFrame = regexp.MustCompile("(?m)^(```|[$#%>] *kubectl ).*$")

// starredBundle matches a caBundle that is redacted with stars, which YAML would take for an alias.
var starredBundle = regexp.MustCompile(`(caBundle: *)\*\*[^,}\r\n]*`)

// startsAsJSON tells JSON from YAML's flow style, whose keys have no quotes.
var startsAsJSON = regexp.MustCompile(`^[\s\[]*\{\s*"`)

var errAuditLog = errors.New(`holds audit events, not objects: give it to "tussle scan" as a path`)

// Object is one Kubernetes object, and where it begins. An item of a List has its own line.
type Object struct {
	JSON []byte
	// File is a path, or "standard input".
	File string
	Line int
}

// Read visits the Kubernetes objects in YAML or JSON: several documents, Lists and arrays.
// A path is a file, a directory of manifests, or "-". It goes on after an error, its own or visit's,
// and returns the first few, each with its place.
func Read(paths []string, stdin io.Reader, visit func(Object) error) error {
	return (&reader{visit: visit}).readAll(paths, stdin)
}

func (r *reader) readAll(paths []string, stdin io.Reader) error {
	for _, path := range paths {
		info, err := os.Stat(path)
		r.inDirectory = path != "-" && err == nil && info.IsDir()
		if r.inDirectory {
			r.readDirectory(path)
		} else if path != "-" {
			r.readFile(path)
		} else if text, err := textfile.Read(stdin, maxMiB); err != nil {
			r.fail(fmt.Errorf("standard input: %w", err))
		} else {
			r.read("standard input", text)
		}
	}
	switch {
	case r.objects == 0 && r.faultCount == 0:
		return fmt.Errorf("no Kubernetes object in %s: expected manifests, or the output of kubectl get -o yaml or -o json",
			strings.Join(paths, ", "))
	case r.faultCount > len(r.faults):
		r.faults = append(r.faults, fmt.Errorf("and %d more", r.faultCount-len(r.faults)))
	}
	return errors.Join(r.faults...)
}

type reader struct {
	visit      func(Object) error
	objects    int
	faults     []error
	faultCount int
	// kustomizeFiles counts the kustomizations and patches that were passed over.
	kustomizeFiles int
	// isAuditLog says that the file being read holds audit events, and inDirectory that nobody named it.
	isAuditLog, inDirectory bool
}

func (r *reader) fail(err error) {
	r.faultCount++
	if len(r.faults) < maxFaults {
		r.faults = append(r.faults, err)
	}
}

func (r *reader) readDirectory(root string) {
	var paths []string
	// With the separator, the walk follows a root that is a link. It goes on after every error.
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			r.fail(err)
		} else if !entry.IsDir() && slices.Contains(extensions, strings.ToLower(filepath.Ext(path))) {
			paths = append(paths, path)
		}
		return nil
	})
	ofKustomize := kustomizeFiles(paths)
	for _, path := range paths {
		if ofKustomize[path] {
			r.kustomizeFiles++
		} else {
			r.readFile(path)
		}
	}
}

func (r *reader) readFile(path string) {
	if text, err := textfile.ReadFile(path, maxMiB); err != nil {
		r.fail(err)
	} else {
		r.read(path, text)
	}
}

func (r *reader) read(file string, text []byte) {
	r.isAuditLog = false
	text = pastedFrame.ReplaceAll(carriageReturn.ReplaceAll(text, []byte("\n")), nil)
	if startsAsJSON.Match(text) {
		r.readJSON(file, text)
	} else {
		r.readYAML(file, starredBundle.ReplaceAll(text, []byte(`$1"redacted."`)))
	}
	if r.isAuditLog {
		r.fail(fmt.Errorf("%s: %w", file, errAuditLog))
	}
}

// readJSON takes values that follow each other, as several kubectl calls write them, which YAML would refuse.
func (r *reader) readJSON(file string, text []byte) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	lines := lineCounter{text: text, line: 1}
	// The decoder's More would take a stray closing bracket for the end of the file.
	for len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 && !r.isAuditLog {
		start := int(decoder.InputOffset())
		var document json.RawMessage
		if err := decoder.Decode(&document); err != nil {
			// Only Unmarshal counts its offset from a known place.
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text[start:], &document)); ok {
				start += int(syntax.Offset)
			}
			r.fail(fmt.Errorf("%s: line %d: %w", file, lines.at(start), err))
			return
		}
		start = int(decoder.InputOffset()) - len(document)
		r.add(Object{JSON: document, File: file, Line: lines.at(start)}, nil, 0)
	}
}

func (r *reader) readYAML(file string, text []byte) {
	bytesLeft := yamljson.MaxJSON(len(text))
	for line, source := range yamljson.Split(text) {
		document, err := yamljson.Convert(source, line)
		bytesLeft -= len(document.JSON)
		switch {
		case bytesLeft < 0:
			r.fail(fmt.Errorf("%s: line %d: %w", file, line, yamljson.ErrAliases))
			return
		case err != nil:
			r.fail(fmt.Errorf("%s: %w", file, err))
		case string(document.JSON) != "null":
			r.add(Object{JSON: document.JSON, File: file, Line: document.Line}, document.ItemLines, 0)
		}
	}
}

// add takes one object, or each item of a list. Without itemLines, lines are counted in the JSON.
func (r *reader) add(m Object, itemLines []int, depth int) {
	document := gjson.ParseBytes(m.JSON)
	apiVersion, kind := document.Get("apiVersion").Str, document.Get("kind").Str
	var err error
	switch {
	case r.inDirectory && depth == 0 && isForKustomize(document):
		r.kustomizeFiles++
	case document.IsArray() && depth == 0:
		r.addItems(m, document, itemLines, depth, "")
	case !document.IsObject():
		err = errors.New("not a Kubernetes object: expected apiVersion, kind and metadata")
	case kind != "List" && strings.EqualFold(kind, "List"):
		err = fmt.Errorf("kind is %q: write List", kind)
	case strings.HasSuffix(kind, "List") && depth >= maxListDepth:
		err = fmt.Errorf("more than the limit of %d Lists inside each other", maxListDepth)
	case strings.HasSuffix(kind, "List") && document.Get("items").Raw == "null" && len(document.Map()) <= listKeys:
	case kind == "List" && !document.Get("items").IsArray():
		err = errors.New("the List has no list of items; check the spelling and the indentation")
	case strings.HasSuffix(kind, "List") && document.Get("items").IsArray():
		typeMeta := fmt.Sprintf(`{"apiVersion":%.253q,"kind":%.253q,`, apiVersion, strings.TrimSuffix(kind, "List"))
		r.addItems(m, document.Get("items"), itemLines, depth, typeMeta)
	case strings.HasPrefix(apiVersion, "audit.k8s.io/") && kind == "Event":
		r.isAuditLog = true
	default:
		r.objects++
		err = r.visit(m)
	}
	if err != nil {
		r.fail(fmt.Errorf("%s:%d: %w", m.File, m.Line, err))
	}
}

// addItems gives typeMeta to the items of a typed List, which carry no kind of their own.
func (r *reader) addItems(list Object, items gjson.Result, itemLines []int, depth int, typeMeta string) {
	lines := lineCounter{text: list.JSON, line: list.Line}
	for index, value := range items.ForEach {
		item := Object{JSON: []byte(value.Raw), File: list.File, Line: lines.at(value.Index)}
		if i := int(index.Int()); i < len(itemLines) {
			item.Line = itemLines[i]
		}
		if typeMeta != "" && value.IsObject() && value.Get("kind").Str == "" {
			item.JSON = append([]byte(typeMeta), item.JSON[1:]...)
		}
		r.add(item, nil, depth+1)
	}
}

// lineCounter gives the line of each offset, in ascending order.
type lineCounter struct {
	text         []byte
	offset, line int
}

func (c *lineCounter) at(offset int) int {
	c.line += bytes.Count(c.text[c.offset:offset], []byte("\n"))
	c.offset = offset
	return c.line
}

// kustomizeInputs are the places where a kustomization names files that are not whole objects.
var kustomizeInputs = []string{
	"patches.#.path", "patches", "patchesStrategicMerge", "patchesJson6902.#.path", "replacements.#.path",
	"configurations", "transformers", "configMapGenerator.#.files|@flatten", "secretGenerator.#.files|@flatten",
}

// kustomizeFiles returns the kustomizations among paths, and the patches and settings that they name.
func kustomizeFiles(paths []string) map[string]bool {
	found := map[string]bool{}
	for _, path := range paths {
		if name := filepath.Base(path); name != "kustomization.yaml" && name != "kustomization.yml" {
			continue
		}
		text, readErr := textfile.ReadFile(path, maxMiB)
		kustomization, err := yamljson.Convert(text, 1)
		if readErr != nil || err != nil {
			// It is then read as a manifest, which reports the error.
			continue
		}
		found[path] = true
		for _, place := range kustomizeInputs {
			for _, name := range gjson.GetBytes(kustomization.JSON, place).Array() {
				// A generator's file may follow "key=".
				found[filepath.Join(filepath.Dir(path), name.Str[strings.Index(name.Str, "=")+1:])] = true
			}
		}
	}
	return found
}

// isForKustomize knows JSON patches and Kustomize's own settings by their shape. Scaffolds
// hold many that no kustomization names yet.
func isForKustomize(document gjson.Result) bool {
	return document.Get("0.op").Exists() || document.Get("nameReference").Exists() || document.Get("varReference").Exists()
}
