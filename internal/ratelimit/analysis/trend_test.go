package analysis

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// schedules holds the factor by which each kind of caller multiplies its demand on a day.
var schedules = map[string]func(day time.Time) float64{
	"nightly":      func(time.Time) float64 { return 1 },
	"office hours": func(day time.Time) float64 { return selectValue(day.Weekday()%6 == 0, 0.1, 1) },
	"weekly":       func(day time.Time) float64 { return selectValue(day.Weekday() == time.Sunday, 1, 0) },
	"weekly peak":  func(day time.Time) float64 { return selectValue(day.Weekday() == time.Sunday, 1, 0.1) },
	"month-end":    func(day time.Time) float64 { return selectValue(day.AddDate(0, 0, 3).Day() <= 3, 1, 0.1) },
}

func selectValue(condition bool, ifTrue, ifFalse float64) float64 {
	if condition {
		return ifTrue
	}
	return ifFalse
}

// generateCaller returns a caller with a limit of 3,000 that follows level on a schedule, with 10% noise. If
// hasIncident is true, its demand is 20 times higher for up to 4 days.
func generateCaller(random *rand.Rand, level demandFunc, getFactor func(time.Time) float64, hasIncident bool) *Caller {
	h := newTestHistory(testToday + usage.Date(random.IntN(365)))
	demand := demandFunc(func(age int) float64 {
		return level(age) * getFactor((h.today - usage.Date(age)).Start()) * (0.9 + 0.2*random.Float64())
	})
	if age := random.IntN(testDays); hasIncident {
		demand = demand.with(age+random.IntN(4), age, 20*level(age))
	}
	return h.addCaller("a", demand, newConstantDemand(3000)).selectCaller("a")
}

func TestFitTrend_ConstantLevelWithIncident_DoesNotReachLimit(t *testing.T) {
	for name, getFactor := range schedules {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 1))
			for i := range 300 {
				if c := generateCaller(random, newConstantDemand(2000), getFactor, true); c.HasFinding(ReachingLimit) {
					t.Errorf("caller %d: Trend = %+v, expected it not to reach the limit", i, c.Trend)
				}
			}
		})
	}
}

func TestFitTrend_Growth_IsDetected(t *testing.T) {
	const sampleCount, minDetectedCount = 300, 285
	for name, getFactor := range schedules {
		t.Run(name, func(t *testing.T) {
			random, detectedCount := rand.New(rand.NewPCG(1, 1)), 0
			for range sampleCount {
				// An incident can replace one of only three monthly peaks.
				c := generateCaller(random, newLinearDemand(2400, 18), getFactor, name != "month-end")
				if c.HasFinding(ReachingLimit) && math.Abs(c.Trend.Slope-18) < 9 {
					detectedCount++
				}
			}
			if detectedCount < minDetectedCount {
				t.Errorf("detected %d of %d, expected at least %d", detectedCount, sampleCount, minDetectedCount)
			}
		})
	}
}

func TestFitTrend_Shapes_HaveDirection(t *testing.T) {
	for name, test := range map[string]struct {
		demand   demandFunc
		expected Direction
	}{
		"declining":            {newLinearDemand(100, -5), Declining},
		"negligible growth":    {newLinearDemand(1000, 1), Flat},
		"old step":             {newConstantDemand(800).with(99, 45, 400), Stepped},
		"recent step":          {newConstantDemand(800).with(99, 15, 400), Stepped},
		"incident, last week":  {newConstantDemand(400).with(7, 0, 4000), Flat},
		"recent growth":        {newLinearDemand(1300, 20).with(99, 45, 400), Growing},
		"new caller":           {newLinearDemand(500, 10).with(99, 28, 0), UnknownDirection},
		"growth that ended":    {func(age int) float64 { return min(newLinearDemand(1400, 10)(age), 900) }, Flat},
		"three monthly peaks":  {newConstantDemand(50).with(70, 70, 1371).with(40, 40, 1948).with(9, 9, 2693), Growing},
		"two peaks, incident":  {newConstantDemand(50).with(70, 70, 1371).with(40, 40, 1380).with(9, 9, 9000), Flat},
		"three unrelated days": {newConstantDemand(50).with(70, 70, 1371).with(20, 20, 1948).with(9, 9, 2693), Flat},
	} {
		t.Run(name, func(t *testing.T) {
			c := newTestHistory(testToday).addCaller("a", test.demand, newConstantDemand(10_000)).selectCaller("a")
			if c.Trend.Direction != test.expected {
				t.Errorf("Trend = %+v, expected direction %d", c.Trend, test.expected)
			}
		})
	}
}

func TestFitTrend_UnknownDays_AreNotTreatedAsZero(t *testing.T) {
	newHistory := func(demand demandFunc) testHistory {
		return newTestHistory(testToday).addCaller("a", demand, newConstantDemand(10_000))
	}
	unobserved := newHistory(newConstantDemand(500).with(90, 40, 0))
	unobserved.observe(39, 0)
	excluded := newHistory(newConstantDemand(500).with(30, 0, 5000))
	excluded.exclude("a", 30, 0)
	compacted := newHistory(newLinearDemand(100, -5))
	user := compacted.Demand[testEndpoint]["a"]
	user.CompactedThrough = testToday - 10
	compacted.Demand[testEndpoint]["a"] = user

	for name, test := range map[string]struct {
		history  testHistory
		expected Direction
	}{
		"unobserved": {unobserved, Flat}, "excluded": {excluded, UnknownDirection},
		"compacted": {compacted, UnknownDirection},
	} {
		t.Run(name, func(t *testing.T) {
			if actual := test.history.selectCaller("a").Trend; actual.Direction != test.expected {
				t.Errorf("Trend = %+v, expected direction %d", actual, test.expected)
			}
		})
	}
}
