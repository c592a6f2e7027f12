package review

import (
	"fmt"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// MoveError reports a name or an all-users endpoint that one rule resource releases and another claims.
type MoveError struct {
	From, To ratelimit.Rule
	ByName   bool
}

func (e *MoveError) Error() string {
	if e.ByName {
		return fmt.Sprintf(
			"this plan deletes or renames rule %s, and creates a rule with the same name at another address",
			e.From,
		)
	}
	return fmt.Sprintf(
		"this plan deletes or changes rule %s, and assigns its all-users endpoint to rule %q at another address",
		e.From,
		e.To.Name,
	)
}

// SharedRuleError reports a rule that one resource manages and another resource would rebind to.
type SharedRuleError struct{ Rule ratelimit.Rule }

func (e *SharedRuleError) Error() string {
	return fmt.Sprintf("two resources resolve to rule %s: one has its sys_id in state, and the other has a deleted "+
		"rule with the same name, endpoint and audience", e.Rule)
}

// OwnershipError reports an endpoint that both a policy and another resource manage.
type OwnershipError struct {
	Endpoint string
	// WithRule is true if the other resource is a rule, and false if it is a policy.
	WithRule bool
	// IsTransfer is true if one of the resources releases the endpoint.
	IsTransfer bool
}

func (e *OwnershipError) Error() string {
	resources := "two policies"
	if e.WithRule {
		resources = "a policy and a rule resource"
	}
	if e.IsTransfer {
		return fmt.Sprintf("in this plan %s conflict on %s: one releases the endpoint, and would delete rules that "+
			"the other adopts", resources, e.Endpoint)
	}
	return fmt.Sprintf(
		"in this plan %s both manage %s, and a policy owns every rule on its endpoints except those of its "+
			"unmanaged users",
		resources,
		e.Endpoint,
	)
}
