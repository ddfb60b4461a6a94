package sinks

import (
	"slices"
	"strings"
	"time"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/internal/words"
	"github.com/tussle/tussle/sinks/present"
)

// The most entries that a message lists before it says how many more there are.
const (
	maxParties  = 6
	maxGroups   = 5
	maxValues   = 4
	maxCommands = 5
	maxObjects  = 50
)

// quoter makes text from a log fit a medium, in at most limit characters.
type quoter func(text string, limit int) string

var unquoted quoter = present.Shorten

// textStyle is how a medium shows prose and commands.
type textStyle struct {
	prose   quoter
	command func(string) string
}

var plainStyle = textStyle{prose: unquoted, command: func(command string) string { return command }}

// commandAndUndo gives each, or says where to get it. An undo never stands alone, or it would be taken for the command.
func (b Batch) commandAndUndo(f *finding.Finding, style textStyle) (command, undo string) {
	show := func(text, key string) (string, bool) {
		note := present.AsFile(f, text, key)
		switch {
		case note == "":
			shown := style.command(text)
			return shown, shown != notExact
		case b.Pages != "":
			note = "This command is too long for an alert. Copy it from the incident's page."
		}
		return style.prose(note, 500), false
	}
	command, isShown := show(f.Command, "command")
	if isShown && f.Undo != "" {
		undo, _ = show(f.Undo, "undo")
	}
	return command, undo
}

// listed renders the first few items, and counts the rest.
func listed[T any](items []T, most int, noun string, render func(T) []string) []string {
	var lines []string
	first, more := present.First(items, most)
	for _, item := range first {
		lines = append(lines, render(item)...)
	}
	if more > 0 {
		lines = append(lines, "… and "+words.Count(more, "more "+noun))
	}
	return lines
}

func partyLines(f *finding.Finding, quote quoter) []string {
	return listed(f.Writers, maxParties, "writer", func(p finding.Party) []string {
		name := present.Name(p)
		line := "• " + quote(name, 100) + " (" + quote(present.Identity(p.Writer, name), 300) + ")"
		if share := present.Share(p); share != "" {
			line += ": " + share
		}
		return []string{line}
	})
}

func fieldLines(f *finding.Finding, quote quoter) []string {
	return listed(f.FieldGroups(), maxGroups, "field", func(g finding.FieldGroup) []string {
		values := listed(g.Values, maxValues, "value", func(v finding.Value) []string {
			line := "• " + quote(v.Text, 400)
			switch v.Writer {
			case "":
			case "before":
				line += " before"
			default:
				line += " set by " + quote(v.Writer, 100)
			}
			return []string{line}
		})
		return append([]string{quote(g.Name+present.FieldPlace(g), 400)}, values...)
	})
}

// commandLines keeps each command in one piece with its cost, so that no cut can part them.
func (b Batch) commandLines(in present.Incident, style textStyle) []string {
	lastCost := ""
	return listed(in.Commands(), maxCommands, "command", func(f *finding.Finding) []string {
		command, undo := b.commandAndUndo(f, style)
		lines := []string{command}
		if purpose := in.Purpose(f); purpose != "" {
			lines[0] = "For: " + style.prose(purpose, 400) + "\n" + lines[0]
		}
		if f.Cost != "" && f.Cost != lastCost {
			lines[0] += "\nCost: " + style.prose(f.Cost, 500)
		}
		lastCost = f.Cost
		if undo != "" {
			lines = append(lines, "Undo: "+undo)
		}
		return lines
	})
}

// recoveryNote says why an outage has no command. A guard's details say so themselves.
func recoveryNote(f *finding.Finding) string {
	if !f.Recovering || present.IsState(f) {
		return ""
	}
	return strings.TrimSpace("It seems to be recovering, but it is too early to be sure. " + f.Resolution)
}

// fixLines has the best lasting fix. Its cost comes before the patch, which a cut may leave out.
func fixLines(in present.Incident, style textStyle) []string {
	f := in.Fixed()
	if len(f.Fixes) == 0 {
		return nil
	}
	best := f.Fixes[0]
	lines := []string{style.prose(best.Title+". "+best.Where, 900), "Cost: " + style.prose(best.Cost, 600)}
	// A message has only the outlines of the other findings.
	objectOf := func(other *finding.Finding) finding.Object { return other.Object }
	if n := len(present.Distinct(in.AlsoTroubled(), objectOf)); n > 0 {
		lines[0] += " The incident covers " + words.Count(n, "more object") +
			", which may need more patches. Its page and tussle scan show all of them."
	}
	if best.Patch != "" {
		lines = append(lines, style.command(strings.TrimSuffix(best.Patch, "\n")))
	}
	return lines
}

// describe puts an incident into plain sentences by topic, for sinks that take named texts.
func (b Batch) describe(in present.Incident) map[string]string {
	f := in.Worst
	topics := map[string][]string{
		"summary": {f.Summary}, "description": f.Details, "advice": {f.Advice}, "runbook_url": {b.runbook(f)},
		"writers": partyLines(f, unquoted), "fields": fieldLines(f, unquoted), "evidence": {strings.Join(f.Evidence, " ")},
		"incident_url": {b.page(f)}, "decision": {f.Decision.Sentence(time.UTC)}, "fix": fixLines(in, plainStyle),
	}
	if note := recoveryNote(f); note != "" {
		topics["description"] = append([]string{note}, f.Details...)
	}
	if f.Owner.Name != "" {
		topics["owner"] = []string{f.Owner.Phrase()}
	}
	if slices.Contains(in.Commands(), f) {
		command, undo := b.commandAndUndo(f, plainStyle)
		topics["command"] = []string{command}
		topics["cost"] = []string{f.Cost}
		topics["undo"] = []string{undo}
	}
	if len(in.Others) > 0 {
		topics["related"] = in.Related()
		topics["objects"] = listed(in.Objects(), maxObjects, "object", func(name string) []string { return []string{name} })
	}
	if slices.ContainsFunc(in.Commands(), func(other *finding.Finding) bool { return other.Command != f.Command }) {
		topics["commands"] = b.commandLines(in, plainStyle)
	}
	texts := map[string]string{}
	for topic, lines := range topics {
		if text := strings.Join(lines, "\n"); text != "" {
			texts[topic] = words.Shorten(text, 8000)
		}
	}
	return texts
}
