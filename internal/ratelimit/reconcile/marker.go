package reconcile

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

const markerPrefix = "[user_policy "

// markerPattern matches a marker with any checksum.
var markerPattern = regexp.MustCompile(`^\[user_policy [0-9a-f]{10}\] *`)

// formatMarker returns the prefix of the name of a user policy's rule. It includes a checksum of the user's sys_id
// and the endpoint, so it is invalid on a rule for any other. The format is stored on instances.
func formatMarker(rule ratelimit.Rule) string {
	checksum := sha256.Sum256([]byte(rule.Audience.ID + "\n" + rule.Endpoint.Canonical))
	return fmt.Sprintf("%s%x]", markerPrefix, checksum[:5])
}

// HasMarker reports whether the name of rule marks it as owned by a user policy.
func HasMarker(rule ratelimit.Rule) bool {
	return rule.Audience.Kind == ratelimit.SingleUser && strings.HasPrefix(rule.Name, markerPrefix) &&
		strings.HasPrefix(rule.Name, formatMarker(rule))
}

// UpdatedRuleName returns the name that actual has after an update to desired: its own, with the marker of desired
// if it lacks that.
func UpdatedRuleName(actual, desired ratelimit.Rule) string {
	if strings.HasPrefix(actual.Name, desired.Name) {
		return actual.Name
	}
	return strings.TrimSpace(desired.Name + " " + markerPattern.ReplaceAllString(actual.Name, ""))
}

// MarkedRuleError reports rules of user policies that an endpoint policy would have to write.
type MarkedRuleError struct{ Rules []ratelimit.Rule }

func (e *MarkedRuleError) Error() string {
	return fmt.Sprintf("this policy sets a limit for %s on %s, where a servicenow_rate_limit_user_policy owns that "+
		"user's rule and it differs", e.Rules[0].Audience, e.Rules[0].Endpoint.Canonical)
}
