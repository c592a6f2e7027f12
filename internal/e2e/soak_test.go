package e2e

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var (
	soakOperations = flag.Int("soak.operations", 240, "the number of configuration changes and out-of-band edits")
	soakSeed       = flag.Uint64("soak.seed", 1, "the soak test's seed")
)

const (
	operationsPerRound = 10
	faultPercent       = 25
)

// soakSubject is a resource type under the soak test.
type soakSubject interface {
	// mutate makes one random change, either to the configuration or on the instance.
	mutate()
	applyRound()
	// assertConsistent checks that configuration, state and instance match, with no duplicate or orphaned rule.
	assertConsistent()
}

// soak applies random changes with Terraform. The seed determines the changes and the sequence of faults; which request
// receives each fault depends on Terraform's scheduling.
type soak struct {
	*testEnv
	random *rand.Rand

	mu                    sync.Mutex
	faultRandom           *rand.Rand
	faultCount, killCount int
	insertAttempts        map[string]int // keyed by client-supplied sys_id
	// onWrite, if not nil, is called for each write request to the rules table.
	onWrite func()
}

func TestSoak_RandomChangesAndFaults_StateMatchesServer(t *testing.T) {
	clientSysIDQuirks := simulator.Quirks{UniqueNames: true, MaxNameLength: 40}
	serverSysIDQuirks := simulator.Quirks{IgnoresClientSysID: true, GzipsResponses: true}
	testCases := []struct {
		name    string
		quirks  simulator.Quirks
		subject func(*soak) soakSubject
	}{
		{"rules, client sys_id used", clientSysIDQuirks, newRuleSoak},
		{"rules, client sys_id ignored", serverSysIDQuirks, newRuleSoak},
		{"policies, client sys_id used", clientSysIDQuirks, newPolicySoak},
		{"policies, client sys_id ignored", serverSysIDQuirks, newPolicySoak},
	}
	for i, testCase := range testCases {
		t.Run(testCase.name, func(t *testing.T) {
			s := &soak{
				testEnv:        newTestEnvWithQuirks(t, testCase.quirks),
				insertAttempts: map[string]int{},
				random:         rand.New(rand.NewPCG(*soakSeed, uint64(i))),
				faultRandom:    rand.New(rand.NewPCG(^*soakSeed, uint64(i))),
			}
			s.setenv("SERVICENOW_PAGE_SIZE=20", "SERVICENOW_MAX_ATTEMPTS=30")
			if !testCase.quirks.IgnoresClientSysID {
				s.setCredentials(oauthClientVariables)
			}
			s.InjectFault("", "", simulator.Always, s.injectRandomFault)
			s.runRounds(testCase.subject(s), *soakOperations/len(testCases)/operationsPerRound)
		})
	}
}

func (s *soak) runRounds(subject soakSubject, rounds int) {
	requestCount := 0
	for round := 0; round < rounds && !s.t.Failed(); round++ {
		for range operationsPerRound {
			subject.mutate()
		}
		subject.applyRound()
		s.CommitDelayedWrites()
		subject.assertConsistent()
		requestCount += len(s.DrainTraffic().Requests)
	}
	s.assertEmptyPlan()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.t.Logf("seed %d: %d operations in %d rounds, %d killed applies, %d requests, %d faults",
		*soakSeed, rounds*operationsPerRound, rounds, s.killCount, requestCount, s.faultCount)
}

func pickRandom[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func (s *soak) injectRandomFault(x *simulator.Exchange) {
	s.mu.Lock()
	fault := simulator.Fault(simulator.PassThrough)
	s.insertAttempts[x.Body.ID()]++
	if s.faultRandom.IntN(100) < faultPercent {
		s.faultCount++
		fault = pickRandom(s.faultRandom, s.listFaults(x)...)
	}
	if s.onWrite != nil && x.Target == rulesTable && x.Method != http.MethodGet {
		s.onWrite()
	}
	s.mu.Unlock()
	fault(x)
}

func (s *soak) listFaults(x *simulator.Exchange) []simulator.Fault {
	if x.Target == simulator.TokenEndpoint {
		return []simulator.Fault{simulator.DropConnection, simulator.RespondStatus(503), simulator.RespondQueueFull}
	}
	lostResponse := pickRandom(s.faultRandom, simulator.DropConnection, simulator.RespondAccepted,
		simulator.RespondStatus(500), simulator.RespondStatus(502),
		simulator.RespondStatus(503), simulator.RespondStatus(504))
	faults := []simulator.Fault{
		lostResponse, simulator.AfterCommit(lostResponse), simulator.TruncateBody, simulator.TruncateJSON,
		simulator.RespondQueueFull, simulator.RespondRateLimited("rule", "0"),
	}
	if x.Method == http.MethodGet {
		return append(faults, simulator.RespondPartialResult)
	}
	// An insert that commits after the provider's final duplicate check is a documented limitation. So only a first
	// attempt is delayed, and never in an apply that will be killed.
	if x.Method == http.MethodPost && s.insertAttempts[x.Body.ID()] == 1 && s.onWrite == nil {
		faults = append(faults, simulator.WithDelayedCommit(lostResponse))
	}
	return append(faults, simulator.AfterCommit(simulator.RespondStatus(403)))
}
