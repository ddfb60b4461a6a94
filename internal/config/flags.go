package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// Variable returns the name of the environment variable that stands for a flag.
func Variable(flag string) string {
	return "TUSSLE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

const apartAnnotation = "tussle-apart"

// KeepApart marks a flag whose name means something else to another command. Only its own section fills it.
func KeepApart(flags *pflag.FlagSet, name string) {
	flags.Lookup(name).Annotations = map[string][]string{apartAnnotation: {name}}
}

func isApart(flag *pflag.Flag) bool { return flag.Annotations[apartAnnotation] != nil }

// ApplyVariables gives each flag that is not set yet the value of its variable. An empty variable
// counts as absent. Unknown TUSSLE_* variables are no error, since Kubernetes makes some for a
// Service called tussle.
func ApplyVariables(flags *pflag.FlagSet) error {
	return fill(flags, func(flag *pflag.Flag) error {
		name := Variable(flag.Name)
		if value := os.Getenv(name); value != "" && !isApart(flag) {
			if err := flags.Set(flag.Name, value); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	})
}

// Apply gives each flag that is not set yet its value from the command's section of the file, or
// else from the top level.
func (f *File) Apply(command string, flags *pflag.FlagSet) error {
	for _, section := range []string{command + ".", ""} {
		err := fill(flags, func(flag *pflag.Flag) error {
			if section == "" && isApart(flag) {
				return nil
			}
			return f.set(flags, flag, section+flag.Name)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// set gives a flag the value that the file has under a key, if it has one.
func (f *File) set(flags *pflag.FlagSet, flag *pflag.Flag, key string) error {
	node := f.settings[key]
	if node == nil || isNull(node) {
		return nil
	}
	values, err := f.values(flag, node, key)
	if err != nil {
		return err
	}
	for _, value := range values {
		if err := flags.Set(flag.Name, value); err != nil {
			return f.doc.errorAt(node, key, err.Error())
		}
	}
	return nil
}

// values returns a node as the arguments that would give it on the command line.
func (f *File) values(flag *pflag.Flag, node *yaml.Node, key string) ([]string, error) {
	if _, ok := flag.Value.(*Secret); ok {
		ref, err := decodeAs[SecretRef](f.doc, node, key)
		if err != nil {
			return nil, err
		}
		secret, err := ref.resolve()
		if err != nil {
			return nil, f.doc.errorAt(node, key, err.Error())
		}
		return []string{string(secret)}, nil
	}
	if _, ok := flag.Value.(pflag.SliceValue); ok {
		return decodeAs[[]string](f.doc, node, key)
	}
	if flag.Value.Type() == "bool" {
		on, err := decodeAs[bool](f.doc, node, key)
		return []string{strconv.FormatBool(on)}, err
	}
	value, err := decodeAs[string](f.doc, node, key)
	return []string{value}, err
}

func decodeAs[T any](d *document, node *yaml.Node, key string) (T, error) {
	var value T
	d.problems = nil
	d.decode(node, key, reflect.ValueOf(&value).Elem())
	return value, errors.Join(d.problems...)
}

// fill offers one source of settings each flag that no stronger source has set. A secret and its
// -file twin count as one setting.
func fill(flags *pflag.FlagSet, set func(*pflag.Flag) error) error {
	twinSet := func(flag *pflag.Flag) bool {
		twin := flag.Annotations[twinAnnotation]
		return len(twin) > 0 && flags.Changed(twin[0])
	}
	var open []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed && !twinSet(flag) && flag.Name != "help" && flag.Name != "version" {
			open = append(open, flag)
		}
	})

	var problems []error
	for _, flag := range open {
		problems = append(problems, set(flag))
	}
	flags.Visit(func(flag *pflag.Flag) {
		if _, ok := flag.Value.(*Secret); ok && twinSet(flag) {
			problems = append(problems, fmt.Errorf("both %s and %[1]s-file are set: keep one", flag.Name))
		}
	})
	return errors.Join(problems...)
}
