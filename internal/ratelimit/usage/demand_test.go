package usage

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func drawPeaks(t *rapid.T) []Peak {
	return rapid.SliceOf(rapid.Custom(func(t *rapid.T) Peak {
		return Peak{
			User:     rulegen.Users[0],
			Hour:     noon.Add(time.Duration(rapid.IntRange(0, 120).Draw(t, "hour")) * time.Hour),
			Requests: rapid.Int64Range(1, 9).Draw(t, "requests"),
		}
	})).Draw(t, "peaks")
}

func newDemand(peaks ...Peak) Demand {
	demand := Demand{}
	for _, peak := range peaks {
		demand.Add("e", peak)
	}
	return demand
}

func TestDemandSince_AnyDay_ReturnsExactPeak(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		peaks := drawPeaks(t)
		since := noon.Truncate(Day).Add(time.Duration(rapid.IntRange(0, 6).Draw(t, "day")) * Day)
		var expected int64
		for _, peak := range peaks {
			if !peak.Hour.Before(since) {
				expected = max(expected, peak.Requests)
			}
		}
		user := newDemand(peaks...).Since(since)["e"][rulegen.Users[0].ID]
		if user.Peak().Requests != expected || len(user.Days) > 6 {
			t.Fatalf("Since() = %v, expected a peak of %d", user.Days, expected)
		}
	})
}

func TestMergeEndpointDemand_IsCommutativeAndIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawPeaks(t), drawPeaks(t)
		first, before := newDemand(a...), fmt.Sprint(newDemand(a...))
		got := MergeEndpointDemand("e", newDemand(b...), first, newDemand(b...))
		if expected := newDemand(slices.Concat(a, b)...)["e"]; fmt.Sprint(got) != fmt.Sprint(expected) {
			t.Fatalf("MergeEndpointDemand() = %v, expected %v", got, expected)
		}
		if fmt.Sprint(first) != before {
			t.Fatal("MergeEndpointDemand() modified a source")
		}
	})
}

func TestKeepHighestPeaks_DropsLowerPeaks(t *testing.T) {
	kept := newDemand(
		Peak{rulegen.Users[0], noon, 5},
		Peak{rulegen.Users[1], noon, 9},
		Peak{rulegen.UserWithoutRule, noon, 1},
	).KeepHighestPeaks(1)
	if len(kept["e"]) != 1 || kept["e"][rulegen.Users[1].ID].Peak().Requests != 9 {
		t.Errorf("KeepHighestPeaks(1) = %v, expected only the peak of 9", kept)
	}
}
