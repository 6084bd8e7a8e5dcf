package receiver

import (
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// GuardLoopback keeps web pages in the user's browser from posting to next or reading from it.
//
// Requests that a browser makes for a page of another origin are refused, except for following a link. If listenAddr
// is loopback, so are requests for a host name that a stranger could have pointed there (DNS rebinding).
func GuardLoopback(listenAddr string, next http.Handler) http.Handler {
	g := newGuard(listenAddr)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if objection := g.objection(r); objection != "" {
			http.Error(w, objection, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

type guard struct{ loopback bool }

func newGuard(listenAddr string) guard {
	host := hostOf(listenAddr)
	ip, _ := netip.ParseAddr(host) // a name gives the zero address
	return guard{loopback: ip.IsLoopback() || host == "localhost"}
}

// objection says why r is refused, or is empty.
func (g guard) objection(r *http.Request) string {
	switch {
	case g.loopback && !isOwnName(hostOf(r.Host)):
		return "a loopback listener answers only to localhost and to IP addresses, and the Host header names neither"
	case isCrossOrigin(r) && !isNavigation(r):
		return "requests from web pages of other origins are refused"
	}
	return ""
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.ToLower(strings.Trim(address, "[]."))
}

// isOwnName reports whether no public DNS server has a say in where host leads.
// Containers reach their host as host.docker.internal and the like.
func isOwnName(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || host == "" || host == "localhost" ||
		strings.HasSuffix(host, ".localhost") || strings.HasSuffix(host, ".internal")
}

// isCrossOrigin goes by the headers that browsers set and pages cannot. Other clients send neither.
func isCrossOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin != "" && (host == "" || !strings.EqualFold(host, r.Host))
}

func isNavigation(r *http.Request) bool {
	return r.Method == http.MethodGet &&
		r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document"
}
