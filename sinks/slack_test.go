package sinks

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tussle/tussle/detect"
)

func TestSlackTellsTheWholeStory(t *testing.T) {
	endpoint, requests := receive(t, "ok")
	send(t, must(NewSlack(endpoint)), "", fight("a", Firing))
	const summary = "widget-manager and enforcer keep undoing each other's namespaceSelector"
	(<-requests).has(t,
		"text", "Warning oscillation in prod: "+summary+" (widget)",
		"blocks.0.text.text", ":warning: *Warning oscillation*\n"+summary+"\nCluster `prod` · MutatingWebhookConfiguration `widget`",
		"blocks.1.text.text", "*Writers*\n• `widget-manager` as `widget-sa`: 5 writes, 1 conflict\n• `enforcer` as `platform`: 4 writes, 0 conflicts",
		"blocks.2.text.text", "*Fields*\n`namespaceSelector` in 24 webhooks\n• `{}` set by `widget-manager`\n• `!control-plane` set by `enforcer`",
		"blocks.3.text.text", "About 4 rounds a minute.",
		"blocks.4.text.text", "*In an emergency*\n```kubectl get x &gt; 'y'```",
		"blocks.5.text.text", "*What to do*\nStop one writer.",
		"blocks.6.type", "context")
}

func TestHostileTextStaysTextAndWithinSlacksLimits(t *testing.T) {
	for _, repeats := range []int{1, 30, 3000} {
		evil := strings.Repeat("<!channel> & <http://x|y> ```\n\u202e😀", repeats)
		var messages []Message
		for i := range SlackBatch {
			m := fight(fmt.Sprint(i), Firing)
			f := m.Finding
			f.Cluster, f.Object.Name, f.Webhook, f.Summary, f.Advice, f.Command, f.Details = evil, evil, evil, evil, evil, evil, []string{evil}
			for j := range f.Fields {
				f.Fields[j] = detect.Field{Path: fmt.Sprint(j, evil), Values: []detect.Value{{Text: evil, Writer: evil}}}
				f.Writers = append(f.Writers, detect.Party{Label: evil, Writer: detect.Writer{User: evil, Pod: evil, Impersonator: evil}})
			}
			messages = append(messages, m)
		}
		endpoint, requests := receive(t, "ok")
		send(t, must(NewSlack(endpoint)), "", messages...)
		body := gjson.Parse((<-requests).body)

		blocks := body.Get("blocks").Array()
		if len(blocks) > 50 || len([]rune(body.Get("text").Str)) > 4000 {
			t.Errorf("%d blocks, and the text %s", len(blocks), body.Get("text").Str)
		}
		texts := []string{body.Get("text").Str}
		for _, object := range body.Get("blocks.#.text").Array() {
			if text := object.Get("text").Str; len(text) > 3000 || strings.Count(text, "`")%2 != 0 || !object.Get("verbatim").Bool() {
				t.Errorf("a bad section: %s", object)
			}
			texts = append(texts, object.Get("text").Str)
		}
		bare := strings.NewReplacer("&amp;", "", "&lt;", "", "&gt;", "").Replace(strings.Join(texts, ""))
		if strings.ContainsAny(bare, "<>&\u202e") || strings.Contains(bare, "```") {
			t.Errorf("markup got through: %s", bare)
		}
	}
}

func TestLongValuesKeepTheirDifference(t *testing.T) {
	shared := strings.Repeat("x", 300) + "; y"
	got := fieldLines(&detect.Finding{Fields: []detect.Field{{Path: "rules", Values: []detect.Value{{Text: shared}, {Text: shared + "; z"}}}}})
	if diff := cmp.Diff([]string{"`rules` (disputed terms only)", "• `(none of these)`", "• `z`"}, got); diff != "" {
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
	receipt := send(t, bot, "", fight("a", Firing), fight("b", Firing))
	receipt = send(t, bot, receipt, fight("b", Escalated))
	send(t, bot, receipt, fight("a", Resolved))

	post, edit, reply, resolve := <-requests, <-requests, <-requests, <-requests
	post.has(t, "channel", "#alerts", "ts", "")
	edit.has(t, "channel", "C1", "ts", "1.000", "parse", "none")
	reply.has(t, "thread_ts", "1.000", "reply_broadcast", "true")
	summary := " in prod: " + fight("a", Firing).Finding.Summary + " (widget)"
	resolve.has(t, "ts", "1.000", "text", "Resolved: oscillation"+summary+"\nCritical oscillation"+summary)
	if got := post.path + edit.path + reply.path + resolve.path; got != "/chat.postMessage/chat.update/chat.postMessage/chat.update" || len(requests) > 0 {
		t.Errorf("calls: %s, and %d more", got, len(requests))
	}
	if got := post.header.Get("Authorization"); got != "Bearer xoxb-1" {
		t.Errorf("Authorization: %s", got)
	}
}

func TestTheBotPostsAnewWhenAStoredMessageIsGone(t *testing.T) {
	const stored = `{"channel":"C0","ts":"0.500","cards":[{"finding":"b","text":"old","sections":["kept"],"footer":"f"}]}`
	endpoint, requests := receive(t, `{"ok":false,"error":"message_not_found"}`, posted)
	receipt := send(t, must(NewSlackBot(endpoint, "xoxb-1", "#alerts")), stored, fight("a", Resolved))
	(<-requests).has(t, "channel", "C0", "ts", "0.500")
	(<-requests).has(t, "channel", "#alerts", "ts", "", "blocks.0.text.text", "kept")
	request{body: receipt}.has(t, "ts", "1.000")
}

func TestTheBotReadsErrorsFromTheBody(t *testing.T) {
	for word, permanent := range map[string]bool{"ratelimited": false, "not_in_channel": true} {
		endpoint, _ := receive(t, `{"ok":false,"error":"`+word+`"}`)
		_, err := must(NewSlackBot(endpoint, "xoxb-1", "C1")).Send(t.Context(), Batch{Messages: []Message{fight("a", Firing)}})
		if got, ok := errors.AsType[*Error](err); !ok || got.Permanent != permanent || !strings.HasSuffix(got.Reason, word) {
			t.Errorf("%s: got %#v", word, err)
		}
	}
}
