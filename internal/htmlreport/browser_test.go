//go:build long

package htmlreport

import (
	"context"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tussle/tussle/internal/timeline/timelinetest"
)

var screenshots = flag.String("screenshots", "", "save pictures of the pages in this directory")

// tab is a page in a real Chromium.
type tab struct {
	*testing.T
	ctx context.Context
	// requests counts what the server was asked for, other than pages.
	requests *atomic.Int32
	page     *atomic.Pointer[string]
	url      string
}

func newTab(t *testing.T) *tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("this test needs Debian's package chromium:", err)
	}
	b := &tab{T: t, requests: &atomic.Int32{}, page: &atomic.Pointer[string]{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			_, _ = w.Write([]byte(*b.page.Load()))
		} else if r.URL.Path != "/favicon.ico" {
			b.requests.Add(1)
		}
	}))
	t.Cleanup(server.Close)
	// The defaults turn off background networking, sync and the first run.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	b.ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b.url = server.URL
	return b
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

func (b *tab) open(page string) {
	b.page.Store(&page)
	run(b, chromedp.Navigate(b.url))
}

func (b *tab) emulate(media, scheme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: media, Features: features}); err != nil {
		b.Fatal(err)
	}
}

func (b *tab) expect(script, want string) {
	b.Helper()
	if got := run(b, chromedp.Evaluate[string]("String("+script+")")); got != want {
		b.Errorf("%s is %q, want %q", script, got, want)
	}
}

const (
	shownKinds = `[...document.querySelectorAll("article")].filter(a => a.checkVisibility()).map(a => a.querySelector(".kind b").textContent)`
	background = `getComputedStyle(document.body).backgroundColor`
)

func TestLongControls(t *testing.T) {
	b := newTab(t)
	b.emulate("screen", "light")
	b.open(render(t, capture(t, "gatekeeper-fargate", "replicas")))
	b.expect(shownKinds, "Lockout,Fight,Lockout risk")
	run(b, chromedp.SendKeys(chromedp.CSS("#search"), "GATEKEEPER"))
	b.expect(shownKinds, "Lockout,Lockout risk")
	run(b, chromedp.SendKeys(chromedp.CSS("#severity"), "W"))
	b.expect(shownKinds, "")
	b.expect(`document.getElementById("nothing").checkVisibility()`, "true")
	run(b, chromedp.Navigate(b.url))

	run(b, chromedp.Click(chromedp.CSS(`nav a[href="#finding-2"]`)))
	b.expect(`document.querySelector(":target .kind b").textContent`, "Fight")
	b.expect(`document.querySelector("#finding-2 dl").checkVisibility()`, "false")
	run(b, chromedp.Click(chromedp.CSS("#finding-2 summary")))
	b.expect(`document.querySelector("#finding-2 dl").checkVisibility()`, "true")
	run(b, chromedp.Click(chromedp.CSS(".copy")))
	b.expect(`getSelection().toString().slice(0, 13)`, "kubectl patch")

	b.expect(background, "rgb(246, 245, 241)")
	run(b, chromedp.Click(chromedp.CSS("#theme")))
	b.expect(background, "rgb(18, 20, 24)")
	b.emulate("print", "dark")
	b.expect(background, "rgb(255, 255, 255)")
}

func TestLongMarkupStaysText(t *testing.T) {
	// A user agent ends at its first slash.
	const agent, value = `"><img src=x onerror=document.title='owned'>`, `</title></svg></pre><script>document.title='owned'</script><img src=/y>`
	c := timelinetest.New()
	c.Object.Name = value
	c.Create(agent)
	for range 8 {
		c.Patch(agent, timelinetest.Note(value))
		c.Patch("other", timelinetest.Note("x"))
	}
	page := render(t, c.Log())
	b := newTab(t)
	// Escaping must suffice alone, where a viewer drops the policy.
	for _, page := range []string{page, strings.Replace(page, "Content-Security-Policy", "none", 1)} {
		b.open(page)
		b.expect(`document.querySelectorAll("img, script").length`, "1")
		b.expect(`document.title`, "tussle: 2 writers fought over "+value)
		b.expect(`document.querySelector(".side li").textContent`, value)
		b.expect(`document.querySelector(".lane:not(.band) b").textContent`, agent)
	}
	// So must the policy.
	b.open(strings.Replace(page, "<main>", "<main>"+value, 1))
	b.expect(`document.title == "owned"`, "false")
	if n := b.requests.Load(); n > 0 {
		t.Errorf("the page made %d requests", n)
	}
}

func TestLongPagesFitEachScreen(t *testing.T) {
	b := newTab(t)
	for _, name := range []string{"selector-fight", "replicas", "gatekeeper-fargate", "hwameistor", "calm"} {
		b.open(render(t, capture(t, name)))
		for look, view := range map[string]struct {
			width  int64
			scheme string
		}{"light": {1080, "light"}, "dark": {1080, "dark"}, "phone": {360, "light"}} {
			b.emulate("", view.scheme)
			run(b, chromedp.EmulateViewport(view.width, 700))
			b.expect(`document.documentElement.scrollWidth <= innerWidth`, "true")
			b.save(name+"-"+look+".png", chromedp.FullScreenshot(100))
		}
		b.save(name+".pdf", chromedp.PrintToPDF())
	}
}

func (b *tab) save(name string, picture chromedp.Action[[]byte]) {
	if *screenshots != "" {
		if err := os.WriteFile(filepath.Join(*screenshots, name), run(b, picture), 0o600); err != nil {
			b.Fatal(err)
		}
	}
}

func TestLongAMillionWrites(t *testing.T) {
	c := timelinetest.New()
	c.Pause = 10 * time.Millisecond
	c.Create("helm")
	c.Fight(333_334)
	start := time.Now()
	page := render(t, c.Log())
	t.Log("analysed and written in", time.Since(start).Round(time.Millisecond))
	if len(page) >= maxBytes {
		t.Errorf("the page has %d bytes", len(page))
	}
	b := newTab(t)
	b.open(page)
	b.expect(`document.querySelector(".lane:not(.band) small").textContent`, "666,668 writes A")
	t.Logf("%d bytes, loaded in %.0f ms", len(page), run(b, chromedp.Evaluate[float64](`performance.getEntriesByType("navigation")[0].domComplete`)))
}
