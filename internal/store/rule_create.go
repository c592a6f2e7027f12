package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// Create inserts rule exactly once, even if responses are lost. It first resolves the user or role, and the API title
// if that is empty.
//
// A result with a sys_id must be saved in state even if an error is returned: the row exists or, with an
// [*UnconfirmedError], may exist. With a [*DuplicateInsertError] the rule itself is correct.
func (s *Store) Create(ctx context.Context, rule ratelimit.Rule) (Stored, error) {
	if err := s.loadCache(ctx); err != nil {
		return Stored{}, err
	}
	rule, err := s.resolveNames(ctx, ratelimit.Rule{}, rule)
	if err != nil {
		return Stored{}, err
	}
	rule.ID = generateSysID()
	return (&createOperation{Store: s, rule: rule}).run(ctx)
}

// resolveNames returns rule with its audience's sys_id and API title resolved, where they differ from before.
func (s *Store) resolveNames(ctx context.Context, before, rule ratelimit.Rule) (ratelimit.Rule, error) {
	if rule.Audience.Kind != ratelimit.AllUsers && !before.Audience.Equal(rule.Audience) {
		match := s.directory.FindUncached(ctx, rule.Audience.Kind, rule.Audience.Label())[0]
		if match.Err != nil {
			return rule, match.Err
		}
		rule.Audience.Principal = match.Principal
	}
	var err error
	if rule.API == "" && before.Endpoint.Canonical != rule.Endpoint.Canonical {
		rule.API, err = s.ResolveAPITitle(ctx, rule.Endpoint)
	}
	return rule, err
}

// ResolveAPITitle returns the API title of endpoint from the catalogue or, if that is unreadable, from a cached rule.
func (s *Store) ResolveAPITitle(ctx context.Context, endpoint ratelimit.Endpoint) (string, error) {
	title, err := s.directory.GetAPITitleUncached(ctx, endpoint)
	if cachedTitle := s.cache.getAPITitle(endpoint.Canonical); cachedTitle != "" && lookup.IsUnreadable(err) {
		return cachedTitle, nil
	}
	return title, err
}

// createOperation is the state of one create.
type createOperation struct {
	*Store
	rule ratelimit.Rule // ID is the requested sys_id, which the instance may ignore
	// nameTag is the random part of a generated name. If it is set, the instance may truncate the name.
	nameTag string
	// options apply to the insert, and to the deletes that remove an incorrect or duplicate row.
	options []servicenow.WriteOption

	isForeignRow func(id string) bool

	wasRetried bool
	// wasRejected is true if the instance rejected every attempt, so no matching row belongs to this create.
	wasRejected bool
	search      candidateSearch
}

func (c *createOperation) run(ctx context.Context) (Stored, error) {
	if !c.creates.begin(c.rule.Name) {
		return Stored{}, &ratelimit.DuplicateNameError{Name: c.rule.Name}
	}
	defer c.creates.end(c.rule.Name)
	if others := c.cache.listByName(c.rule.Name); len(others) > 0 {
		return Stored{}, &ratelimit.NameConflictError{ExistingRules: toSortedRules(others)}
	}
	// Rules that differ only in name are indistinguishable after truncation, so their creates are serialized.
	unlock, err := c.locks.lock(ctx, fmt.Sprint(c.rule.Endpoint.Canonical, c.rule.Audience.ID, c.rule.Limit))
	if err != nil {
		return Stored{}, err
	}
	defer unlock()

	c.isForeignRow = c.cache.newForeignRowPredicate()
	row, err := c.insert(ctx)
	if unconfirmed, ok := errors.AsType[*UnconfirmedError](err); ok {
		mayBeOwn := func(id string) bool { return !c.isForeignRow(id) }
		unconfirmed.ExcludedIDs = slices.DeleteFunc(CollectIDs(c.listInsertCandidates(c.rule)), mayBeOwn)
		return Stored{Rule: c.rule}, err
	}
	if err != nil {
		return Stored{}, err
	}
	row = c.cacheWrittenRule(row, c.rule.Audience)
	duplicateErr := c.deleteDuplicates(ctx, row)
	if err := c.verifyRow(row); err != nil {
		if duplicateErr != nil {
			// The error is not wrapped, since a DuplicateInsertError implies that the rule itself is correct.
			err = fmt.Errorf("%w; also, %s", err, (&DuplicateInsertError{Rule: row.Rule, Err: duplicateErr}).Error())
		}
		return c.handleMismatch(ctx, row, err)
	}
	if duplicateErr != nil {
		return row, &DuplicateInsertError{Rule: row.Rule, Err: duplicateErr}
	}
	return row, nil
}

