package ingest

import (
	"encoding/csv"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func rowsOf(t *testing.T, form string) [][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(inForm(form, wantedEvent, skippedEvent), "\ufeff"))).ReadAll()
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
				skipping := decodeText(text, usualNeedles)
				skipping.expect(t, "2 events", "")
				sameEvents(t, want.holding(usualNeedles), skipping)
			})
		}
	}
}

func TestLoneCarriageReturnsAreNamed(t *testing.T) {
	text := strings.ReplaceAll(inForm("eks-insights-csv", wantedEvent), "\n", "\r")
	readText(t, text, nil).expect(t, "0 events, 1 unreadable at 1", "carriage return")
}

func TestACutCellLosesNoOther(t *testing.T) {
	text := strings.NewReplacer(`""because""}`, `""bec`, `""response body""}}`, `""resp`).Replace(inForm("aks-audit-csv", wantedEvent))
	got := decodeText(text, nil)
	got.expect(t, "1 events", "")
	if e := got.events[0]; e.RequestObject == nil || e.ResponseObject != nil || e.Annotations[truncatedAnnotation] != "true" {
		t.Errorf("got %+v", e)
	}
}

func TestACutRowLosesNoOther(t *testing.T) {
	lines := strings.Split(inForm("eks-insights-csv", wantedEvent, wantedEvent, wantedEvent, wantedEvent, wantedEvent), "\n")
	lines[1], lines[3] = upTo(lines[1], "body"), upTo(lines[3], "body")
	decodeText(strings.Join(lines, "\n"), nil).expect(t, "3 events, 2 unreadable at 2 4", "cut short")
}

func TestAMissingColumnIsNamed(t *testing.T) {
	for form, columns := range map[string][]string{
		"eks-insights-csv": {"@message"}, "aks-diagnostics-csv": {"log_s"}, "aks-audit-csv": neededColumns,
	} {
		for _, column := range columns {
			rows := rowsOf(t, form)
			at := slices.Index(rows[0], column)
			for i := range rows {
				rows[i] = slices.Delete(rows[i], at, at+1)
			}
			decodeText(tableOf(rows, ','), usualNeedles).expect(t, "0 events, 2 unreadable at 2 3", "add "+column)
		}
	}
	for _, c := range []struct{ form, from, to, column string }{
		{"aks-audit-az", `"User":`, `"X":`, "User"},
		{"aks-audit-az", `"ResponseStatus":`, `"X":`, "ResponseStatus"},
		{"aks-diagnostics-api", `"log_s"`, `"x"`, "log_s"},
		{"eks-insights-api", `"@message"`, `"x"`, "@message"},
	} {
		decodeText(strings.Replace(inForm(c.form, wantedEvent), c.from, c.to, 1), nil).expect(t, "0 events, 1 unreadable at 1", "add "+c.column)
	}
	local := strings.ReplaceAll(inForm("aks-audit-csv", wantedEvent), "ReceivedTime", "ReceivedTime [Local Time]")
	decodeText(local, nil).expect(t, "0 events, 1 unreadable at 2", "StageReceivedTime (in UTC)")
}

func TestTimeSpellings(t *testing.T) {
	want := time.Date(2026, 3, 14, 15, 4, 5, 250e6, time.UTC)
	for _, text := range []string{
		"2026-03-14T15:04:05.25Z", "2026-03-14T16:04:05.250+01:00", "2026-03-14T16:04:05.250+0100", "2026-03-14T15:04:05.25",
		"2026-03-14 15:04:05.250", "2026-03-14 15:04:05,250", "2026-03-14 15:04:05.250 UTC", "2026/03/14 15:04:05.25",
		"3/14/2026, 3:04:05.250 PM", "3/14/2026, 3:04:05.250\u202fPM", "14/03/2026, 15:04:05.250", "14.03.2026 15:04:05,25",
		"Mar 14, 2026 @ 15:04:05.250", "1773500645.25", "1773500645250", "1773500645250000000", "1.77350064525e9",
	} {
		if got, err := parseTime([]byte(text)); err != nil || !got.Equal(want) {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]error{
		"03/04/2026 15:04:05": errAmbiguousTime, "3/4/2026, 3:04:05 pm": errAmbiguousTime, "03/03/2026 15:04:05": nil,
		"3/4/2026, 3:04:05 PM": nil, "3/14/2026 15:04": errUnknownTime, "46095.62": errUnknownTime, "": errNoTime,
	} {
		if _, err := parseTime([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", text, err, want)
		}
	}
	swappable := strings.NewReplacer("2026-03-14T", "03/04/2026 ", "0Z", "0").Replace(inForm("aks-audit-csv", wantedEvent))
	decodeText(swappable, nil).expect(t, "0 events, 1 unreadable at 2", "ambiguous")
}
