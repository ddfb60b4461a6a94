// Package timetext reads the periods and times that people type, and the times that tools log.
package timetext

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

var errPeriod = errors.New("must be a period such as 90s, 5m, 48h or 7d")

// Period reads what time.ParseDuration does, and also days of 24 hours, as in 7d or 1d12h.
func Period(text string) (time.Duration, error) {
	if number, rest, found := strings.Cut(text, "d"); found {
		days, err := strconv.ParseFloat(number, 64)
		if err != nil {
			return 0, errPeriod
		}
		text = fmt.Sprintf("%fh%s", days*24, rest)
	}
	period, err := time.ParseDuration(text)
	if err != nil {
		return 0, errPeriod
	}
	return period, nil
}

const exportAsISO = "export it as ISO 8601, like 2026-01-31T15:04:05Z"

// The errors of Logged.
var (
	ErrMissing   = errors.New("the event has no time")
	ErrUnknown   = errors.New("the time is in an unknown format or has no seconds: " + exportAsISO)
	ErrAmbiguous = errors.New("the date is ambiguous, since day and month could be swapped: " + exportAsISO)
)

var errTyped = errors.New("must be a time such as 2030-01-31T18:00:00Z, or a date such as 2030-01-31")

// A layout is a date, a clock and a zone, with commas and other filler taken out.
var (
	yearFirstDates = []string{"2006-1-2", "2006/1/2", "2006.1.2"}
	allDates       = slices.Concat(yearFirstDates, []string{
		"20060102", "2.1.2006", "2.1.06", "Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006",
		"2-Jan-2006", "2-Jan-06", "Mon 2 Jan 2006", "1/2/2006", "2/1/2006", "1/2/06", "2/1/06", "1-2-2006", "2-1-2006",
	})
	exactClocks = []string{" 15:04:05", "T15:04:05", " 3:04:05 PM", " 3:04:05 pm"}
	allClocks   = slices.Concat(exactClocks, []string{" 15:04", "T15:04", ""})
	zones       = []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700", " MST"}
	filler      = strings.NewReplacer(", ", " ", " @ ", " ", " GMT", " UTC", "\u202f", " ", "\u00a0", " ")
)

// Time reads a timestamp or a date that someone typed, in zone unless it names one. It must begin
// with the year.
func Time(text string, zone *time.Location) (time.Time, error) {
	at, err := parse(strings.ToUpper(text), zone, yearFirstDates, allClocks)
	if err != nil {
		return at, errTyped
	}
	return at, nil
}

// Moment reads a timestamp, a date, or a duration before now. Empty text is the zero time.
// With endOfDay, a date means its last moment.
func Moment(text string, zone *time.Location, now time.Time, endOfDay bool) (time.Time, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := Period(text); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	t, err := Time(text, zone)
	if err != nil {
		return t, fmt.Errorf("%q is not a time: use a timestamp (2026-01-31T14:05:00Z), a date (2026-01-31) "+
			"or a duration ago (90m, 3d)", text)
	}
	if _, err := parse(strings.ToUpper(text), zone, yearFirstDates, []string{""}); endOfDay && err == nil {
		t = t.AddDate(0, 0, 1).Add(-time.Nanosecond)
	}
	return t, nil
}

// Logged reads a time as logs, query tools and spreadsheets spell it. Without a zone it is UTC.
func Logged(text []byte) (time.Time, error) {
	var at time.Time
	if at.UnmarshalText(text) == nil && !at.IsZero() {
		return at.UTC(), nil
	}
	const maxSpelling = 64
	if len(text) > maxSpelling || !bytes.ContainsAny(text, "123456789") || bytes.HasPrefix(text, []byte("0001-")) {
		return time.Time{}, ErrMissing
	}
	spelled := strings.TrimSpace(string(text))
	if !strings.Contains(spelled, ":") {
		return parseEpoch(spelled)
	}
	// The Azure portal in US English. The locales that put the day first have no "AM" after a comma.
	if at, err := time.Parse("1/2/2006, 3:04:05 PM", strings.ReplaceAll(spelled, "\u202f", " ")); err == nil {
		return at, nil
	}
	at, err := parse(spelled, time.UTC, allDates, exactClocks)
	return at.UTC(), err
}

// parse tries every date with each clock, so that it notices a date that can be read in two ways.
func parse(text string, local *time.Location, dates, clocks []string) (time.Time, error) {
	text = filler.Replace(text)
	var found time.Time
	for _, zone := range zones {
		for _, clock := range clocks {
			for _, date := range dates {
				switch at, err := time.ParseInLocation(date+clock+zone, text, local); {
				case err != nil:
				case zone == " MST" && at.Location() != local && at.Location() != time.UTC:
					// Go takes an abbreviation that the zone does not have for UTC.
				case !found.IsZero() && !found.Equal(at):
					return time.Time{}, ErrAmbiguous
				default:
					found = at
				}
			}
			if !found.IsZero() {
				return found, nil
			}
		}
	}
	return found, ErrUnknown
}

// parseEpoch tells seconds from milli-, micro- and nanoseconds by the number of digits, which
// holds from 2001 to 2286.
func parseEpoch(text string) (time.Time, error) {
	const nanoDigits = 19
	if number, err := strconv.ParseFloat(text, 64); err == nil && strings.Contains(text, "e") {
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if n := len(whole); n == 10 || n == 13 || n == 16 || n == nanoDigits {
		digits := (whole + fraction + "000000000")[:nanoDigits]
		if nanos, err := strconv.ParseInt(digits, 10, 64); err == nil && nanos > 0 {
			return time.Unix(0, nanos).UTC(), nil
		}
	}
	return time.Time{}, ErrUnknown
}
