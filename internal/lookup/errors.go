package lookup

import (
	"fmt"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// HiddenError reports rows that exist but that an ACL hides from the account.
type HiddenError struct{ Table, Subject string }

func (e *HiddenError) Error() string {
	return fmt.Sprintf("an ACL on %s hides %s from this account", e.Table, e.Subject)
}

// IsFilteredByACL reports whether err means that a response omitted rows or columns.
func IsFilteredByACL(err error) bool {
	return errs.Is[*HiddenError](err) || errs.Is[*servicenow.MissingColumnError](err)
}

// IsUnreadable reports whether err means that access to a table, row or column is denied.
func IsUnreadable(err error) bool { return IsFilteredByACL(err) || servicenow.IsDenied(err) }
