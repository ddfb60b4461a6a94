package htmlreport

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tussle/tussle/internal/words"
)

// A lane's bars stand on baseline, in pixels from its top. The crosses for refusals hang below.
const baseline, tallestBar, shortestBar = 38, 34, 7

// lane counts one writer's writes, or one sort of request, in each slice of time.
type lane struct {
	Label, Note string
	// Role is empty for a party.
	Role string
	// Styles has the lettered values that it wrote.
	Styles  []style
	Bars    []bar
	Crosses []cross

	noun     string
	party    bool
	counts   [bins][styles]int
	refusals [bins]int
	// done and refused sum those up, and tallest is the most that was done in one slice.
	done, refused, tallest int
}

// bar is a rectangle. X and Width are percentages, Y and Height pixels.
type bar struct {
	X, Width, Y, Height float64
	Style               style
	Title               string
}

type cross struct {
	X     float64
	Title string
}

// Middle is where a bar's letter goes.
func (b bar) Middle() float64 { return b.X + b.Width/2 }

// HasLetter reports whether a bar has a lettered value, and is wide enough to carry the letter.
func (b bar) HasLetter() bool {
	const wideEnough = 5
	return b.Width >= wideEnough && b.Style <= valueD
}

// stylesOf returns each style that some bars have, in order.
func stylesOf(bars []bar) (used []style) {
	for _, b := range bars {
		used = words.AppendNew(used, b.Style)
	}
	slices.Sort(used)
	return used
}

func sum[N int | time.Duration](parts []N) (total N) {
	for _, n := range parts {
		total += n
	}
	return total
}

func (l *lane) add(bin int, effect style, n int) {
	l.counts[bin][effect] += n
	l.done += n
	l.tallest = max(l.tallest, sum(l.counts[bin][:]))
}

func (l *lane) refuse(bin, n int) {
	l.refusals[bin] += n
	l.refused += n
}

func (l *lane) merge(other *lane) {
	for bin := range bins {
		l.refuse(bin, other.refusals[bin])
		for effect := range styles {
			l.add(bin, effect, other.counts[bin][effect])
		}
	}
}

func (l *lane) draw(a axis, tallest int, zone *time.Location) {
	const width, gap = 100.0 / bins, 0.2
	for bin := range bins {
		x, when := float64(bin)*width, a.edge(bin).In(zone).Format("Jan 2 15:04:05")
		total, top := float64(sum(l.counts[bin][:])), float64(baseline)
		for i := range styles {
			if n := l.counts[bin][i]; n > 0 {
				height := tenths(max(shortestBar, tallestBar*total/float64(tallest)) * float64(n) / total)
				top = tenths(top - height)
				title := fmt.Sprintf("%s: %d × %s", when, n, i.Words())
				l.Bars = append(l.Bars, bar{x + gap, width - 2*gap, top, height, i, title})
			}
		}
		if n := l.refusals[bin]; n > 0 {
			l.Crosses = append(l.Crosses, cross{x + width/2, fmt.Sprintf("%s: %d × refused", when, n)})
		}
	}
	l.Styles = slices.DeleteFunc(stylesOf(l.Bars), func(s style) bool { return s.Letter() == "" })
	l.Note = words.Count(l.done, l.noun)
	if l.refused > 0 {
		l.Note += ", " + words.Number(l.refused) + " refused"
	}
}

func tenths(pixels float64) float64 { return math.Round(pixels*10) / 10 }
