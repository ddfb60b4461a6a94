package analysis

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

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/tussle/tussle/detect"
)

// maxManifestBytes is far above every webhook configuration and Namespace of a large cluster together.
const maxManifestBytes = 64 << 20

// pastedFrame matches what surrounds output in a bug report: Markdown fences and the command's own line.
var pastedFrame = regexp.MustCompile("(?m)^(```|[$#%>] *kubectl ).*$")

// startsAsJSON tells JSON from YAML's flow style, whose keys have no quotes.
var startsAsJSON = regexp.MustCompile(`^[\s\[]*\{\s*"`)

// ReadObjects reads Kubernetes objects from YAML or JSON: several documents, Lists and arrays.
// A path is a file, a directory of manifests, or "-". Without paths it returns nil.
//
// Where some documents are wrong, it returns the rest beside an error that gives each one's place.
func ReadObjects(paths []string, stdin io.Reader, rules detect.Rules) (*detect.Objects, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	r := manifestReader{objects: detect.NewObjects(rules)}
	for _, path := range paths {
		if path == "-" {
			r.read("standard input", stdin)
		} else {
			r.readPath(path)
		}
	}
	if r.count == 0 && len(r.problems) == 0 {
		r.problems = append(r.problems, fmt.Errorf("no Kubernetes object in %s: expected manifests, or the output of kubectl get -o yaml or -o json", strings.Join(paths, ", ")))
	}
	const most = 10
	if more := len(r.problems) - most; more > 0 {
		r.problems = append(r.problems[:most], fmt.Errorf("and %d more", more))
	}
	return r.objects, errors.Join(r.problems...)
}

type manifestReader struct {
	objects  *detect.Objects
	count    int
	problems []error
	// auditLog says that the file being read holds audit events.
	auditLog bool
}

func (r *manifestReader) readPath(root string) {
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path != root && !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		r.read(path, file)
		return file.Close()
	})
	if err != nil {
		r.problems = append(r.problems, err)
	}
}

func (r *manifestReader) read(name string, from io.Reader) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxManifestBytes+1))
	if err == nil && len(text) > maxManifestBytes {
		err = fmt.Errorf("larger than %d MiB: leave out all but webhook configurations, Namespaces and declaring resources", maxManifestBytes>>20)
	}
	if err == nil {
		text = pastedFrame.ReplaceAll(text, nil)
		if startsAsJSON.Match(text) {
			err = r.readJSON(name, text)
		} else {
			err = r.readYAML(name, text)
		}
	}
	if r.auditLog {
		r.auditLog, err = false, errors.New(`holds audit events, not objects: give it to "tussle scan" as a path`)
	}
	if err != nil {
		r.problems = append(r.problems, fmt.Errorf("%s: %w", name, err))
	}
}

// readJSON takes values that follow each other, as several kubectl calls write them, which YAML would refuse.
func (r *manifestReader) readJSON(name string, text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for line, counted := 1, 0; decoder.More() && !r.auditLog; {
		start := int(decoder.InputOffset())
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		var document json.RawMessage
		if err := decoder.Decode(&document); err != nil {
			if syntax, located := errors.AsType[*json.SyntaxError](json.Unmarshal(text[start:], new(json.RawMessage))); located {
				line += bytes.Count(text[start:start+int(syntax.Offset)], []byte("\n"))
			}
			return fmt.Errorf("line %d: %w", line, err)
		}
		r.add(fmt.Sprintf("%s:%d", name, line), document, "")
	}
	return nil
}

func (r *manifestReader) readYAML(name string, text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		root := document.Content[0]
		if root.Tag == "!!null" {
			continue
		}
		// Nodes know their lines, but Kubernetes' own converter decides what YAML means.
		place := fmt.Sprintf("%s:%d", name, root.Line)
		again, err := yaml.Marshal(root)
		if err == nil {
			again, err = k8syaml.YAMLToJSON(again)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", root.Line, err)
		}
		r.add(place, again, "")
	}
}

// add takes one object, or each item of a list. The items of a typed List carry no kind of their own.
func (r *manifestReader) add(place string, document json.RawMessage, typeMeta string) {
	var list struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}
	var err error
	switch {
	case document[0] == '[':
		err = json.Unmarshal(document, &list.Items)
	case document[0] != '{':
		err = errors.New("not a Kubernetes object: expected apiVersion, kind and metadata")
	case json.Unmarshal(document, &list) == nil && strings.HasSuffix(list.Kind, "List") && list.Items != nil:
		typeMeta = fmt.Sprintf(`{"apiVersion":%q,"kind":%q,`, list.APIVersion, strings.TrimSuffix(list.Kind, "List"))
	default:
		if strings.HasPrefix(list.APIVersion, "audit.k8s.io/") && list.Kind == "Event" {
			r.auditLog = true
			return
		}
		if list.Items = nil; list.Kind == "" && typeMeta != "" {
			document = append([]byte(typeMeta), document[1:]...)
		}
		r.count++
		err = r.objects.Add(document)
	}
	if err != nil {
		r.problems = append(r.problems, fmt.Errorf("%s: %w", place, err))
	}
	for i, item := range list.Items {
		if item[0] == '[' {
			item = []byte("null")
		}
		r.add(fmt.Sprintf("%s, item %d", place, i+1), item, typeMeta)
	}
}
