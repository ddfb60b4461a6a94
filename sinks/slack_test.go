package sinks

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect/finding"
	"github.com/tussle/tussle/sinks/present"
)

// incident is a fight over three objects, with two commands and a symptom.
func incident(kind Type) Message {
	m := fight("a", kind)
	m.Finding.Cost, m.Finding.Undo = "Nothing is checked.", "kubectl undo"
	same, other, storm := *m.Finding, *m.Finding, *m.Finding
	same.ID, same.Object.Name = "b", "gadget"
	other.ID, other.Command, other.Undo = "c", "kubectl other", ""
	other.Object = finding.Object{Kind: "Deployment", Group: "apps", Namespace: "shop", Name: "web"}
	storm.ID, storm.Kind, storm.Summary = "d", finding.ConflictStorm, "enforcer got 9 conflicts"
	m.Incident = &Incident{ID: "first", Others: []finding.Finding{storm, other, same}, Clusters: []string{"eu", "us"}}
	return m
}

func sendLinked(t *testing.T, sink sender, m Message) {
	t.Helper()
	if _, err := sink.Send(t.Context(), Batch{Messages: []Message{m}, Runbooks: "https://wiki/t?a&b"}); err != nil {
		t.Fatal(err)
	}
}

func TestSlackSaysWhatIsBrokenThenWhatToDoThenWho(t *testing.T) {
	endpoint, requests := receive(t, "ok")
	sendLinked(t, must(NewSlack(endpoint)), incident(Firing))
	const summary = "widget-manager and enforcer keep undoing each other's namespaceSelector"
	got := <-requests
	got.has(t,
		"text", "Warning: Fight in prod and 2 more clusters: "+summary+" (widget and 2 more objects)",
		"blocks.0.text.text", ":warning: *Warning: Fight*\n"+summary+
			"\nCluster `prod` · MutatingWebhookConfiguration `widget`\nAlso in 2 other clusters: eu and us"+
			"\nAlso: Fight on gadget (mutating) and shop/web (Deployment)\nAlso: Conflict storm: enforcer got 9 conflicts",
		"blocks.1.text.text", "*To stop it now*\nFor: Fight on widget (mutating)\n```kubectl get x &gt; 'y'```"+
			"\nCost: Nothing is checked."+
			"\nUndo: ```kubectl undo```\nFor: Fight on shop/web (Deployment)\n```kubectl other```",
		"blocks.2.text.text", "*Who*\n• `widget-manager` (`user widget-sa`): 5 writes, 1 conflict"+
			"\n• `enforcer` (`user platform`): 4 writes",
		"blocks.3.text.text", "*Field*\n`namespaceSelector in 24 webhooks`"+
			"\n• `{}` set by `widget-manager`\n• `!control-plane` set by `enforcer`",
		"blocks.4.text.text", "*Details*\nAbout 4 rounds a minute.")
	footer := gjson.Get(got.body, "blocks.5.elements.0.text").Str
	if !strings.HasPrefix(footer, "<https://wiki/t?a&amp;b#oscillation|Runbook>") {
		t.Errorf("the footer is %s", footer)
	}
}

func TestFurtherAdviceIsLeftToTheRunbook(t *testing.T) {
	endpoint, requests := receive(t, "ok")
	m := fight("a", Firing)
	m.Finding.Command, m.Finding.Advice = "", "First.\nSecond.\n"+strings.Repeat("Third.", 120)
	sendLinked(t, must(NewSlack(endpoint)), m)
	(<-requests).has(t, "blocks.1.text.text", "*What to do*\nFirst.\nSecond.")
	send(t, must(NewSlack(endpoint)), "", m)
	(<-requests).has(t, "blocks.1.text.text", "*What to do*\n"+m.Finding.Advice)
}

func TestAResolveIsOneLine(t *testing.T) {
	endpoint, requests := receive(t, "ok")
	m := incident(Resolved)
	m.Finding.Resolution = "enforcer gave way."
	sendLinked(t, must(NewSlack(endpoint)), m)
	(<-requests).has(t, "blocks.#", "1", "blocks.0.text.text", ":white_check_mark: *Resolved: Fight* on `widget` and "+
		"2 more objects in `prod` and 2 more clusters, after 2m. enforcer gave way.")
}

func TestHostileTextStaysTextAndWithinSlacksLimits(t *testing.T) {
	for _, repeats := range []int{1, 30, 3000} {
		evil := strings.Repeat("<!channel> & <http://x|y> ```\n\u202e😀", repeats)
		for i := range 2 {
			m := fight(fmt.Sprint(i), Firing)
			f := m.Finding
			for _, text := range []*string{
				&f.Cluster, &f.Object.Name, &f.Object.Namespace, &f.Webhook, &f.Summary, &f.Details[0],
				&f.Advice, &f.Command, &f.Cost, &f.Undo, &f.Resolution,
			} {
				*text = evil
			}
			other := *f
			other.Summary, other.Object.Kind = "other"+evil, evil
			m.Incident = &Incident{Others: []finding.Finding{other}, Clusters: []string{evil}}
			m.Type = []Type{Firing, Resolved}[i%2]
			for j := range f.Fields {
				f.Fields[j] = finding.Field{Path: fmt.Sprint(j, evil), Values: []finding.Value{{Text: evil, Writer: evil}}}
				writer := finding.Writer{User: evil, Pod: evil, Impersonator: evil}
				f.Writers = append(f.Writers, finding.Party{Label: evil, Writer: writer})
			}
			checkSlacksLimits(t, m)
		}
	}
}

