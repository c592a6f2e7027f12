// Package access checks, with read-only requests, that an account has the permissions that the provider requires.
package access

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// Status is the result of a check.
type Status string

// The statuses. A check is OK only if a response confirms it.
const (
	OK       Status = "ok"
	Failed   Status = "failed"
	Untested Status = "untested"
)

// Check is one requirement of the provider on the account or the instance, and its result.
type Check struct {
	Name      string
	NeededFor string
	// IsEssential is true if policies and the gate require the check to pass.
	IsEssential bool
	Status      Status
	// Fix describes the problem and its remedy. It is empty if Status is OK.
	Fix string

	// requestErr is the error of a request that failed for a reason other than denied access.
	requestErr error
}

func (c Check) markPassed() Check { c.Status = OK; return c }

func (c Check) markFailed(fix string) Check { c.Status, c.Fix = Failed, fix; return c }

func (c Check) markUntested(reason string) Check { c.Status, c.Fix = Untested, reason; return c }

// withError returns c as failed with fix if err is an access error, and otherwise as untested.
func (c Check) withError(err error, fix string) Check {
	if lookup.IsUnreadable(err) {
		return c.markFailed(fmt.Sprintf("%s (%v)", fix, err))
	}
	c.requestErr = err
	return c.markUntested(fmt.Sprintf("The request failed: %v.", err))
}

// IsReady reports whether no essential check in checks has failed.
func IsReady(checks []Check) bool {
	return !slices.ContainsFunc(checks, func(c Check) bool { return c.IsEssential && c.Status == Failed })
}

// Checker runs the checks for the account that Client authenticates as.
type Checker struct {
	Client    *servicenow.Client
	Directory *directory.Directory
}

// Run returns the results of all checks. It makes at most 30 requests and does not retry a 429. It returns an error if
// authentication fails, or if an essential check's request fails with anything but an access or quota error.
func (c Checker) Run(ctx context.Context) ([]Check, error) {
	ctx = throttle.WithFailFast(ctx)
	rules := c.readSample(ctx, rulesTable, servicenow.Query{})
	hasResponse := rules.err == nil || lookup.IsUnreadable(rules.err) || isQuotaError(rules.err)
	if !hasResponse || errs.Is[*servicenow.AuthError](rules.err) {
		return nil, rules.err
	}
	others := mapConcurrently(otherTables, func(t table) sample { return c.readSample(ctx, t, servicenow.Query{}) })
	samples := mapConcurrently(append([]sample{rules}, others...), func(s sample) sample {
		return c.probeAggregateAPI(ctx, s)
	})

	byTable := mapConcurrently(samples, func(s sample) []Check { return c.checkTable(ctx, s) })
	checks := slices.Concat(byTable...)
	checks = append(checks, c.checkCatalogue(ctx), checkAggregateAPI(samples), checkTotalCount(samples),
		c.checkTimeZone(ctx, rules))
	for _, check := range checks {
		if check.IsEssential && check.requestErr != nil && !isQuotaError(check.requestErr) {
			return nil, check.requestErr
		}
	}
	return append(checks, c.checkOwnLimit(ctx, rules, checks), writeCheck, dataFiltersCheck), ctx.Err()
}

func isQuotaError(err error) bool { return errs.Is[*servicenow.QuotaError](err) }

// mapConcurrently calls transform on all items concurrently and returns the results in order.
func mapConcurrently[T, R any](items []T, transform func(T) R) []R {
	results := make([]R, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { results[i] = transform(item) })
	}
	group.Wait()
	return results
}

var writeCheck = Check{
	Name: ratelimit.RulesTable + ": write", NeededFor: "every apply", Status: Untested,
	Fix: "Write access cannot be tested without modifying the instance. It requires the role rate_limit_admin.",
}

var dataFiltersCheck = Check{
	Name: "Security data filters", NeededFor: "policies and the gate", Status: Untested,
	Fix: "No client can detect these, or query business rules. Exempt the account from any on these tables.",
}
