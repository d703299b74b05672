//go:build e2e

package kind_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth-project/berth/e2e/internal/idp"
)

// browser is a headless Chromium with a new profile and one tab.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func (s *suite) newBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.WindowSize(1280, 800), chromedp.StartTimeout(patience),
		chromedp.IgnoreCertErrors, // the hub and the provider each have a CA of their own
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE "+s.gateway(t)))
	// It outlives the test's context, for the last screenshot.
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting Chromium, which must be on the PATH: %v", err)
	}
	go acceptDialogs(ctx)
	b := browser{t, ctx}
	t.Cleanup(func() {
		if t.Failed() {
			b.screenshot("failure")
		}
	})
	return b
}

// acceptDialogs answers a page that asks whether to leave it.
func acceptDialogs(ctx context.Context) {
	for _, err := range chromedp.Events(ctx, page.JavascriptDialogOpening) {
		if err != nil {
			return
		}
		// If this fails, so does the step that waits for it.
		_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
	}
}

func (b browser) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%s: %v", what, err)
	}
}

func (b browser) open(url string) {
	b.t.Helper()
	b.do("opening "+url, chromedp.Navigate(url))
}

func (b browser) click(selector chromedp.CSS) {
	b.t.Helper()
	b.do("clicking "+string(selector), chromedp.Click(selector))
}

// signIn opens a workspace's URL, and fills in the form that it leads to.
func (b browser) signIn(url, email string) {
	b.t.Helper()
	b.open(url)
	b.fillInProvider(email, userGroup)
}

func (b browser) fillInProvider(email, group string) {
	b.t.Helper()
	b.fill("[name="+idp.FieldEmail+"]", email)
	b.fill("[name="+idp.FieldGroups+"]", group+kb.Enter)
}

func (b browser) fill(selector chromedp.CSS, keys string) {
	b.t.Helper()
	b.do("typing into "+string(selector), chromedp.SendKeys(selector, keys))
}

// press works a control by keyboard.
func (b browser) press(selector chromedp.CSS) {
	b.t.Helper()
	b.fill(selector, kb.Enter)
}

// onPhoneInTheDark saves the page as it looks there, and fails if it needs scrolling sideways.
func (b browser) onPhoneInTheDark(name string) {
	b.t.Helper()
	emulate := func(width, height int64, scheme string) {
		b.do("changing the screen", chromedp.EmulateViewport(width, height))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		must(b.t, err)
	}
	emulate(375, 1100, "dark")
	b.screenshot("phone-" + name)
	width, err := chromedp.Run(b.ctx, chromedp.Evaluate[int]("document.documentElement.scrollWidth"))
	if must(b.t, err); width > 375 {
		b.t.Errorf("on a phone, the page %s is %d pixels wide", name, width)
	}
	emulate(1280, 800, "light")
}

// see waits, through any reloads, until an element that the selector matches shows the text.
func (b browser) see(selector, text string) {
	b.t.Helper()
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join("\n")`, selector)
	eventually(b.t, fmt.Sprintf("%s to show %q", selector, text), func(context.Context) error {
		ctx, cancel := context.WithTimeout(b.ctx, patience)
		defer cancel()
		shown, err := chromedp.Run(ctx, chromedp.Evaluate[string](script))
		if err == nil && !strings.Contains(shown, text) {
			return fmt.Errorf("it shows %q", shown)
		}
		return err
	})
}

// screenshot saves the tab among the artifacts.
func (b browser) screenshot(name string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	image, err := chromedp.Run(ctx, chromedp.CaptureScreenshot())
	must(b.t, err)
	dir := filepath.Join(cmp.Or(os.Getenv("ARTIFACTS"), os.TempDir()), "screenshots")
	must(b.t, os.MkdirAll(dir, 0o755))
	must(b.t, os.WriteFile(filepath.Join(dir, filepath.Base(b.t.Name())+"-"+name+".png"), image, 0o644))
}
