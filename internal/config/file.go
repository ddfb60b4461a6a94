// Package config reads tussle's settings from flags, TUSSLE_* variables and a YAML file, and
// builds the sinks that they describe.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/internal/textfile"
	"github.com/tussle/tussle/internal/yamljson"
	"github.com/tussle/tussle/sinks/outbox"
)

// File is a configuration file.
type File struct {
	Rules detect.Rules  `yaml:"rules"`
	Sinks []Sink        `yaml:"sinks"`
	Mutes []outbox.Mute `yaml:"mutes"`
	// Contexts becomes Rules.Contexts.
	Contexts map[string]string `yaml:"contexts"`

	doc *document
	// settings has the values of flags: under FLAG for every command, and under COMMAND.FLAG for one.
	settings map[string]*yaml.Node
}

// Commands lists the names of each command's flags.
type Commands map[string][]string

// Default returns what an empty file gives.
func Default() *File {
	return &File{
		Rules:    detect.DefaultRules(),
		doc:      &document{places: map[string]*yaml.Node{}},
		settings: map[string]*yaml.Node{},
	}
}

// Load reads a file and reports all of its mistakes, each with its place. It reads no secret, so
// that commands which send nothing can share a file with those that do.
func Load(path string, commands Commands) (*File, error) {
	text, err := textfile.ReadSmall(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	return parse(path, text, commands)
}

func parse(path string, text []byte, commands Commands) (*File, error) {
	f := Default()
	f.doc.path = path
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	found := false
	for {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(path, text, err)
		}
		if err := yamljson.CheckAliases(&node, len(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		switch root := node.Content[0]; {
		case isNull(root):
		case found:
			f.doc.failAt(root, "", "a second YAML document begins here: join them into one")
		default:
			found = true
			f.read(root, commands)
		}
	}
	// A value that could not be read would only be reported again as missing.
	if len(f.doc.problems) == 0 {
		f.validate()
	}
	if err := errors.Join(f.doc.problems...); err != nil {
		return nil, err
	}
	f.Rules.Contexts = f.Contexts
	return f, nil
}

func syntaxError(path string, text []byte, err error) error {
	lines := slices.Collect(bytes.Lines(text))
	reason := strings.TrimPrefix(err.Error(), "yaml: ")
	var line int
	if _, noLine := fmt.Sscanf(reason, "line %d:", &line); noLine == nil {
		_, reason, _ = strings.Cut(reason, ": ")
	} else {
		// The library names no line if it is the first, nor for a bad character or an unknown anchor.
		line = sort.Search(len(lines), func(n int) bool { return failsWith(bytes.Join(lines[:n], nil), err) })
	}
	if line > 0 && line <= len(lines) && bytes.HasPrefix(bytes.TrimSpace(lines[line-1]), []byte("```")) {
		reason = "this is a Markdown fence: remove the lines that begin with ```"
	}
	return fmt.Errorf("%s:%d: not valid YAML: %s", path, line, reason)
}

func failsWith(text []byte, want error) bool {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(&yaml.Node{}); err != nil {
			return err.Error() == want.Error()
		}
	}
}

func (f *File) read(root *yaml.Node, commands Commands) {
	sections := fieldsOf(f)
	known := sections.names()
	for command, flags := range commands {
		known = append(append(known, command), flags...)
	}
	for key, value := range f.doc.entries(root, "", known) {
		if section, ok := sections[key]; ok {
			f.doc.decode(value, key, section)
		} else if flags, ok := commands[key]; ok {
			for flag, setting := range f.doc.entries(value, key, flags) {
				f.settings[key+"."+flag] = setting
			}
		} else {
			f.settings[key] = value
		}
	}
}

func (f *File) validate() {
	if joined, ok := f.Rules.Validate().(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			if setting, ok := errors.AsType[*detect.SettingError](err); ok {
				f.doc.fail("rules."+setting.Key, "must be "+setting.Want)
			} else {
				f.doc.fail("rules", err.Error())
			}
		}
	}
	names := map[string]bool{}
	for i := range f.Sinks {
		sink := &f.Sinks[i]
		sink.key = fmt.Sprintf("sinks[%d]", i)
		sink.validate(f.doc)
		if names[sink.Name] && sink.Name != "" {
			f.doc.fail(sink.key+".name", fmt.Sprintf("another sink is called %q: give each a name of its own", sink.Name))
		}
		names[sink.Name] = true
	}
	for i, mute := range f.Mutes {
		validateMute(f.doc, fmt.Sprintf("mutes[%d]", i), mute)
	}
}
