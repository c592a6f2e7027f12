package analysis

import "testing"

func TestEpisode_Explain_ClassifiesCause(t *testing.T) {
	base, limit := newConstantDemand(500), newConstantDemand(1000)
	for name, test := range map[string]struct {
		demand, limit demandFunc
		expected      Cause
	}{
		"spike":                   {base.with(22, 21, 9000), limit, Spike},
		"reduction":               {base, limit.with(22, 21, 300), LimitReduction},
		"emergency block":         {base, limit.with(22, 21, 0), LimitReduction},
		"spike after a reduction": {base.with(22, 21, 9000), limit.with(99, 30, 20_000), Spike},
		"growth":                  {newLinearDemand(1050, 8), limit, Growth},
		"month-end":               {base.with(40, 39, 1900).with(9, 8, 2000), limit, RecurringPeak},
		"month-end, today":        {base.with(31, 30, 1900).with(1, 0, 2000), limit, RecurringPeak},
		"step":                    {base.with(20, 0, 2000), limit, SuddenIncrease},
		"step, limit increased":   {base.with(20, 0, 2000), limit.with(18, 0, 3000), SuddenIncrease},
		"ordinary":                {newConstantDemand(950).with(9, 9, 1010), limit, LowLimit},
		"always":                  {newConstantDemand(1200), limit, UnknownBaseline},
		"spike, rule changed":     {base.with(22, 21, 9000), limit.with(22, 21, -1000), Spike},
		"unknown limit":           {base, limit.with(22, 21, -300), UnknownLimit},
	} {
		t.Run(name, func(t *testing.T) {
			c := newTestHistory(testToday).addCaller("a", test.demand, test.limit).selectCaller("a")
			if actual := ListEpisodes(c)[0].Explain(); actual.Cause != test.expected {
				t.Errorf("Explain() = %+v, expected cause %d", actual, test.expected)
			}
		})
	}
}

func TestListEpisodes_Gaps_SpanOnlyAWeekend(t *testing.T) {
	h := newTestHistory(testToday).addCaller("b", newConstantDemand(5).with(3, 3, 11), newConstantDemand(10))
	h.addCaller("a", newConstantDemand(5).with(10, 10, 110).with(7, 7, 60).with(3, 3, 20), newConstantDemand(10))
	episodes := ListEpisodes(Select(h.History, Filter{}).Callers...)
	if len(episodes) != 3 {
		t.Fatalf("ListEpisodes() = %+v, expected 3 episodes", episodes)
	}
	if e := episodes[0]; e.First != testToday-10 || e.Last != testToday-7 || e.Violations != 150 ||
		e.Worst.Requests != 110 {
		t.Errorf("ListEpisodes()[0] = %+v, expected 150 violations from 10 to 7 days ago with a peak of 110", e)
	}
}
