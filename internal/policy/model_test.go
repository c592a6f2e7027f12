package policy

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// The model-based test runs seeded random sequences of operations against the simulator, and an oracle checks the
// policy invariants after every write. Each sequence runs in a synctest bubble, so waits take no real time.
//
// The oracle (model_oracle*_test.go) uses only the standard library and the simulator.

const (
	defaultSequenceCount = 200
	stepsPerSequence     = 18
)

var (
	modelSequences = flag.Int("model.sequences", defaultSequenceCount, "the number of random sequences")
	modelSeed      = flag.Uint64("model.seed", 1, "the seed of the first sequence")
)

var (
	modelEndpoints = []string{"GET /now/v2/table/change_request", incidents, problems}
	modelRoles     = []string{"itil", "import_admin"}
	// The limits and the bursts overlap, so that demand is often equal to a limit.
	modelLimits = []int64{1, 4, 8, 16, 32}
	modelBursts = []int{3, 4, 8, 12, 20}
)

// sequence is one random sequence: an instance, the resources that manage it, and the oracle.
type sequence struct {
	*testEnv
	random    *rand.Rand
	oracle    *oracle
	resources []*modelResource
	// Most operations are on focusUser and focusEndpoint, so that they interact.
	focusUser     *modelUser
	focusEndpoint string
	nameCount     int

	// mu serializes requests with the changes that are made during a wait. It is not held across a sleep.
	mu       sync.Mutex
	steps    []string
	coverage *coverageCounter
}

// coverageCounter counts the situations that the sequences reach.
type coverageCounter struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *coverageCounter) increment(situation string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[situation]++
}

func TestModel_RandomSequences_KeepInvariants(t *testing.T) {
	t.Parallel()
	coverage := &coverageCounter{counts: map[string]int{}}
	t.Cleanup(func() {
		for _, situation := range slices.Sorted(maps.Keys(coverage.counts)) {
			t.Logf("%7d %s", coverage.counts[situation], situation)
		}
		if *modelSequences < defaultSequenceCount || t.Failed() {
			return
		}
		for _, situation := range requiredSituations {
			if coverage.counts[situation] == 0 {
				t.Errorf("no sequence reached the situation %q", situation)
			}
		}
	})
	for i := range uint64(*modelSequences) {
		seed := *modelSeed + i
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { runSequence(t, seed, coverage) })
		})
	}
}

func runSequence(t *testing.T, seed uint64, coverage *coverageCounter) {
	t.Helper()
	s := newSequence(t, seed, coverage)
	defer func() {
		if t.Failed() {
			t.Logf("to reproduce, run this test with -model.seed %d -model.sequences 1. The steps were:\n%s",
				seed, strings.Join(s.steps, "\n"))
		}
	}()
	s.applyConfig(s.resources[0], s.newRandomConfig(), runFaults{})
	for step := 0; step < stepsPerSequence && !t.Failed(); step++ {
		s.runOperation(sequenceOperations)
	}
}

func newSequence(t *testing.T, seed uint64, coverage *coverageCounter) *sequence {
	t.Helper()
	s := &sequence{random: rand.New(rand.NewPCG(seed, 0)), coverage: coverage}
	quirks := simulator.Quirks{
		IgnoresClientSysID:           s.isChosen(20),
		MaxNameLength:                pick(s, 40, 100),
		UniqueNames:                  s.isChosen(30),
		CountsPerNode:                s.isChosen(20),
		ExcludesViolationsFromCounts: s.isChosen(50),
		Retention:                    pick(s, simulator.PurgeByAge, simulator.PurgeAtMidnight),
		DeletesTrafficWithRule:       s.isChosen(25),
	}
	clock := simulator.NewClock(time.Date(2030, time.March, 4, s.random.IntN(24), 10, 0, 0, time.UTC))
	instance := fixture.NewInMemory(t, simulator.Options{Quirks: quirks, Now: clock.Now})
	for _, builtIn := range instance.ListRows(rulesTable, nil) { // they would double the cost of a sequence
		instance.DeleteRow(rulesTable, builtIn.ID())
	}
	s.testEnv = &testEnv{Instance: instance, t: t, clock: clock}
	s.logStep("quirks %+v", quirks)

	s.oracle = newOracle(instance.Instance, clock.Now, func(format string, arguments ...any) {
		t.Errorf(format, arguments...)
		s.logStep("    FAILURE: "+format, arguments...)
	})
	s.addUser(s.generateName("svc_"))
	s.addUser(s.generateName("svc_"), modelRoles[0])
	s.addUser(s.generateName("team_"), modelRoles[1])
	s.addUser(s.generateName("team_"), modelRoles...)
	s.focusUser, s.focusEndpoint = pick(s, s.oracle.listNamedUsers()...), pick(s, modelEndpoints...)
	s.resources = []*modelResource{s.newModelResource("first"), s.newModelResource("second")}
	if s.isChosen(50) {
		s.resources = append(s.resources, s.newModelResource(userPolicyName))
	}
	return s
}

func (s *sequence) logStep(format string, arguments ...any) {
	s.steps = append(s.steps, s.clock.Now().Format("01-02 15:04:05 ")+fmt.Sprintf(format, arguments...))
}

// isChosen returns true with a probability of percent.
func (s *sequence) isChosen(percent int) bool { return s.random.IntN(100) < percent }

// pick returns a random element of options.
func pick[T any](s *sequence, options ...T) T { return options[s.random.IntN(len(options))] }

func (s *sequence) pickUser() *modelUser {
	if s.isChosen(60) {
		return s.focusUser
	}
	return pick(s, s.oracle.listNamedUsers()...)
}

func (s *sequence) pickEndpoint() string {
	if s.isChosen(70) {
		return s.focusEndpoint
	}
	return pick(s, modelEndpoints...)
}

func (s *sequence) pickLimit() int64 { return pick(s, modelLimits...) }

// operation is one kind of step, and its relative frequency.
type operation struct {
	weight int
	run    func(*sequence)
}

// runOperation advances the clock, so that each step has its own timestamp, and runs one of operations.
func (s *sequence) runOperation(operations []operation) {
	s.advanceClock(time.Duration(1+s.random.IntN(60)) * time.Second)
	totalWeight := 0
	for _, candidate := range operations {
		totalWeight += candidate.weight
	}
	remaining := s.random.IntN(totalWeight)
	for _, candidate := range operations {
		if remaining -= candidate.weight; remaining < 0 {
			candidate.run(s)
			return
		}
	}
}

// advanceClock advances the instance's clock by at least duration. It skips the last minute of an hour, so that a
// run's waits cannot move the provider's estimate of that clock into the next hour.
func (s *sequence) advanceClock(duration time.Duration) {
	if s.clock.Advance(duration); s.clock.Now().Minute() == 59 {
		s.clock.Advance(time.Minute)
	}
	s.PurgeExpiredRows()
}
