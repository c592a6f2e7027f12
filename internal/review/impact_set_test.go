package review

import (
	"fmt"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

func TestImpactSet_AboveBatchSize_KeepsWorstImpactOfEachUserAndLimit(t *testing.T) {
	const userCount = impactBatchSize / 2
	var set impactSet
	for _, c := range []struct{ requests, newLimit int64 }{{500, 100}, {900, 100}, {700, 100}, {60, 50}} {
		change, rule := &limitChange{}, &ratelimit.Rule{Limit: c.newLimit}
		for i := range userCount {
			peak := usage.Peak{User: ratelimit.Principal{ID: fmt.Sprint(i)}, Requests: c.requests}
			set.add(userImpact{change: change, peak: peak, after: rule})
		}
	}
	countByPeak := map[int64]int{}
	for _, impact := range set.impacts {
		countByPeak[impact.peak.Requests]++
	}
	if actual, expected := fmt.Sprint(
		countByPeak,
	), fmt.Sprint(
		map[int64]int{60: userCount, 900: userCount},
	); actual != expected {
		t.Errorf("impacts by peak = %s, expected %s", actual, expected)
	}
	if actual := countRows(set.impacts); actual != 4*userCount {
		t.Errorf("countRows() = %d, expected %d", actual, 4*userCount)
	}
}
