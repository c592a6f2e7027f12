package store

import (
	"fmt"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// AllUsersConflictError reports a write that was rejected because the endpoint already has an all-users rule.
type AllUsersConflictError struct{ Existing ratelimit.Rule }

func (e *AllUsersConflictError) Error() string {
	return fmt.Sprintf(
		"the instance allows one all-users rule on %s, active or not, and rule %s already exists",
		e.Existing.Endpoint.Canonical,
		e.Existing,
	)
}

// UnverifiedCreatorError reports a row that matches a create, but whose sys_created_by could not be verified.
type UnverifiedCreatorError struct {
	Rule ratelimit.Rule
	Err  error
}

func (e *UnverifiedCreatorError) Error() string {
	return fmt.Sprintf(
		"rule %s matches this rule, but its creator could not be verified: %v",
		e.Rule,
		e.Err,
	)
}

func (e *UnverifiedCreatorError) Unwrap() error { return e.Err }

// UnconfirmedError reports a create that may have been committed, where the query to confirm it was inconclusive.
type UnconfirmedError struct {
	Err error
	// ExcludedIDs lists the sys_ids of matching rules that this create is known not to have inserted.
	ExcludedIDs []string
}

func (e *UnconfirmedError) Error() string {
	return fmt.Sprintf("unable to confirm whether the rule was saved: %v", e.Err)
}

func (e *UnconfirmedError) Unwrap() error { return e.Err }

// DuplicateInsertError reports a create that succeeded, but whose retry may have inserted a duplicate row.
type DuplicateInsertError struct {
	Rule ratelimit.Rule
	Err  error
}

func (e *DuplicateInsertError) Error() string {
	return fmt.Sprintf(
		"the insert of rule %s was retried, and a possible duplicate row could not be detected or deleted: %v",
		e.Rule,
		e.Err,
	)
}

func (e *DuplicateInsertError) Unwrap() error { return e.Err }

// RestoreError reports a reset that set TemporaryLimit and failed to restore the original limit.
type RestoreError struct {
	Rule           ratelimit.Rule
	TemporaryLimit int64
	Err            error
}

func (e *RestoreError) Error() string {
	return fmt.Sprintf(
		"the limit of rule %s may still be %d; restore the original limit, %d: %v",
		e.Rule,
		e.TemporaryLimit,
		e.Rule.Limit,
		e.Err,
	)
}

func (e *RestoreError) Unwrap() error { return e.Err }
