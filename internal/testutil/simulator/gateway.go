package simulator

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
)

// The name and value of the header that a [Gateway] requires on every request.
const (
	GatewayHeader = "Subscription-Key"
	GatewayKey    = "simulator-gateway-key"
)

// Gateway is a reverse proxy on loopback that routes each path prefix to an instance.
type Gateway struct {
	URL string

	server        *httptest.Server
	unroutedCount atomic.Int64
}

// StartGateway starts a gateway for instances, which is keyed by path prefix, such as "/snow".
func StartGateway(instances map[string]*Instance) *Gateway {
	g := &Gateway{}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		g.unroutedCount.Add(1)
		http.NotFound(w, r)
	})
	for prefix, instance := range instances {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{
			Scheme: "http",
			Host:   strings.TrimPrefix(instance.URL, "http://"),
		})
		proxy.ErrorLog = log.New(io.Discard, "", 0)
		mux.Handle(prefix+"/", requireKey(http.StripPrefix(prefix, proxy)))
	}
	g.server = httptest.NewServer(mux)
	g.URL = g.server.URL
	return g
}

// Close stops the gateway.
func (g *Gateway) Close() { g.server.Close() }

// UnroutedCount returns the number of requests whose path matched no prefix.
func (g *Gateway) UnroutedCount() int { return int(g.unroutedCount.Load()) }

// requireKey returns a handler that rejects requests without [GatewayKey]. Its errors are not in ServiceNow's format
// and echo an invalid key, so that tests can check redaction.
func requireKey(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch key := r.Header.Get(GatewayHeader); key {
		case GatewayKey:
			next.ServeHTTP(w, r)
		case "":
			writeJSON(w, http.StatusUnauthorized, Row{"message": "Access denied due to missing subscription key"})
		default:
			writeJSON(w, http.StatusForbidden, Row{"message": "No subscription has the key " + key})
		}
	})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(newJSONResponse(status, body).Body)
}