// insert sends the POST and returns the committed row.
func (c *createOperation) insert(ctx context.Context) (Stored, error) {
	body := encodeRule(c.rule)
	maps.DeleteFunc(body, func(_, value string) bool { return value == "" })
	body["sys_id"] = c.rule.ID

	record, err := c.client.Insert(ctx, RulesTable, body, c.checkCommitted, c.options...)
	if err != nil {
		return c.recoverFailedInsert(ctx, err)
	}
	if record == nil {
		return c.search.ownRows[0], nil
	}
	row := decodeRuleWithColumns(record)
	c.creates.recordInsert(row, c.rule.ID)
	if c.wasRetried { // the first attempt may have been committed between the search and the retry
		c.search = c.findOwnRows(ctx)
	}
	return row, nil
}

// checkCommitted reports whether an attempt with an unknown outcome was committed. An error prevents a retry.
func (c *createOperation) checkCommitted(ctx context.Context) (bool, error) {
	c.search = c.findOwnRows(ctx)
	if len(c.search.ownRows) > 0 {
		return true, nil
	}
	if c.search.err != nil {
		return false, &UnconfirmedError{Err: c.search.err}
	}
	if err := c.checkNameConflict(); err != nil {
		return false, err
	}
	c.wasRetried = true
	return false, nil
}

// recoverFailedInsert returns the row if the POST was committed despite insertErr. Otherwise it returns an
// [*UnconfirmedError], a conflict error or insertErr.
func (c *createOperation) recoverFailedInsert(ctx context.Context, insertErr error) (Stored, error) {
	hasSearched := errs.Is[*UnconfirmedError](insertErr) || errs.Is[*ratelimit.NameConflictError](insertErr)
	if hasSearched || !servicenow.MayHaveCommitted(insertErr) {
		return Stored{}, insertErr
	}
	c.wasRejected = isInsertRejection(insertErr)
	c.search = c.findOwnRows(throttle.WithCircuitBreakerBypass(ctx))
	switch {
	case len(c.search.ownRows) > 0:
		return c.search.ownRows[0], nil
	case c.search.err != nil && ctx.Err() != nil:
		return Stored{}, &UnconfirmedError{Err: insertErr}
	case c.search.err != nil && !c.wasRejected:
		return Stored{}, &UnconfirmedError{Err: fmt.Errorf("%w; then %w", insertErr, c.search.err)}
	}
	if err := c.checkNameConflict(); err != nil {
		return Stored{}, err
	}
	return Stored{}, wrapConflictError(insertErr, c.rule, c.search.candidates)
}

func (c *createOperation) checkNameConflict() error {
	for _, other := range c.search.candidates {
		if other.Name == c.rule.Name {
			return &ratelimit.NameConflictError{ExistingRules: []ratelimit.Rule{other.Rule}}
		}
	}
	return nil
}

// insertRejectionPattern matches the error message for an insert that a business rule or a unique key aborted.
var insertRejectionPattern = regexp.MustCompile(`(?i)aborted by business rule|error during insert`)

// isInsertRejection reports whether insertErr is a 403 for an aborted insert. Other 403s can follow a commit.
func isInsertRejection(insertErr error) bool {
	apiErr, isAPIError := errors.AsType[*servicenow.APIError](insertErr)
	if !isAPIError || errs.Is[*throttle.IndeterminateError](insertErr) {
		return false
	}
	return apiErr.Status == http.StatusForbidden && insertRejectionPattern.MatchString(apiErr.Message+" "+apiErr.Detail)
}

// deleteDuplicates deletes the rows that this create inserted, except kept.
func (c *createOperation) deleteDuplicates(ctx context.Context, kept Stored) error {
	var deleteErrs []error
	if c.wasRetried {
		deleteErrs = append(deleteErrs, c.search.err)
	}
	for _, duplicate := range c.search.ownRows {
		if duplicate.ID != kept.ID {
			_, err := c.Delete(ctx, duplicate.ID, c.options...)
			deleteErrs = append(deleteErrs, err)
		}
	}
	return errors.Join(deleteErrs...)
}

func (c *createOperation) verifyRow(row Stored) error {
	sent := encodeRule(c.rule)
	if c.nameTag != "" {
		delete(sent, "name")
	}
	return verifyStoredColumns(row, sent, c.rule.Endpoint)
}

// handleMismatch handles a row that failed verification with cause. It deletes the row unless only its name differs,
// and returns the row if it still exists.
func (c *createOperation) handleMismatch(ctx context.Context, row Stored, cause error) (Stored, error) {
	mismatchErr, isMismatch := errors.AsType[*FieldMismatchError](cause)
	if !isMismatch {
		unverified := c.rule
		unverified.ID = row.ID
		return Stored{Rule: unverified}, cause
	}
	if slices.ContainsFunc(
		mismatchErr.Mismatches,
		func(mismatch FieldMismatch) bool { return mismatch.Attribute != "name" },
	) {
		if _, err := c.Delete(ctx, row.ID, c.options...); err == nil {
			return Stored{}, cause
		}
	}
	return row, cause
}
