// Package browsertest drives headless Chromium over its DevTools protocol, for tests of the pages.
package browsertest

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// Browser is one tab. Its methods fail the test if the browser does, or reports a breach of the content policy.
type Browser struct {
	t        testing.TB
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	session  string
	lastID   int64
	loads    int
}

type params = map[string]any

// Start opens a browser, which can reach only loopback, until the test ends. Without one it skips the test.
func Start(t testing.TB) *Browser {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("needs chromium on PATH, and no -short")
	}
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + t.TempDir(), "--remote-debugging-pipe",
	}
	if os.Geteuid() == 0 { // it refuses to start as root otherwise
		flags = append(flags, "--no-sandbox")
	}
	b := &Browser{t: t}
	process := exec.Command(chromium, flags...)
	var theirCommands, theirReplies *os.File
	theirCommands, b.commands, err = os.Pipe()
	b.check(err)
	b.replies, theirReplies, err = os.Pipe()
	b.check(err)
	process.ExtraFiles, b.reader = []*os.File{theirCommands, theirReplies}, bufio.NewReader(b.replies)
	b.check(process.Start())
	_, _ = theirCommands.Close(), theirReplies.Close()
	t.Cleanup(func() {
		_ = b.commands.Close() // which ends it
		defer time.AfterFunc(time.Minute, func() { _ = process.Process.Kill() }).Stop()
		_, _ = process.Wait(), b.replies.Close()
	})

	target := b.call("Target.createTarget", params{"url": "about:blank"}).Get("targetId").Str
	b.session = b.call("Target.attachToTarget", params{"targetId": target, "flatten": true}).Get("sessionId").Str
	b.call("Page.enable", params{})
	b.call("Log.enable", params{})
	b.Resize(1280, 900)
	return b
}

func (b *Browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal("chromium:", err)
	}
}

func (b *Browser) call(method string, arguments params) gjson.Result {
	b.t.Helper()
	b.lastID++
	command := params{"id": b.lastID, "method": method, "params": arguments}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	encoded, _ := json.Marshal(command)
	_, err := b.commands.Write(append(encoded, 0))
	b.check(err)
	for {
		message := b.next()
		if message.Get("error").Exists() || message.Get("result.exceptionDetails").Exists() {
			b.t.Fatalf("%s: %s", encoded, message.Raw)
		}
		if message.Get("id").Int() == b.lastID {
			return message.Get("result")
		}
	}
}

func (b *Browser) next() gjson.Result {
	b.t.Helper()
	b.check(b.replies.SetReadDeadline(time.Now().Add(2 * time.Minute)))
	text, err := b.reader.ReadString(0)
	b.check(err)
	message := gjson.Parse(strings.TrimSuffix(text, "\x00"))
	switch message.Get("method").Str {
	case "Page.loadEventFired", "Page.navigatedWithinDocument":
		b.loads++
	case "Log.entryAdded":
		if message.Get("params.entry.source").Str == "security" {
			b.t.Error(message.Get("params.entry.text"))
		}
	}
	return message
}

// navigate returns once the page that start leads to has loaded.
func (b *Browser) navigate(start func()) {
	b.t.Helper()
	before := b.loads
	start()
	for b.loads == before {
		b.next()
	}
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	b.navigate(func() { b.call("Page.navigate", params{"url": url}) })
}

// Eval returns the value of a JavaScript expression.
func (b *Browser) Eval(expression string) gjson.Result {
	b.t.Helper()
	return b.call("Runtime.evaluate", params{"expression": expression, "returnByValue": true}).Get("result.value")
}

func first(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

// Follow clicks the first link or button that a selector finds, and waits for its page.
func (b *Browser) Follow(selector string) {
	b.t.Helper()
	b.navigate(func() { b.Eval(first(selector) + ".click()") })
}

// Fill sets a field of a form. Any value ticks a checkbox.
func (b *Browser) Fill(name, value string) {
	b.t.Helper()
	b.Eval(fmt.Sprintf("Object.assign(%s, {value: %q, checked: true}).name", first("[name="+name+"]"), value))
}

// Texts returns the visible text of each element that a selector finds, with single spaces.
func (b *Browser) Texts(selector string) (texts []string) {
	b.t.Helper()
	for _, text := range b.Eval(fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.innerText)", selector)).Array() {
		texts = append(texts, strings.Join(strings.Fields(text.Str), " "))
	}
	return texts
}

// Resize sets the size of the viewport.
func (b *Browser) Resize(width, height int) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

// PreferDark asks for the dark colours.
func (b *Browser) PreferDark() {
	b.t.Helper()
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": "dark"}}})
}

// Screenshot returns the viewport as a PNG.
func (b *Browser) Screenshot() []byte {
	b.t.Helper()
	picture, err := base64.StdEncoding.DecodeString(b.call("Page.captureScreenshot", params{}).Get("data").Str)
	b.check(err)
	return picture
}
