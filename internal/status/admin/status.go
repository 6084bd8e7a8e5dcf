package admin

import (
	"cmp"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/semconv/price"
	"tracefixd/span"
)

const recentRuns, shownModels = 10, 50

type statusPage struct {
	frame
	*metrics.Snapshot
	NotReady error
	Sampling string
	Started  time.Time
	Intake   intakeURLs
	Refused  []refusal
	// The flow of spans: In = Held + Removed + Forwarded.
	In, Held, Removed tally
	Mended, Troubles  tally
	Destinations      []destination
	Signals           []signalIntake
	ActiveRules       []rule

	HasUsage, HasHistory     bool
	Models                   []*metrics.Model
	MoreModels               int
	PricesDate, PricesSource string
	Recent                   []runRow
}

// intakeURLs is an Intake with URLs for its addresses.
type intakeURLs struct {
	Intake
	IsLocal bool
}

// seenFrom names the daemon as the visitor has, where it listens on every address.
func (in Intake) seenFrom(visited string) intakeURLs {
	urls := intakeURLs{in, true}
	for _, address := range [...]*string{&urls.GRPC, &urls.HTTP} {
		bound, err := netip.ParseAddrPort(*address)
		if err != nil { // it is off
			continue
		}
		urls.IsLocal = urls.IsLocal && bound.Addr().IsLoopback()
		if bound.Addr().IsUnspecified() {
			*address = net.JoinHostPort((&url.URL{Host: visited}).Hostname(), strconv.Itoa(int(bound.Port())))
		}
		if in.HasTLS {
			*address = "https://" + *address
		} else {
			*address = "http://" + *address
		}
	}
	return urls
}

// tally is a sum and those of its terms that are not 0.
type tally struct {
	Total int64
	Terms []term
}

type term struct {
	Name  string
	Count int64
}

func (t *tally) add(name string, count int64) {
	if count != 0 {
		t.Total, t.Terms = t.Total+count, append(t.Terms, term{name, count})
	}
}

func (t *tally) addEach(prefix string, names []string, counts []int64) {
	for i, count := range counts {
		t.add(prefix+names[i], count)
	}
}

func (t *tally) addMap(prefix string, counts map[string]int64) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.add(prefix+name, counts[name])
	}
}

// destination is one signal at one destination: Entered = Forwarded + Items + Lost.
type destination struct {
	*metrics.Delivery
	Forwarded int64
	Lost      tally
	QueuedFor uint64
}

// signalIntake is what became of log records or data points before the queue.
type signalIntake struct {
	Signal span.Signal
	metrics.Intake
	Removed tally
}

type rule struct {
	metrics.Rule
	Number int
}

func (s *site) status(w http.ResponseWriter, r *http.Request) {
	snapshot := s.Snapshot()
	page := statusPage{
		frame: s.frame("Status"), Snapshot: &snapshot, NotReady: s.Ready(), Sampling: describeSampler(s.Sampler()),
		HasUsage: s.Usage != nil, HasHistory: s.History != nil,
		Started: s.started, Intake: s.Intake.seenFrom(r.Host), Refused: s.Refusals.latest(),
	}
	page.PricesDate, page.PricesSource = price.TableVersion()
	page.count()
	if page.HasUsage {
		models := s.Usage.Models()
		page.MoreModels = max(len(models)-shownModels, 0)
		page.Models = models[:len(models)-page.MoreModels]
	}
	if page.HasHistory {
		page.Recent = s.rowsOf(s.History.List(account.Query{Key: runFilter{}.key, Limit: recentRuns}), &snapshot)
	}
	s.render(w, http.StatusOK, "status.html", &page)
}

func (p *statusPage) count() {
	for source, count := range p.Received {
		p.In.add(strings.Join(slices.Compact([]string{source.Format, source.Dialect}), " · "), count)
	}
	slices.SortFunc(p.In.Terms, func(a, b term) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
	p.In.add("recovered from the store", p.Recovered)
	p.Held.addEach("", metrics.PlaceNames[:], p.Waiting[:])
	p.Removed.addEach("", metrics.ReasonNames[:], p.Dropped[:])
	p.Mended.addEach("repaired: ", span.RepairNames[:], p.Repairs[:])
	p.Mended.addEach("kept against a rule: ", span.KeptNames[:], p.Kept[:])
	p.Mended.add("recalled by sampler.keep", p.Recalled)
	p.Troubles.addMap("spans rejected: ", p.Rejections)
	p.Troubles.addMap("requests refused: ", p.Refusals)
	p.Troubles.add("finished traces forgotten early", p.Evictions)
	p.Troubles.add("damage found in the store", p.StoreDamage)
	for signal := span.Logs; signal < span.SignalCount; signal++ {
		in := signalIntake{Signal: signal, Intake: p.Snapshot.Intake[signal]}
		in.Removed.addEach("", metrics.IntakeReasonNames[:], in.Dropped[:])
		if in.Received > 0 {
			p.Signals = append(p.Signals, in)
		}
		p.Troubles.add(signal.Item()+"s without a destination", in.Dropped[metrics.IntakeNoDestination])
		p.Troubles.add(signal.Item()+"s rejected", in.Dropped[metrics.IntakeRejected])
	}
	for i := range p.Deliveries {
		d := destination{Delivery: &p.Deliveries[i]}
		d.Forwarded, d.QueuedFor = int64(d.Receipts.Forwarded), uint64(d.Age())
		for reason, count := range d.Dropped() {
			d.Lost.add(reason, count)
		}
		p.Troubles.add(d.Signal.Item()+"s that "+d.Destination+" did not get", d.Lost.Total)
		p.Destinations = append(p.Destinations, d)
	}
	var lost int64
	for reason := metrics.BackendRejected; reason <= metrics.GivenUp; reason++ {
		lost += p.Dropped[reason]
	}
	for _, count := range p.Main.Dropped() {
		lost -= count
	}
	p.Troubles.add("spans lost to damage, or with a removed destination", max(lost, 0))
	p.Troubles.add("records still queued for a destination that was removed", p.Abandoned)
	for i, r := range p.Rules {
		if r.Text != "" {
			p.ActiveRules = append(p.ActiveRules, rule{r, i + 1})
		}
	}
}
