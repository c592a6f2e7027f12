package usage

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestHourlyCountsAdd_AnyOrder_PreservesTotal(t *testing.T) {
	count := rapid.Custom(func(t *rapid.T) Count {
		return Count{
			RuleID: rapid.SampledFrom([]string{"a", "b"}).
				Draw(t, "rule"),
			User: rapid.SampledFrom(rulegen.SampleUsers).Draw(t, "user").Principal,
			Hour: noon.Add(
				time.Duration(rapid.IntRange(0, 2).Draw(t, "hour")) * time.Hour,
			),
			Requests: rapid.Int64Range(0, 100).Draw(t, "requests"),
		}
	})
	total := func(counts []Count) (sum int64) {
		for _, c := range counts {
			sum += c.Requests
		}
		return sum
	}
	rapid.Check(t, func(t *rapid.T) {
		counts := rapid.SliceOf(count).Draw(t, "counts")
		merged := newCounts(counts...).Sorted()
		if total(merged) != total(counts) ||
			!slices.Equal(merged, newCounts(rapid.Permutation(counts).Draw(t, "order")...).Sorted()) {
			t.Fatalf("Sorted() = %v, expected the total of %v in any order", merged, counts)
		}
	})
}

func newCounts(counts ...Count) *HourlyCounts {
	hourlyCounts := NewHourlyCounts()
	for _, count := range counts {
		hourlyCounts.Add(count)
	}
	return hourlyCounts
}
