package analysis

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/samplehistory"
)

const (
	testEndpoint = "GET /a"
	testDays     = 100
)

var testToday = usage.DateOf(samplehistory.RecordedAt)

// demandFunc returns the peak demand on the day age days before the last.
type demandFunc func(age int) float64

// testHistory is a history of testDays fully observed days that ends on today.
type testHistory struct {
	*usage.History
	today usage.Date
}

func newTestHistory(today usage.Date) testHistory {
	h := testHistory{usage.NewHistory("acme"), today}
	h.RecordedAt = today.Start().Add(23 * time.Hour)
	h.observe(testDays-1, 0)
	return h
}

// observe replaces the observed hours with the days from firstAge to lastAge.
func (h testHistory) observe(firstAge, lastAge usage.Date) {
	h.Observed[usage.ObservationKey{Endpoint: testEndpoint}] = usage.Periods{
		{From: (h.today - firstAge).Start().Unix(), To: (h.today - lastAge + 1).Start().Unix()},
	}
}

// addCaller records getDemand under getLimit, which is negative if unknown. The excess is recorded as violations.
func (h testHistory) addCaller(name string, getDemand, getLimit demandFunc) testHistory {
	for age := range testDays {
		entry := usage.DailyEntry{Hour: (h.today - usage.Date(age)).Start().Unix(), Requests: int64(getDemand(age))}
		limit := getLimit(age)
		entry.Violations = max(entry.Requests-int64(math.Abs(limit)), 0)
		if limit >= 0 {
			entry.Limit, entry.HasLimit = int32(limit), true
		}
		h.Demand.AddEntry(testEndpoint, ratelimit.Principal{ID: name, Name: name}, entry)
	}
	return h
}

func (h testHistory) exclude(name string, firstAge, lastAge usage.Date) {
	h.Exclusions = append(h.Exclusions,
		usage.Exclusion{User: ratelimit.Principal{ID: name}, From: h.today - firstAge, To: h.today - lastAge})
}

func (h testHistory) selectCaller(name string) *Caller {
	return Select(h.History, Filter{User: name}).Callers[0]
}

func newConstantDemand(value float64) demandFunc { return newLinearDemand(value, 0) }

func newLinearDemand(level, slope float64) demandFunc {
	return func(age int) float64 { return level - slope*float64(age) }
}

// with returns f with value on the days from firstAge to lastAge.
func (f demandFunc) with(firstAge, lastAge int, value float64) demandFunc {
	return func(age int) float64 {
		if lastAge <= age && age <= firstAge {
			return value
		}
		return f(age)
	}
}

func TestSelect_SampleHistory_FindsOnlyNotableCallers(t *testing.T) {
	s := Select(samplehistory.Generate(), Filter{})
	for finding, expected := range [FindingCount][]string{
		Rejected:       {"svc_chatbot"},
		NearLimit:      {"svc_monitoring", "svc_vuln_scanner", "svc_payroll"},
		ReachingLimit:  {"svc_chatbot", "svc_mobile_app", "svc_billing_export"},
		OversizedLimit: {"svc_legacy_portal", "svc_data_lake"},
	} {
		var actual []string
		for _, c := range s.ListByFinding(Finding(finding)) {
			actual = append(actual, c.User.Name)
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("ListByFinding(%d) = %v, expected %v", finding, actual, expected)
		}
	}
	ranked := s.RankCallers()
	if first := ranked[0].User.Name; first != "svc_chatbot" {
		t.Errorf("RankCallers()[0] = %s, expected svc_chatbot", first)
	}
	if slices.SortFunc(ranked, compareNames); !slices.Equal(ranked, s.Callers) {
		t.Errorf("RankCallers() has %d callers, expected each of the %d once", len(ranked), len(s.Callers))
	}
}

func TestSelection_ListGaps_IsRestrictedToPeriod(t *testing.T) {
	h := newTestHistory(testToday).addCaller("a", newConstantDemand(5), newConstantDemand(10))
	h.observe(49, 0)
	s := Select(h.History, Filter{Since: testToday - 59})
	expected := usage.Periods{{From: (testToday - 59).Start().Unix(), To: (testToday - 49).Start().Unix()}}
	if actual := s.ListGaps(s.MergeObserved()); !slices.Equal(actual, expected) {
		t.Errorf("ListGaps() = %v, expected %v", actual, expected)
	}
	if actual := s.ComputeObservedFraction(); math.Abs(actual-50.0/60) > 0.001 {
		t.Errorf("ComputeObservedFraction() = %v, expected 50/60", actual)
	}
}

func TestSelect_Thresholds_SetFindings(t *testing.T) {
	for name, test := range map[string]struct {
		demand, limit demandFunc
		expected      []Finding
	}{
		"80%":                 {newConstantDemand(800), newConstantDemand(1000), nil},
		"above 80%":           {newConstantDemand(801), newConstantDemand(1000), []Finding{NearLimit}},
		"a quarter":           {newConstantDemand(250), newConstantDemand(1000), nil},
		"below a quarter":     {newConstantDemand(249), newConstantDemand(1000), []Finding{OversizedLimit}},
		"rejected 6 days ago": {newConstantDemand(500).with(6, 6, 1001), newConstantDemand(1000), []Finding{Rejected}},
		"rejected 7 days ago": {newConstantDemand(500).with(7, 7, 1001), newConstantDemand(1000), []Finding{NearLimit}},
		"limit increased":     {newConstantDemand(900), newConstantDemand(2000).with(99, 10, 1000), nil},
		"blocked":             {newConstantDemand(5), newConstantDemand(0), []Finding{Rejected}},
		"unlimited":           {newLinearDemand(900, 5), newConstantDemand(ratelimit.Unlimited), nil},
		"unknown limit":       {newLinearDemand(900, 5), newConstantDemand(-1000), nil},
		"reached in 90 days":  {newLinearDemand(640, 4), newConstantDemand(1000), []Finding{ReachingLimit}},
		"reached in 91 days":  {newLinearDemand(636, 4), newConstantDemand(1000), nil},
	} {
		t.Run(name, func(t *testing.T) {
			h := newTestHistory(testToday).addCaller("a", test.demand, test.limit)
			if actual := h.selectCaller("a").Findings; !slices.Equal(actual, test.expected) {
				t.Errorf("Findings = %v, expected %v", actual, test.expected)
			}
		})
	}
}

func TestSelect_SharedLimit_IsSizedByBusiestCaller(t *testing.T) {
	h := newTestHistory(testToday).addCaller("small", newConstantDemand(5), newConstantDemand(1000))
	h.addCaller("busy", newConstantDemand(600), newConstantDemand(1000))
	if actual := h.selectCaller("small").Findings; len(actual) > 0 {
		t.Errorf("Findings = %v, expected none, because another caller needs the limit", actual)
	}
}

func TestSelect_Exclusion_HidesPeakButNotViolations(t *testing.T) {
	h := newTestHistory(testToday).addCaller("a", newConstantDemand(610).with(3, 2, 42_000), newConstantDemand(1000))
	h.exclude("a", 3, 2)
	c := h.selectCaller("a")
	if actual := SuggestLimit(c.SizingPeak.Requests); actual != 732 || !c.HasFinding(Rejected) {
		t.Errorf("suggested limit = %d with findings %v, expected 732 and Rejected", actual, c.Findings)
	}
}
