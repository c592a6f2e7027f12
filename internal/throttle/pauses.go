package throttle

import (
	"sync"
	"time"
)

// pause delays all requests on one route.
type pause struct {
	until        time.Time
	cause        error
	isLong       bool // the server specified the end time; false for a backoff
	isPreemptive bool // set by adaptive throttling, before any 429
}

type routePauses struct {
	mu      sync.Mutex
	byRoute map[string]pause
}

func (p *routePauses) get(route string, now time.Time) (pause, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	paused := p.byRoute[route]
	return paused, paused.until.After(now)
}

// extend sets route's pause to next if next ends later, or if it replaces a preemptive pause with one caused by a 429.
func (p *routePauses) extend(route string, next pause) {
	p.mu.Lock()
	defer p.mu.Unlock()
	current := p.byRoute[route]
	endsLater := next.until.After(current.until)
	replacesPreemptive := current.isPreemptive && !next.isPreemptive
	if endsLater || replacesPreemptive {
		p.byRoute[route] = next
	}
}
