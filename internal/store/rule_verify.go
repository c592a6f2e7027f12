package store

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// FieldMismatch is an attribute whose stored value differs from the value that was sent.
type FieldMismatch struct{ Attribute, Sent, Stored string }

// FieldMismatchError reports a write that succeeded, but whose values the instance dropped or modified.
type FieldMismatchError struct{ Mismatches []FieldMismatch }

func (e *FieldMismatchError) Error() string {
	var problems []string
	for _, mismatch := range e.Mismatches {
		cause := "the instance drops a value that the account may not write or that is not among the " +
			"column's choices, and a business rule may rewrite one"
		if mismatch.Stored != "" && strings.HasPrefix(mismatch.Sent, mismatch.Stored) {
			cause = fmt.Sprintf("the column holds only %d characters", utf8.RuneCountInString(mismatch.Stored))
		}
		problems = append(problems, fmt.Sprintf("the value of %s was sent as %q and stored as %q (likely cause: %s)",
			mismatch.Attribute, mismatch.Sent, mismatch.Stored, cause))
	}
	return strings.Join(problems, "; ")
}

// verifyStoredColumns returns a [*FieldMismatchError] if row differs from sent or endpoint, since the instance silently
// drops and truncates values. It ignores columns that were sent empty, which have no effect.
func verifyStoredColumns(row Stored, sent servicenow.Record, endpoint ratelimit.Endpoint) error {
	if row.Err != nil {
		return row.Err
	}
	var mismatches []FieldMismatch
	for _, column := range ruleColumns {
		value, readable := row.columns[column.name]
		if readable && sent[column.name] != "" && value != sent[column.name] {
			mismatches = append(
				mismatches,
				FieldMismatch{Attribute: column.attribute, Sent: sent[column.name], Stored: value},
			)
		}
	}
	if len(mismatches) == 0 && row.Endpoint.Canonical != endpoint.Canonical {
		mismatches = append(
			mismatches,
			FieldMismatch{Attribute: "endpoint", Sent: endpoint.Canonical, Stored: row.Endpoint.Canonical},
		)
	}
	if len(mismatches) > 0 {
		return &FieldMismatchError{Mismatches: mismatches}
	}
	return nil
}
