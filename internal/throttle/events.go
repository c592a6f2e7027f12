package throttle

import (
	"context"
	"sync"
	"time"
)

// EventKind is the type of an [Event].
type EventKind int

// Values of EventKind.
const (
	AttemptStarted EventKind = iota
	AttemptFinished
	PauseStarted
	BackoffStarted
)

// Event describes a step in a request's lifecycle. It contains no headers, query or body.
type Event struct {
	Kind    EventKind
	Method  string
	Route   string
	Label   string
	Attempt int
	Status  int
	Wait    time.Duration
	Cause   error
	Totals  Totals
}

// Totals holds the cumulative metrics of the requests with one label.
type Totals struct {
	Retries   int
	Throttled time.Duration // summed over requests
	InFlight  int
}

// Observer is a callback that receives each [Event].
type Observer func(context.Context, Event)

type metrics struct {
	observe Observer

	mu            sync.Mutex
	totalsByLabel map[string]Totals
}

func (m *metrics) record(ctx context.Context, event Event) {
	m.mu.Lock()
	totals := m.totalsByLabel[event.Label]
	switch event.Kind {
	case AttemptStarted:
		totals.InFlight++
		if event.Attempt > 1 {
			totals.Retries++
		}
	case AttemptFinished:
		totals.InFlight--
	case PauseStarted:
		totals.Throttled += event.Wait
	case BackoffStarted:
	}
	m.totalsByLabel[event.Label] = totals
	m.mu.Unlock()

	event.Totals = totals
	m.observe(ctx, event)
}
