package admin

import (
	"embed"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"

	"tracefixd/internal/status/report"
	"tracefixd/span"
)

//go:embed pages
var files embed.FS

// site renders the pages.
type site struct {
	Source
	log     zerolog.Logger
	started time.Time
	// templates are parsed for the first visitor, whom most daemons never get.
	templates func() *template.Template
}

func newSite(source Source, log zerolog.Logger) *site {
	return &site{source, log, time.Now(), sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(helpers).ParseFS(files, "pages/*.html"))
	})}
}

var helpers = template.FuncMap{
	"text":     report.Escape,
	"duration": report.Duration,
	"plural":   report.Plural,
	"count":    humanize.Comma,
	"number":   func(n int) string { return humanize.Comma(int64(n)) },
	"moment":   func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
	"spent":    func(cost int64) string { return report.USD(span.USD(cost)) },
	"ago":      humanize.Time,
	"size":     func(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) },
	"percent":  func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) },
	"clock":    func(nanos uint64) string { return time.Unix(0, int64(nanos)).UTC().Format(time.DateTime) },
	"input":    tokens(span.Input),
	"output":   tokens(span.Output),
	"cached":   tokens(span.CacheRead),
	"cost":     func(u span.Usage) string { return report.Cost(&u) },
	"usd":      report.USD,
}

// tokens leaves a count that was not reported blank.
func tokens(c span.Counter) func(span.Usage) string {
	return func(u span.Usage) string {
		if !u.Has(c) {
			return ""
		}
		return humanize.Comma(u.Get(c))
	}
}

// frame is what every page has.
type frame struct {
	Page, Version, Query string
	AsOf                 time.Time
}

func (s *site) frame(title string) frame {
	return frame{Page: title, Version: s.Version, AsOf: time.Now()}
}

// messagePage says why a request gets no other page.
type messagePage struct {
	frame
	Message string
}

func (s *site) refuse(w http.ResponseWriter, status int, title, message string) {
	s.render(w, status, "message.html", &messagePage{s.frame(title), message})
}

// linkWith returns a link to the page at hand, with another value for a parameter. An empty one is left out.
func linkWith(r *http.Request, name, value string) string {
	query := r.URL.Query()
	query.Set(name, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return "?" + query.Encode()
}

func (s *site) render(w http.ResponseWriter, status int, name string, page any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	if err := s.templates().ExecuteTemplate(w, name, page); err != nil {
		s.log.Debug().Err(err).Str("page", name).Msg("a page was cut short")
	}
}

func serveStyle(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, files, "pages/style.css")
}
