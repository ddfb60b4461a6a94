package timetext

import (
	"testing"
	"time"
	_ "time/tzdata" // The machine may have no zone files.
)

func TestMoment(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"2026-01-31T10:00:00Z":        "2026-01-31T10:00:00Z",
		"2026-01-31t10:00:00.5+02:00": "2026-01-31T08:00:00.5Z",
		"2026-01-31 10:00":            "2026-01-31T09:00:00Z",
		"2026-01-31 10:00:00 UTC":     "2026-01-31T10:00:00Z",
		"2026-01-31 10:00:00 CET":     "2026-01-31T09:00:00Z",
		"2026-01-31":                  "2026-01-30T23:00:00Z",
		"90m":                         "2026-01-31T10:30:00Z",
		"2d":                          "2026-01-29T12:00:00Z",
		"2026-01-31 10:00:00 PST":     "",
		"01/02/2026":                  "",
	} {
		parsed, err := Moment(text, berlin, now, false)
		if got := parsed.UTC().Format(time.RFC3339Nano); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q gives %s, %v; want %q", text, got, err, want)
		}
	}
}

func TestADateInAnySpellingCanMeanItsLastMoment(t *testing.T) {
	const last = "2026-01-05T23:59:59.999999999Z"
	for text, want := range map[string]string{
		"2026-01-05": last, "2026-1-5": last, "2026/1/05": last, "2026.1.5": last, "2026-01-05 UTC": last,
		"2026-01-05 00:00": "2026-01-05T00:00:00Z",
	} {
		parsed, err := Moment(text, time.UTC, time.Now(), true)
		if got := parsed.UTC().Format(time.RFC3339Nano); err != nil || got != want {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
	}
}
