package store

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

const (
	// generatedIDPrefix is the prefix of every sys_id that the provider generates. Instance-generated sys_ids never
	// have it, so a row with this prefix belongs to the create that generated its sys_id.
	generatedIDPrefix = "7f0e11a7"
)

func generateSysID() string {
	random := make([]byte, (32-len(generatedIDPrefix))/2)
	_, _ = rand.Read(random) // never fails
	return generatedIDPrefix + hex.EncodeToString(random)
}

func isGeneratedSysID(id string) bool { return strings.HasPrefix(id, generatedIDPrefix) }

// createTracker is the state that the creates of one process share.
type createTracker struct {
	mu         sync.Mutex
	inProgress map[string]bool // by name; false once the create has ended
	// These fields are taken from the last inserted row.
	acceptsClientIDs bool
	createdBy        string
}

// begin registers a create of name. It returns false if one is already in progress.
func (c *createTracker) begin(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inProgress == nil {
		c.inProgress = map[string]bool{}
	}
	isAvailable := !c.inProgress[name]
	c.inProgress[name] = true
	return isAvailable
}

func (c *createTracker) end(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inProgress[name] = false
}

func (c *createTracker) recordInsert(inserted Stored, requestedID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acceptsClientIDs, c.createdBy = inserted.ID == requestedID, inserted.Audit.CreatedBy
}

func (c *createTracker) getCreator() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.createdBy
}

// classifyRowName reports whether a new row named rowName, a prefix of ownName, can belong to the create of ownName,
// and whether it can also belong to another. Both are false if the instance accepts client sys_ids.
func (c *createTracker) classifyRowName(rowName, ownName string) (possible, contested bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, isTracked := c.inProgress[rowName]
	belongsToOtherCreate := isTracked && rowName != ownName
	if c.acceptsClientIDs || belongsToOtherCreate {
		return false, false
	}
	for name := range c.inProgress {
		if name != ownName && strings.HasPrefix(name, rowName) {
			return true, true
		}
	}
	return true, false
}

// candidateSearch is the result of one search for the rows that a create inserted.
type candidateSearch struct {
	candidates []Stored
	ownRows    []Stored
	// err is set if the search failed, or if a candidate's ownership could not be determined.
	err error
}

// findOwnRows queries the candidate rows and identifies those that this create inserted.
func (c *createOperation) findOwnRows(ctx context.Context) candidateSearch {
	candidates, coverage, err := c.fetchCandidates(ctx, c.rule)
	if err != nil {
		return candidateSearch{err: err}
	}
	search := candidateSearch{candidates: candidates}
	// sys_id is unique, so if the instance accepted it, this create inserted no other row.
	if i := slices.IndexFunc(candidates, func(row Stored) bool { return row.ID == c.rule.ID }); i >= 0 {
		c.creates.recordInsert(candidates[i], c.rule.ID)
		search.ownRows = []Stored{candidates[i]}
		return search
	}
	if coverage.Hidden > 0 && !c.wasRejected {
		search.err = &lookup.HiddenError{Table: RulesTable.Name, Subject: "a new row, which may be this rule,"}
	}
	for _, row := range candidates {
		isOwn, err := c.isOwnRow(ctx, row)
		if err != nil {
			search.err = err
		}
		if isOwn {
			search.ownRows = append(search.ownRows, row)
		}
	}
	return search
}

// isOwnRow reports whether this create inserted row under an instance-generated sys_id. It returns an error if that
// cannot be determined.
func (c *createOperation) isOwnRow(ctx context.Context, row Stored) (bool, error) {
	if c.nameTag != "" && strings.Contains(row.Name, c.nameTag) {
		return true, nil
	}
	if c.isForeignRow(row.ID) || c.wasRejected || isGeneratedSysID(row.ID) ||
		row.Endpoint.Canonical != c.rule.Endpoint.Canonical {
		return false, nil
	}
	if row.Err != nil {
		return false, &UnverifiedCreatorError{Rule: row.Rule, Err: row.Err}
	}
	if !c.cache.matchesStoredName(c.rule.Name, row.Name) {
		return false, nil
	}
	possible, contested := c.creates.classifyRowName(row.Name, c.rule.Name)
	if !possible {
		return false, nil
	}
	// An exact, uncontested name match identifies the row even if the instance dropped a value.
	allowsDroppedValues := row.Name == c.rule.Name && !contested
	sameLimit := row.Limit == c.rule.Limit || (allowsDroppedValues && row.Limit == 0)
	sameAudience := row.Audience.Equal(c.rule.Audience) ||
		(allowsDroppedValues && row.hasPartialAudience(c.rule.Audience))
	sameActive := row.Active == c.rule.Active || (allowsDroppedValues && row.Active)
	if !sameLimit || !sameAudience || !sameActive {
		return false, nil
	}
	return c.isCreatedByCaller(ctx, row)
}

// hasPartialAudience reports whether s has the kind of audience without its reference, or the reverse.
func (s Stored) hasPartialAudience(audience ratelimit.Audience) bool {
	if s.Audience.Kind == audience.Kind {
		return s.Audience.ID == ""
	}
	return s.columns[columnsByAudience[audience.Kind].reference] == audience.ID
}

// isCreatedByCaller reports whether the authenticated account created row. If that cannot be determined, it returns an
// [*UnverifiedCreatorError].
func (s *Store) isCreatedByCaller(ctx context.Context, row Stored) (bool, error) {
	creator := row.Audit.CreatedBy
	if creator == "" {
		return false, &UnverifiedCreatorError{
			Rule: row.Rule,
			Err:  &lookup.HiddenError{Table: RulesTable.Name, Subject: "the column sys_created_by"},
		}
	}
	if known := s.creates.getCreator(); known != "" {
		return creator == known, nil
	}
	if isCreator(s.username, creator) {
		return true, nil
	}
	caller, err := s.directory.GetCallerIgnoringCachedError(throttle.WithFailFast(ctx))
	if err != nil {
		return false, &UnverifiedCreatorError{Rule: row.Rule, Err: err}
	}
	return isCreator(caller.Name, creator), nil
}

func isCreator(account, createdBy string) bool {
	account, createdBy = ratelimit.NormalizeName(account), ratelimit.NormalizeName(createdBy)
	mayBeTruncated := utf8.RuneCountInString(createdBy) >= ratelimit.DefaultColumnLength
	return account == createdBy || (mayBeTruncated && strings.HasPrefix(account, createdBy))
}
