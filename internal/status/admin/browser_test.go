package admin

import (
	"bytes"
	"context"
	"image/color"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// browse loads a page in headless Chromium, and returns its DOM and the brightness of its background.
func browse(t *testing.T, url string, flags ...string) (dom string, brightness uint8) {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("needs chromium on PATH, and no -short")
	}
	screenshot := filepath.Join(t.TempDir(), "page.png")
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+t.TempDir(), "--enable-logging=stderr",
		"--window-size=1200,800", "--screenshot="+screenshot, "--dump-dom")
	if os.Geteuid() == 0 { // it refuses to start as root otherwise
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var log strings.Builder
	command := exec.CommandContext(ctx, chromium, append(flags, url)...)
	command.Stderr, command.WaitDelay = &log, 10*time.Second
	out, err := command.Output()
	if err != nil || strings.Contains(log.String(), "Content Security Policy") {
		t.Fatalf("chromium: %v\n%s", err, &log)
	}
	content, err := os.ReadFile(screenshot)
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return string(out), color.GrayModel.Convert(picture.At(2, 200)).(color.Gray).Y
}

func TestPagesInABrowser(t *testing.T) {
	pages := markupPages(t)
	for name, want := range map[string]string{"status": "no hits since loaded", "trace": "spliced by rule 1", "unknown": "not remembered"} {
		dom, brightness := browse(t, pages[name])
		wantShown(t, dom, want)
		if wantOnlyText(t, dom); brightness < 230 || brightness == 255 { // pure white is the lack of a stylesheet
			t.Errorf("%s: the light background has brightness %d", name, brightness)
		}
	}
	if _, brightness := browse(t, pages["trace"], "--blink-settings=preferredColorScheme=0"); brightness > 40 {
		t.Errorf("the dark background has brightness %d", brightness)
	}
}
