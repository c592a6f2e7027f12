package traffic

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
)

// maxDSTShift is the largest change of a zone's UTC offset by daylight saving time.
const maxDSTShift = time.Hour

// Filter filters counts or violations. A zero field matches every row, and an empty non-nil set matches none.
type Filter struct {
	RuleIDs, UserIDs IDSet
	// Since and Until bound the time. An hour of counts matches if it overlaps [Since, Until).
	Since, Until time.Time
}

// isAfterRange reports whether at is at or after f.Until.
func (f Filter) isAfterRange(at time.Time) bool { return !f.Until.IsZero() && !at.Before(f.Until) }

// IDSet is a set of sys_ids.
type IDSet map[string]bool

// NewIDSet returns a non-nil set of ids.
func NewIDSet(ids ...string) IDSet {
	set := make(IDSet, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

func (ids IDSet) matches(id string) bool { return ids == nil || ids[id] }

// buildQuery returns an IN query on column. If ids exceeds the URL length limit, it returns an empty query and the rows
// are filtered on the client.
func (ids IDSet) buildQuery(column string) servicenow.Query {
	if chunks := servicenow.ChunkValues(slices.Sorted(maps.Keys(ids))); len(chunks) == 1 {
		return servicenow.In(column, chunks[0]...)
	}
	return servicenow.Query{}
}

// buildQuery returns the query for f without its time range, which depends on the account's zone offset.
func (f Filter) buildQuery() servicenow.Query {
	return f.RuleIDs.buildQuery("rate_limit_rule").And(f.UserIDs.buildQuery("user"))
}

func (f Filter) matchesNothing() bool {
	return (f.RuleIDs != nil && len(f.RuleIDs) == 0) || (f.UserIDs != nil && len(f.UserIDs) == 0)
}

// matches reports whether ruleID and userID match f. It is needed because the instance ignores invalid query terms.
func (f Filter) matches(ruleID, userID string) bool {
	return f.RuleIDs.matches(ruleID) && f.UserIDs.matches(userID)
}

func decodeUser(record servicenow.Record) ratelimit.Principal {
	return ratelimit.Principal{ID: record["user"], Name: record["user.user_name"]}
}

// ResolveFilterPrincipal resolves reference to a user or role. A sys_id that the account cannot look up must be
// referenced by another table, so that a mistyped one is an error and not an empty result.
func (r *Reader) ResolveFilterPrincipal(
	ctx context.Context,
	kind ratelimit.AudienceKind,
	reference string,
) (ratelimit.Principal, error) {
	match := r.directory.FindUncached(ctx, kind, reference)[0]
	if !match.Unverified {
		return match.Principal, match.Err
	}
	column, nameColumn := "user", "user.user_name"
	if kind == ratelimit.UsersWithRole {
		column, nameColumn = "role", "role.name"
	}
	for _, table := range []servicenow.Table{store.RulesTable, directory.GrantsTable, CountsTable, ViolationsTable} {
		if !slices.Contains(table.Columns, column) {
			continue
		}
		records, _, err := r.client.ListFirst(ctx, table, servicenow.In(column, match.ID), 1)
		if len(records) == 1 && records[0][column] == match.ID {
			return ratelimit.Principal{ID: match.ID, Name: records[0][nameColumn]}, nil
		}
		if err != nil && !lookup.IsUnreadable(err) {
			return ratelimit.Principal{}, err
		}
	}
	return ratelimit.Principal{}, &ratelimit.NotFoundError{Kind: column, Reference: match.ID, MayBeHidden: true}
}
