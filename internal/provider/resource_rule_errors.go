package provider

import (
	"fmt"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// staleRuleError reports a write to a sys_id that was deleted after the plan was created.
type staleRuleError struct {
	rule         ratelimit.Rule
	successorIDs []string // the rules with the same name, endpoint and audience
}

func (e *staleRuleError) Error() string {
	text := fmt.Sprintf("the instance no longer has rule %s, as happens after a clone", e.rule)
	if len(e.successorIDs) > 0 {
		text += fmt.Sprintf(", but it has the same rule under sys_id %s, which was not modified",
			strings.Join(e.successorIDs, " and "))
	}
	return text
}
