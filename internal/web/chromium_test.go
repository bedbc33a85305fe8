// The race detector would compile chromedp's 60 packages a second time, for a test of JavaScript.
//go:build !race

package web_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// startBrowser starts a headless Chromium that resolves no host name.
func startBrowser(t *testing.T) context.Context {
	var path string
	var err error
	// The headless shell has no browser UI, and takes half the CPU time.
	for _, name := range []string{"chromium-headless-shell", "chromium", "chromium-browser"} {
		if path, err = exec.LookPath(name); err == nil {
			break
		}
	}
	if err != nil {
		if os.Getenv("CI") != "" || os.Getenv("SYNCD_TEST_REQUIRE") != "" {
			t.Fatal(err)
		}
		t.Skip("chromium is not installed; scripts/install-servers.sh installs it")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Getuid() == 0),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-gpu", true), chromedp.Flag("force-prefers-reduced-motion", true),
		// Each navigation then reuses the renderer process, and no other is started.
		chromedp.Flag("disable-site-isolation-trials", true),
		chromedp.Flag("disable-features", "Translate,BackForwardCache,RenderDocument,"+
			"ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup"),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

// A browser is one tab at the width of a phone, in which timers run 10 times as fast.
type browser struct {
	*testing.T
	ctx context.Context
	// baseURL ends with a slash.
	baseURL string
}

const phoneWidth, desktopWidth, viewportHeight = 375, 1280, 800

func newBrowser(t *testing.T) *browser {
	b := &browser{T: t, ctx: startBrowser(t)}
	b.runActions(chromedp.EmulateViewport(phoneWidth, viewportHeight))
	_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
		Source: `window.setTimeout = ((original) => (callback, ms) => original(callback, ms / 10))(setTimeout)`,
	})
	b.requireNoError(err)
	return b
}

func (b *browser) requireNoError(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *browser) runActions(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.requireNoError(chromedp.Do(b.ctx, actions...))
}

// logIn opens the overview at url with token as the password.
func (b *browser) logIn(url, token string) {
	b.baseURL = strings.Replace(url, "//", "//me:"+token+"@", 1) + "/"
	b.openPage("")
}

func (b *browser) openPage(path string) { b.runActions(chromedp.Navigate(b.baseURL + path)) }

// waitUntil evaluates the JavaScript expression condition, across navigations, until it is truthy.
func (b *browser) waitUntil(condition string) {
	b.Helper()
	evaluate := chromedp.Evaluate[bool](`document.readyState == "complete" && !!(` + condition + `)`)
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(30 * time.Millisecond) {
		isTrue, err := chromedp.Run(b.ctx, evaluate)
		if isTrue {
			return
		}
		if time.Now().After(deadline) {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`location + "\n" + document.body.innerText`))
			b.Fatalf("%s: expected true (error: %v); page:\n%s", condition, err, text)
		}
	}
}

func (b *browser) waitForText(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.waitUntil(fmt.Sprintf("document.body.innerText.includes(%q)", text))
	}
}

// clickText clicks the first link or button in main whose text starts with text, and waits for the next page.
func (b *browser) clickText(text string) {
	b.Helper()
	b.waitUntil(fmt.Sprintf(`window.control = [...document.querySelectorAll("main a:not(svg a), main button")]
		.find((e) => e.textContent.trim().startsWith(%q))`, text))
	_, _ = chromedp.Run(b.ctx, chromedp.Evaluate[bool](`control.click(), true`)) // The navigation may interrupt it.
	b.waitUntil(`!window.control`)
}

// submitText types text and Enter into the input that selector selects.
func (b *browser) submitText(selector, text string) {
	b.Helper()
	b.waitUntil(fmt.Sprintf(`window.control = document.querySelector(%q), control.value = %q, control.focus(), true`,
		selector, text))
	b.runActions(chromedp.KeyEvent("\r"))
	b.waitUntil(`!window.control`)
}

// checkPage waits for a complete page with texts, checks that it fits a phone and has no injected element, and saves
// screenshots in the directory $SYNCD_TEST_SCREENSHOTS, if that is set.
func (b *browser) checkPage(name string, texts ...string) {
	b.Helper()
	b.waitForText(texts...)
	b.waitUntil(`!document.querySelector(".pending") && document.documentElement.scrollWidth <= innerWidth`)
	b.waitUntil(`!document.querySelector("main img, main script")`)
	directory := os.Getenv("SYNCD_TEST_SCREENSHOTS")
	if directory == "" {
		return
	}
	for _, width := range []int64{desktopWidth, phoneWidth} {
		for _, scheme := range []string{"dark", "light"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			b.requireNoError(err)
			b.runActions(chromedp.EmulateViewport(width, viewportHeight))
			image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			b.requireNoError(err)
			fileName := fmt.Sprintf("%s-%d-%s.png", name, width, scheme)
			b.requireNoError(os.WriteFile(filepath.Join(directory, fileName), image, 0o600))
		}
	}
}
