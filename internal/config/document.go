package config

import (
	"encoding"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tussle/tussle/internal/spelling"
	"github.com/tussle/tussle/internal/timetext"
)

const maxProblems = 20

// document walks a YAML file, and remembers where each key stood so that errors can point at it.
type document struct {
	path string
	// places is keyed by a path such as "sinks[0].url".
	places   map[string]*yaml.Node
	problems []error
}

// errorAt returns an error that begins with a node's file, line and column, and its key if any.
func (d *document) errorAt(node *yaml.Node, key, reason string) error {
	if key != "" {
		reason = key + ": " + reason
	}
	return fmt.Errorf("%s:%d:%d: %s", d.path, node.Line, node.Column, reason)
}

// errorFor places an error at a key or, if the file lacks it, at the nearest key around it.
func (d *document) errorFor(key, reason string) error {
	for around := key; around != ""; around = around[:max(strings.LastIndexAny(around, ".["), 0)] {
		if node := d.places[around]; node != nil {
			return d.errorAt(node, key, reason)
		}
	}
	return fmt.Errorf("%s: %s: %s", d.path, key, reason)
}

func (d *document) fail(key, reason string) { d.report(d.errorFor(key, reason)) }

func (d *document) failAt(node *yaml.Node, key, reason string) {
	d.report(d.errorAt(node, key, reason))
}

func (d *document) report(problem error) {
	if len(d.problems) == maxProblems {
		problem = fmt.Errorf("%s: there are more mistakes", d.path)
	}
	if len(d.problems) <= maxProblems {
		d.problems = append(d.problems, problem)
	}
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// entries yields a mapping's keys and values, and reports the keys that are repeated or, unless
// known is nil, not among known.
func (d *document) entries(mapping *yaml.Node, path string, known []string) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		seen := map[string]bool{}
		// Mappings merged in with << come later, so that they lose to the keys written beside them.
		for queue := []*yaml.Node{mapping}; len(queue) > 0; queue = queue[1:] {
			node := followAlias(queue[0])
			if node.Kind != yaml.MappingNode {
				if !isNull(node) {
					d.failAt(node, path, "must be a mapping of keys to values")
				}
				continue
			}
			own := map[string]bool{}
			for pair := range slices.Chunk(node.Content, 2) {
				key, value := followAlias(pair[0]), followAlias(pair[1])
				switch name := key.Value; {
				case key.ShortTag() == "!!merge":
					queue = append(queue, listOf(value)...)
				case known != nil && !slices.Contains(known, name):
					if len(d.problems) <= maxProblems {
						d.failAt(key, path, fmt.Sprintf("unknown key %.60q%s", name, spelling.Hint(name, known)))
					}
				case own[name]:
					d.failAt(key, path, fmt.Sprintf("the key %q appears twice", name))
				default:
					own[name] = true
					if !seen[name] && !yield(name, value) {
						return
					}
					seen[name] = true
				}
			}
		}
	}
}

// fields maps the yaml tags of a struct to its fields.
type fields map[string]reflect.Value

func fieldsOf[T any](target *T) fields { return structFields(reflect.ValueOf(target).Elem()) }

func structFields(target reflect.Value) fields {
	all := fields{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if name := field.Tag.Get("yaml"); name != "" && name != "-" {
			all[name] = target.FieldByIndex(field.Index)
		}
	}
	return all
}

func (f fields) names() []string { return slices.Collect(maps.Keys(f)) }

// decode lays a node over target. The YAML library's own decoding gives no columns, quotes values
// that may be secret, and rounds 2.5 down to fit an integer.
func (d *document) decode(node *yaml.Node, path string, target reflect.Value) {
	node = followAlias(node)
	if isNull(node) {
		return
	}
	d.places[path] = node
	if secret, ok := target.Addr().Interface().(*SecretRef); ok && node.Kind == yaml.ScalarNode {
		secret.literal = Secret(node.Value)
		return
	}

	switch kind := target.Kind(); {
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(node, path, target.Elem())
	case kind == reflect.Struct && target.Type() != reflect.TypeFor[time.Time]():
		known := structFields(target)
		for key, value := range d.entries(node, path, known.names()) {
			d.decode(value, path+"."+key, known[key])
		}
	case kind == reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for key, value := range d.entries(node, path, nil) {
			item := reflect.New(target.Type().Elem()).Elem()
			d.decode(value, path+"."+key, item)
			target.SetMapIndex(reflect.ValueOf(key), item)
		}
	case kind == reflect.Slice:
		items := listOf(node)
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for i, item := range items {
			key := fmt.Sprintf("%s[%d]", path, i)
			d.places[key] = item
			d.decode(item, key, target.Index(i))
		}
	default:
		if err := decodeScalar(node, target); err != nil {
			d.failAt(node, path, err.Error())
		}
	}
}

// listOf lets one item stand for a list of one.
func listOf(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

func decodeScalar(node *yaml.Node, target reflect.Value) error {
	if node.Kind != yaml.ScalarNode {
		return errors.New("must be a single value")
	}
	var err error
	switch out := target.Addr().Interface().(type) {
	case *time.Time:
		*out, err = timetext.Time(node.Value, time.UTC)
	case encoding.TextUnmarshaler:
		return out.UnmarshalText([]byte(node.Value))
	case *time.Duration:
		*out, err = timetext.Period(node.Value)
	case *int:
		*out, err = strconv.Atoi(node.Value)
		err = mustBe("a whole number", err)
	case *float64:
		*out, err = strconv.ParseFloat(node.Value, 64)
		err = mustBe("a number such as 0.8", err)
	case *bool:
		// Quotes around a value do not change what it means.
		bare := yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}
		err = mustBe("true or false", bare.Decode(out))
	default:
		if target.Kind() == reflect.String {
			target.SetString(node.Value)
			return nil
		}
		err = mustBe("a value of type "+target.Type().String(), node.Decode(out))
	}
	if err != nil {
		return fmt.Errorf("%w, not %.60q", err, node.Value)
	}
	return nil
}

// mustBe replaces a parser's error with what was wanted.
func mustBe(want string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New("must be " + want)
}
