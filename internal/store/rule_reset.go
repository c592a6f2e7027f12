package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// resetGracePeriod lets a canceled reset's first write finish before its second is sent.
const resetGracePeriod = 15 * time.Second

// ResetCounts zeroes the current hour's counts of the rule with sys_id id, and returns the rule. There is no API for
// that, but a limit change triggers it, so it changes the limit by 1 and restores it.
func (s *Store) ResetCounts(ctx context.Context, id string) (ratelimit.Rule, error) {
	unlock, err := s.locks.lock(ctx, id)
	if err != nil {
		return ratelimit.Rule{}, err
	}
	defer unlock()
	stored, err := s.refreshRule(ctx, id)
	if err != nil {
		return ratelimit.Rule{}, err
	}
	if stored.Limit == 0 {
		return stored.Rule, fmt.Errorf(
			"rule %s has no positive limit to restore; set one, which also resets its counts",
			stored.Rule,
		)
	}
	rule, temporaryLimit := stored.Rule, stored.Limit+1
	if temporaryLimit > ratelimit.MaxLimit {
		temporaryLimit = rule.Limit - 1
	}
	client := s.client.WithCancelGracePeriod(resetGracePeriod)
	setLimit := func(ctx context.Context, client *servicenow.Client, limit int64) error {
		_, err := s.patch(ctx, client, rule, servicenow.Record{"requests": strconv.FormatInt(limit, 10)})
		return err
	}

	changeErr := setLimit(ctx, client, temporaryLimit)
	mayHaveChanged := changeErr == nil || errs.Is[*FieldMismatchError](changeErr) ||
		servicenow.MayHaveCommitted(changeErr)
	if !mayHaveChanged {
		return rule, changeErr
	}
	err = setLimit(ctx, client, rule.Limit)
	if err != nil && ctx.Err() != nil {
		err = setLimit(throttle.WithFailFast(context.WithoutCancel(ctx)), client, rule.Limit)
	}
	if err != nil {
		return rule, &RestoreError{Rule: rule, TemporaryLimit: temporaryLimit, Err: errors.Join(changeErr, err)}
	}
	return rule, changeErr
}
