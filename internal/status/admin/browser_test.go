package admin

import (
	"strings"
	"testing"

	"tracefixd/internal/status/browsertest"
)

func TestMarkupStaysTextInABrowser(t *testing.T) {
	browser := browsertest.Start(t)
	for name, url := range markupPages(t) {
		browser.Open(url)
		if len(browser.Texts("img, script")) > 0 || !strings.Contains(browser.Texts("main")[0], markupShown) {
			t.Errorf("%s: %s", name, browser.Texts("main"))
		}
	}
	const background = "getComputedStyle(document.body).backgroundColor"
	light := browser.Eval(background).Str
	browser.PreferDark()
	if dark := browser.Eval(background).Str; light != "rgb(246, 247, 249)" || dark != "rgb(16, 19, 24)" {
		t.Errorf("the backgrounds are %s and %s", light, dark)
	}
}
