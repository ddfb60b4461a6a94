package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The image and Windows have no zone files.

	"github.com/spf13/pflag"

	"github.com/tussle/tussle/internal/analysis"
)

// timeFlags are --since, --until and --timezone.
type timeFlags struct {
	since, until, zone string
}

func addTimeFlags(flags *pflag.FlagSet) *timeFlags {
	f := &timeFlags{}
	flags.StringVar(&f.since, "since", "", "leave out what ended before `TIME`: a timestamp, a date, or a duration ago such as 2h or 3d")
	flags.StringVar(&f.until, "until", "", "leave out what came after `TIME`; a date includes its whole day")
	flags.StringVar(&f.zone, "timezone", "UTC", "show and read times in `ZONE`, such as Europe/Berlin or Local")
	return f
}

func (f *timeFlags) resolve() (window analysis.Window, zone *time.Location, err error) {
	if zone, err = time.LoadLocation(f.zone); err != nil {
		return window, nil, fmt.Errorf("--timezone: %q is not a zone: use a name such as UTC, Local or Europe/Berlin", f.zone)
	}
	now := time.Now()
	if window.Since, err = parseTime(f.since, zone, now, false); err != nil {
		return window, nil, fmt.Errorf("--since: %w", err)
	}
	if window.Until, err = parseTime(f.until, zone, now, true); err != nil {
		return window, nil, fmt.Errorf("--until: %w", err)
	}
	if !window.Until.IsZero() && window.Until.Before(window.Since) {
		return window, nil, errors.New("--until is before --since")
	}
	return window, zone, nil
}

// parseTime reads a timestamp, a date, or a duration before now. Empty text is the zero time.
// With endOfDay, a date means its last moment.
func parseTime(text string, zone *time.Location, now time.Time, endOfDay bool) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, zone); err == nil {
		if endOfDay {
			day = day.AddDate(0, 0, 1).Add(-time.Nanosecond)
		}
		return day, nil
	}
	// Reports print "2026-12-25 11:40:31 UTC", and people paste that back.
	stamp := strings.ToUpper(strings.Replace(text, " ", "T", 1))
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, suffix := range []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700", " MST"} {
			t, err := time.ParseInLocation(time.DateOnly+"T"+clock+suffix, stamp, zone)
			// Go takes an abbreviation that the zone does not have for UTC.
			if err == nil && (suffix != " MST" || t.Location() == zone || t.Location() == time.UTC) {
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time: use a timestamp (2026-01-31T14:05:00Z), a date (2026-01-31) or a duration ago (90m, 3d)", text)
}
