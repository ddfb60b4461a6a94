package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// fields maps the yaml tags of a struct to its fields.
type fields map[string]reflect.Value

func fieldsOf[T any](target *T) fields { return structFields(reflect.ValueOf(target).Elem()) }

func structFields(target reflect.Value) fields {
	all := fields{}
	for field, value := range target.Fields() {
		if name := field.Tag.Get("yaml"); name != "" {
			all[name] = value
		}
	}
	return all
}

func (f fields) names() []string { return slices.Collect(maps.Keys(f)) }

// decode lays a node over target. The YAML library's own decoding gives no columns, quotes values
// that may be secret, and rounds 2.5 down to fit an integer.
func (d *document) decode(node *yaml.Node, path string, target reflect.Value) {
	node = d.step(node)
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
		if d.steps += len(items); d.steps > maxSteps {
			d.steps = maxSteps
			d.step(node)
			return
		}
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
	var want string
	switch out := target.Addr().Interface().(type) {
	case *time.Time:
		want = "a time such as 2030-01-31T18:00:00Z, or a date such as 2030-01-31"
		*out, err = parseTime(node.Value)
	case encoding.TextUnmarshaler:
		return out.UnmarshalText([]byte(node.Value))
	case *time.Duration:
		want = "a period such as 90s, 5m or 48h"
		*out, err = time.ParseDuration(node.Value)
	case *int:
		want = "a whole number"
		*out, err = strconv.Atoi(node.Value)
	case *float64:
		want = "a number such as 0.8"
		*out, err = strconv.ParseFloat(node.Value, 64)
	case *bool:
		// Quotes around a value do not change what it means.
		bare := yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}
		want, err = "true or false", bare.Decode(out)
	default:
		if target.Kind() == reflect.String {
			target.SetString(node.Value)
			return nil
		}
		want, err = "a value of type "+target.Type().String(), node.Decode(out)
	}
	if err != nil {
		return fmt.Errorf("must be %s, not %.60q", want, node.Value)
	}
	return nil
}

// parseTime reads the spellings that begin with the year, which cannot be mistaken. Without a zone
// it means UTC.
func parseTime(text string) (t time.Time, err error) {
	text = strings.Replace(strings.ReplaceAll(text, "/", "-"), " ", "T", 1)
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, zone := range []string{"Z07:00", "Z0700", ""} {
			if t, err = time.Parse(time.DateOnly+clock+zone, text); err == nil {
				return t, nil
			}
		}
	}
	return t, err
}
