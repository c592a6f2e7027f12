package servicenow

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var rulesTable = Table{Name: simulator.RulesTable, Columns: []string{"sys_id", "name"}}

var simulatorSecrets = []string{
	simulator.Password, simulator.ClientSecret, simulator.RefreshToken, simulator.AccessToken, simulator.APIKey,
	simulator.IssuedTokenPrefix, simulator.GatewayKey, simulator.ExternalClientSecret, simulator.JobToken,
	simulator.ExternalTokenMarker, "sso-secret",
}

// testEnv is a simulated instance and the configuration of its clients. They share a clock that can be advanced.
type testEnv struct {
	*simulator.Instance
	t           *testing.T
	config      Config
	clockOffset atomic.Int64
}

func newTestEnv(t *testing.T, options simulator.Options) *testEnv {
	t.Helper()
	t.Parallel()
	env := &testEnv{t: t}
	if options.Now == nil {
		options.Now = env.now
	}
	var err error
	env.Instance, err = simulator.Start(options)
	requireNoError(t, err)
	t.Cleanup(env.Close)
	env.config = newConfigForURL(
		t,
		env.URL,
		Credentials{Username: simulator.ServiceAccount, Password: simulator.Password},
	)
	env.config.Now, env.config.Policy.MaxAttempts, env.config.Policy.MaxWait = env.now, 10, 65*time.Minute
	return env
}

func (env *testEnv) now() time.Time { return time.Now().Add(time.Duration(env.clockOffset.Load())) }

func (env *testEnv) newClient() *Client {
	env.t.Helper()
	client, err := New(env.config)
	requireNoError(env.t, err)
	return client
}

// readRule sends one GET request for the rules table.
func (env *testEnv) readRule(client *Client) error {
	_, _, err := client.ListFirst(env.t.Context(), rulesTable, Query{}, 1)
	return err
}

// scanIDs returns the sys_ids that a scan of table visits, in ascending order.
func (env *testEnv) scanIDs(client *Client, table Table) ([]string, Coverage, error) {
	var ids []string
	coverage, err := client.Scan(env.t.Context(), table, Query{}, func(record Record) error {
		ids = append(ids, record.ID())
		return nil
	})
	slices.Sort(ids)
	return ids, coverage, err
}

// readConcurrently calls readRule requestCount times from 10 goroutines and returns the joined errors.
func (env *testEnv) readConcurrently(client *Client, requestCount int) error {
	var group errgroup.Group
	group.SetLimit(10)
	results := make([]error, requestCount)
	for i := range results {
		group.Go(func() error {
			results[i] = env.readRule(client)
			return nil
		})
	}
	_ = group.Wait()
	return errors.Join(results...)
}

func (env *testEnv) assertRequestCount(expected int) {
	env.t.Helper()
	assertEqual(env.t, "request count", len(env.DrainTraffic().Requests), expected)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T comparable](t *testing.T, name string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s = %v, expected %v", name, actual, expected)
	}
}

// assertErrorContains checks that err's message contains every phrase and no secret.
func assertErrorContains(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("error = nil, expected it to contain %q", phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error = %q, expected it to contain %q", err, phrase)
		}
	}
	for _, secret := range simulatorSecrets {
		if strings.Contains(err.Error(), secret) {
			t.Errorf("error = %q, expected it not to contain %q", err, secret)
		}
	}
}

func requireErrorType[E error](t *testing.T, err error) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("error = %v, expected a %T", err, typed)
	}
	return typed
}
