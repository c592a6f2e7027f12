package usage

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

func TestUserDemandCompact_AnyExclusion_PreservesPeakSinceAnyDay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		demand, user := Demand{}, ratelimit.Principal{ID: "u"}
		for day, requests := range rapid.SliceOfN(rapid.Int64Range(0, 9), 0, 12).Draw(t, "peaks") {
			demand.Add("e", Peak{user, noon.Add(time.Duration(day) * Day), requests})
		}
		drawDate := func(label string) Date { return DateOf(noon) + Date(rapid.IntRange(0, 12).Draw(t, label)) }
		exclusions := Exclusions{{User: user, From: drawDate("from"), To: drawDate("to")}}
		original := demand["e"]["u"]
		compacted := original.Compact(exclusions)

		since := drawDate("since").Start()
		for _, active := range []Exclusions{exclusions, nil} {
			actual := active.FilterUser(compacted.Between(since, time.Time{})).Peak()
			if expected := active.FilterUser(original.Between(since, time.Time{})).Peak(); actual != expected {
				t.Fatalf("Peak() with exclusions %v = %v, expected %v", active, actual, expected)
			}
		}
		for _, entry := range original.Days {
			if _, found := compacted.findEntry(entry.Date()); !found && !compacted.IsCompacted(entry.Date()) {
				t.Fatalf("IsCompacted(%v) = false for a deleted entry", entry.Date())
			}
		}
	})
}

func TestDemandCompact_OverLimit_CompactsLeastBusyUnprotectedCallersFirst(t *testing.T) {
	ids := []string{"violations", "excluded", "quiet", "busy"} // by ascending peak
	exclusions := Exclusions{{User: ratelimit.Principal{ID: "excluded"}}}
	for maxEntries, expected := range map[int]string{
		40: "[10 10 10 10]", 39: "[10 10 1 10]", 30: "[10 10 1 1]", 21: "[1 10 1 1]", 0: "[1 1 1 1]",
	} {
		t.Run(fmt.Sprint(maxEntries), func(t *testing.T) {
			demand := Demand{}
			for i, id := range ids {
				for day := range int64(10) {
					entry := DailyEntry{Hour: noon.Unix() + day*secondsPerDay, Requests: 100*int64(i+1) + day}
					if id == "violations" {
						entry.Violations = 1
					}
					demand.AddEntry("e", ratelimit.Principal{ID: id}, entry)
				}
			}
			demand.Compact(maxEntries, exclusions)
			var entryCounts []int
			for _, id := range ids {
				entryCounts = append(entryCounts, len(demand["e"][id].Days))
			}
			if actual := fmt.Sprint(entryCounts); actual != expected {
				t.Errorf("entry counts of %v = %s, expected %s", ids, actual, expected)
			}
		})
	}
}
