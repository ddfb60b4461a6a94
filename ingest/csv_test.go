package ingest_test

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
)

func rowsOf(t *testing.T, form string) [][]string {
	t.Helper()
	text := strings.TrimPrefix(inForm(form, wantedEvent, skippedEvent), "\ufeff")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func tableOf(rows [][]string, separator rune) string {
	var text strings.Builder
	w := csv.NewWriter(&text)
	w.Comma = separator
	_ = w.WriteAll(rows)
	return text.String()
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	want := decodeText(linesOf(wantedEvent, skippedEvent), nil)
	for _, form := range csvForms {
		rows := rowsOf(t, form)
		plain := tableOf(rows, ',')
		header, body, _ := strings.Cut(plain, "\n")
		for name, text := range map[string]string{
			"semicolons":   tableOf(rows, ';'),
			"tabs":         tableOf(rows, '\t'),
			"sep line":     "sep=;\n" + tableOf(rows, ';'),
			"title":        "Audit export, March\n,,\n\n" + plain,
			"upper case":   strings.ToUpper(header) + "\n" + body,
			"empty rows":   header + "\n,,,\n\n" + body + ",\n",
			"header again": header + "\n" + plain,
		} {
			t.Run(form+"/"+name, func(t *testing.T) {
				got := decodeText(text, nil)
				got.expect(t, "2 events", "")
				sameEvents(t, want, got)
				skipping := decodeText(text, usualSelect)
				skipping.expect(t, "2 events", "")
				sameEvents(t, want.selected(), skipping)
			})
		}
	}
}

func TestLoneCarriageReturnsAreNamed(t *testing.T) {
	text := strings.ReplaceAll(inForm("eks-insights-csv", wantedEvent), "\n", "\r")
	readText(t, text, nil).expect(t, "0 events, 1 unreadable at 1", "carriage return")
	const feedInCell = "@timestamp,@message\r2026-03-14 10:00:00,\"{}\n\"\r"
	readText(t, feedInCell, nil).expect(t, "0 events, 1 unreadable at 1", "carriage return")
}

func TestACutCellLosesNoOther(t *testing.T) {
	text := strings.NewReplacer(`""because""}`, `""bec`, `""response body""}}`, `""resp`).
		Replace(inForm("aks-audit-csv", wantedEvent))
	got := decodeText(text, nil)
	got.expect(t, "1 events", "")
	if e := got.events[0]; e.RequestObject == nil || e.ResponseObject != nil ||
		e.Annotations[truncatedAnnotation] != "true" {
		t.Errorf("got %+v", e)
	}
}

func TestACutRowLosesNoOther(t *testing.T) {
	lines := strings.Split(inForm("eks-insights-csv", wantedEvent, wantedEvent, wantedEvent, wantedEvent, wantedEvent),
		"\n")
	lines[1], lines[3] = upTo(lines[1], "body"), upTo(lines[3], "body")
	decodeText(strings.Join(lines, "\n"), nil).expect(t, "3 events, 2 unreadable at 2 4", "cut short")
}

func TestAMissingColumnIsNamed(t *testing.T) {
	for form, columns := range map[string][]string{
		"eks-insights-csv": {"@message"}, "aks-diagnostics-csv": {"log_s"},
		"aks-audit-csv": {"AuditId", "Verb", "RequestUri", "User", "UserAgent", "ObjectRef", "ResponseStatus"},
	} {
		for _, column := range columns {
			rows := rowsOf(t, form)
			at := slices.Index(rows[0], column)
			for i := range rows {
				rows[i] = slices.Delete(rows[i], at, at+1)
			}
			decodeText(tableOf(rows, ','), usualSelect).expect(t, "0 events, 2 unreadable at 2 3", "add "+column)
		}
	}
	for _, c := range []struct{ form, from, to, column string }{
		{"aks-audit-az", `"User":`, `"X":`, "User"},
		{"aks-audit-az", `"ResponseStatus":`, `"X":`, "ResponseStatus"},
		{"aks-diagnostics-api", `"log_s"`, `"x"`, "log_s"},
		{"eks-insights-api", `"@message"`, `"x"`, "@message"},
	} {
		decodeText(strings.Replace(inForm(c.form, wantedEvent), c.from, c.to, 1), nil).
			expect(t, "0 events, 1 unreadable at 1", "add "+c.column)
	}
	decodeText("TimeGenerated,Category,log_s\n2026-03-14T10:00:01Z,kube-audit,\n", nil).
		expect(t, "0 events, 1 unreadable at 2", "add log_s and AdditionalFields")
	local := strings.ReplaceAll(inForm("aks-audit-csv", wantedEvent), "ReceivedTime", "ReceivedTime [Local Time]")
	decodeText(local, nil).expect(t, "0 events, 1 unreadable at 2", "StageReceivedTime (in UTC)")
}

func TestAnAmbiguousDateIsRefused(t *testing.T) {
	swappable := strings.NewReplacer("2026-03-14T", "03/04/2026 ", "0Z", "0").Replace(inForm("aks-audit-csv", wantedEvent))
	decodeText(swappable, nil).expect(t, "0 events, 1 unreadable at 2", "ambiguous")
}

func TestAVerbAsASpreadsheetRespellsIt(t *testing.T) {
	text := inForm("aks-audit-csv", wantedEvent, skippedEvent)
	got := decodeText(strings.ReplaceAll(text, `"update"`, `" Update "`), usualSelect)
	sameEvents(t, decodeText(text, usualSelect), got)
	if len(got.Passed) != 2 {
		t.Errorf("passed: %v", got.Passed)
	}
}