func checkSlacksLimits(t *testing.T, m Message) {
	t.Helper()
	endpoint, requests := receive(t, "ok")
	send(t, must(NewSlack(endpoint)), "", m)
	body := gjson.Parse((<-requests).body)

	blocks := body.Get("blocks").Array()
	if len(blocks) > 50 || len([]rune(body.Get("text").Str)) > 4000 {
		t.Errorf("%d blocks, and the text %s", len(blocks), body.Get("text").Str)
	}
	texts := []string{body.Get("text").Str}
	for _, object := range body.Get("blocks.#.text").Array() {
		text := object.Get("text").Str
		if len(text) > 3000 || strings.Count(text, "`")%2 != 0 || !object.Get("verbatim").Bool() {
			t.Errorf("a bad section: %s", object)
		}
		texts = append(texts, object.Get("text").Str)
	}
	bare := strings.NewReplacer("&amp;", "", "&lt;", "", "&gt;", "").Replace(strings.Join(texts, ""))
	if strings.ContainsAny(bare, "<>&\u202e") || strings.Contains(bare, "```") {
		t.Errorf("markup got through: %s", bare)
	}
}

func TestValuesThatAreLongKeepTheirDifference(t *testing.T) {
	shared := strings.Repeat("x", 300) + "; y"
	got := fieldLines(&finding.Finding{Fields: []finding.Field{
		{Path: "rules", Values: []finding.Value{{Text: shared}, {Text: shared + "; z"}}},
	}}, code)
	if diff := cmp.Diff([]string{"`rules (disputed terms only)`", "• `(none of these)`", "• `z`"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestSlackFallsBackToText(t *testing.T) {
	endpoint, requests := receive(t, "invalid_blocks", "ok")
	send(t, must(NewSlack(endpoint)), "", fight("a", Resolved))
	first := <-requests
	(<-requests).has(t, "blocks.#", "0", "text", gjson.Get(first.body, "text").Str)
}

const posted = `{"ok":true,"channel":"C1","ts":"1.000"}`

func TestTheBotKeepsOneMessage(t *testing.T) {
	endpoint, requests := receive(t, posted)
	bot := must(NewSlackBot(endpoint, "xoxb-1", "#alerts"))
	receipt := send(t, bot, "", fight("a", Firing))
	receipt = send(t, bot, receipt, fight("b", Escalated))
	send(t, bot, receipt, fight("a", Resolved))

	post, edit, reply, resolve := <-requests, <-requests, <-requests, <-requests
	post.has(t, "channel", "#alerts", "ts", "")
	edit.has(t, "channel", "C1", "ts", "1.000", "parse", "none")
	reply.has(t, "thread_ts", "1.000", "reply_broadcast", "true")
	summary := " in prod: " + fight("a", Firing).Finding.Summary + " (widget)"
	resolve.has(t, "ts", "1.000", "text", "Resolved: Fight on widget in prod, after 2m.\nCritical: Fight"+summary)
	got := post.path + edit.path + reply.path + resolve.path
	if got != "/chat.postMessage/chat.update/chat.postMessage/chat.update" || len(requests) > 0 {
		t.Errorf("calls: %s, and %d more", got, len(requests))
	}
	if got := post.header.Get("Authorization"); got != "Bearer xoxb-1" {
		t.Errorf("Authorization: %s", got)
	}
}

func TestTheBotPostsAnewWhenAStoredMessageIsGone(t *testing.T) {
	const stored = `{"channel":"C0","ts":"0.500",` +
		`"cards":[{"finding":"b","text":"old","sections":["kept"],"footer":"f"}]}`
	endpoint, requests := receive(t, `{"ok":false,"error":"message_not_found"}`, posted)
	receipt := send(t, must(NewSlackBot(endpoint, "xoxb-1", "#alerts")), stored, fight("a", Resolved))
	(<-requests).has(t, "channel", "C0", "ts", "0.500")
	(<-requests).has(t, "channel", "#alerts", "ts", "", "blocks.0.text.text", "kept")
	request{body: receipt}.has(t, "ts", "1.000")
}

func TestTheBotReadsErrorsFromTheBody(t *testing.T) {
	for word, permanent := range map[string]bool{"ratelimited": false, "not_in_channel": true} {
		endpoint, _ := receive(t, `{"ok":false,"error":"`+word+`"}`)
		bot := must(NewSlackBot(endpoint, "xoxb-1", "C1"))
		_, err := bot.Send(t.Context(), Batch{Messages: []Message{fight("a", Firing)}})
		got, ok := errors.AsType[*Error](err)
		if !ok || got.Permanent != permanent || !strings.HasSuffix(got.Reason, word) {
			t.Errorf("%s: got %#v", word, err)
		}
	}
}

func TestTheFixAndItsCountOfObjectsAreAboutOneTrouble(t *testing.T) {
	on := func(name string, kind finding.Kind, status finding.Status) *finding.Finding {
		return &finding.Finding{
			Kind: kind, Severity: finding.Warning, Status: status, Object: finding.Object{Name: name},
			Fixes: []finding.Fix{{Title: "End the " + string(kind), Where: "In " + name + "."}},
		}
	}
	// The fight is over. Two webhooks of c are still locked out.
	in := present.Incident{Worst: on("a", finding.Oscillation, finding.Resolved), Others: []*finding.Finding{
		on("b", finding.Lockout, finding.Firing),
		on("c", finding.Lockout, finding.Firing), on("c", finding.Lockout, finding.Firing),
	}}
	const want = "End the lockout. In b. The incident covers 1 more object,"
	if got := fixLines(in, plainStyle)[0]; !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
