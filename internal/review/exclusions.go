package review

import (
	"fmt"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// formatExclusions describes the exclusions that remove traffic from the evidence for changes. It returns "" if there
// are none.
func (e evidence) formatExclusions(changes []*limitChange) string {
	var (
		applied         usage.Exclusions
		hasCompactedDay bool
	)
	for _, exclusion := range e.history.Exclusions {
		isApplied := false
		for _, change := range changes {
			for _, source := range e.listDemandSources() {
				user := source[change.endpoint.Canonical][exclusion.User.ID]
				i := slices.IndexFunc(user.Days, func(entry usage.DailyEntry) bool {
					return exclusion.Contains(user.User.ID, entry.Date())
				})
				if i >= 0 && change.reduced.Includes(user.User) {
					isApplied, hasCompactedDay = true, hasCompactedDay || user.IsCompacted(user.Days[i].Date())
				}
			}
		}
		if isApplied {
			applied = append(applied, exclusion)
		}
	}
	if len(applied) == 0 {
		return ""
	}
	text := "The history's exclusions omit this traffic from the evidence:\n\n" +
		textfmt.FormatList(applied, maxExamples, func(exclusion usage.Exclusion) string {
			return fmt.Sprintf("%s, from %s to %s", ratelimit.LabelOf(exclusion.User), exclusion.From, exclusion.To)
		})
	if hasCompactedDay {
		text += "\n\nAn excluded day had been compacted, which discards the lower peaks before it. That user's " +
			"demand before the exclusion may be missing."
	}
	return text
}
