package usage

import (
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

func TestWorkloadComputeLimit(t *testing.T) {
	for _, c := range []struct {
		workload Workload
		headroom float64
		expected int64 // 0 for an error
	}{
		{Workload{1, 5 * time.Second, 1_000_000, 5000}, 0, 921},
		{Workload{1, 5 * time.Second, 1_000_000, 5000}, 0.2, 1106},
		{Workload{3, 7 * time.Minute, 1, 5000}, 0, 31},
		{Workload{1, 24 * time.Hour, 0, 1}, 0, 2},
		{Workload{0, time.Second, 0, 1}, 0, 0},
		{Workload{-1, time.Second, 0, 1}, 0, 0},
		{Workload{1, time.Second, 0, 0}, 0, 3601},
		{Workload{1, time.Second, 1, 0}, 0, 0},
		{Workload{1, time.Second, 0, 1}, 20, 0},
		{Workload{1, time.Second, 0, 1}, -0.1, 0},
		{Workload{1, time.Second, 0, 1}, math.Inf(1), 0},
		{Workload{math.MaxInt64, time.Nanosecond, math.MaxInt64, 1}, 0, 0},
	} {
		t.Run(fmt.Sprint(c.workload, c.headroom), func(t *testing.T) {
			if got, err := c.workload.ComputeLimit(c.headroom); got != c.expected || (err != nil) != (c.expected == 0) {
				t.Errorf("ComputeLimit() = %d, %v, expected %d", got, err, c.expected)
			}
		})
	}
}

func TestSuggestLimit_DecimalHeadroom_IsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		peak, percent := rapid.Int64Range(1, ratelimit.MaxLimit).
			Draw(t, "peak"),
			rapid.Int64Range(0, 300).
				Draw(t, "percent")
		expected := min((peak*(100+percent)+99)/100, ratelimit.MaxLimit)
		if got, err := SuggestLimit(peak, float64(percent)/100); got != expected {
			t.Fatalf("SuggestLimit(%d, %d%%) = %d, %v, expected %d", peak, percent, got, err, expected)
		}
	})
}
