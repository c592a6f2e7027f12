// Package samplehistory generates a realistic history for tests and for the picture in the README.
package samplehistory

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// DayCount is the number of days in the history.
const DayCount = 98

// Endpoints of the callers that tests refer to.
const (
	IncidentEndpoint = "GET /now/v2/table/incident"
	CMDBEndpoint     = "POST /now/v2/table/cmdb_ci"
)

// RecordedAt is the time of the last recording, on a Friday.
var RecordedAt = time.Date(2027, time.January, 8, 18, 5, 0, 0, time.UTC)

// The ages in days of the first and the last day that was not recorded.
const gapFirstAge, gapLastAge = 53, 50

// profile returns the mean peak demand on date.
type profile func(date usage.Date) float64

type integration struct {
	user, endpoint string
	// hour is the UTC hour of the peak.
	hour     int64
	getPeak  profile
	getLimit profile
}

// Generate returns a history of 60 integrations, with an incident, a reduced limit, an exclusion and a recording gap.
// It is deterministic.
func Generate() *usage.History {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the sample must be repeatable
	history := usage.NewHistory("acme.service-now.com")
	history.RecordedAt = RecordedAt
	history.Exclusions = usage.Exclusions{{User: newUser("svc_cmdb_sync"), From: daysAgo(34), To: daysAgo(33)}}
	for _, i := range append(listNotableIntegrations(), listOrdinaryIntegrations()...) {
		history.Observed[usage.ObservationKey{Endpoint: i.endpoint}] = usage.Periods{
			{From: daysAgo(DayCount - 1).Start().Unix(), To: daysAgo(gapFirstAge).Start().Unix()},
			{From: daysAgo(gapLastAge - 1).Start().Unix(), To: RecordedAt.Truncate(time.Hour).Add(time.Hour).Unix()},
		}
		for age := range DayCount {
			date := daysAgo(age)
			entry := usage.DailyEntry{
				Hour:     date.Start().Unix() + 3600*i.hour,
				Requests: int64(i.getPeak(date) * (0.92 + 0.16*random.Float64())),
				Limit:    int32(i.getLimit(date)), HasLimit: true,
			}
			entry.Violations = max(entry.Requests-int64(entry.Limit), 0) * (1 + random.Int64N(3))
			if age < gapLastAge || age > gapFirstAge {
				history.Demand.AddEntry(i.endpoint, newUser(i.user), entry)
			}
		}
	}
	return history
}

func listNotableIntegrations() []integration {
	const users, tasks = "GET /now/v2/table/sys_user", "GET /now/v2/table/sc_task"
	return []integration{
		{
			"svc_monitoring",
			IncidentEndpoint,
			14,
			withOverride(newConstantProfile(820), 22, 21, 9400),
			newConstantProfile(2000),
		},
		{
			"svc_cmdb_sync",
			CMDBEndpoint,
			2,
			withOverride(newConstantProfile(570), 34, 33, 42_000),
			newConstantProfile(1000),
		},
		{
			"svc_hr_onboarding",
			users,
			9,
			newOfficeHoursProfile(newConstantProfile(640)),
			withOverride(newConstantProfile(1200), 66, 64, 400),
		},
		{
			"svc_mobile_app",
			IncidentEndpoint,
			10,
			newOfficeHoursProfile(newLinearProfile(900, 2150)),
			newConstantProfile(3000),
		},
		{"svc_mobile_app", tasks, 10, newOfficeHoursProfile(newLinearProfile(200, 330)), newConstantProfile(1100)},
		{
			"svc_chatbot",
			"GET /now/v2/table/kb_knowledge",
			15,
			newOfficeHoursProfile(newLinearProfile(650, 1560)),
			newConstantProfile(1500),
		},
		{
			"svc_billing_export",
			tasks,
			3,
			newMonthEndProfile(newConstantProfile(120), newLinearProfile(800, 2850)),
			newConstantProfile(4000),
		},
		{
			"svc_payroll",
			users,
			5,
			newMonthEndProfile(newConstantProfile(90), newConstantProfile(1080)),
			newConstantProfile(1250),
		},
		{"svc_vuln_scanner", CMDBEndpoint, 1, newWeeklyProfile(newConstantProfile(2600)), newConstantProfile(3000)},
		{
			"svc_legacy_portal",
			IncidentEndpoint,
			11,
			newOfficeHoursProfile(newLinearProfile(900, 250)),
			newConstantProfile(20_000),
		},
		{"svc_data_lake", tasks, 4, newConstantProfile(1400), newConstantProfile(10_000)},
	}
}

func listOrdinaryIntegrations() []integration {
	var integrations []integration
	tables := []string{"incident", "change_request", "problem", "sc_req_item", "alm_asset", "sys_user_group"}
	for _, team := range []string{"finance", "network", "security", "facilities", "support"} {
		for _, job := range []string{
			"alerts", "archive", "audit", "backup", "dashboard", "export", "import", "portal", "reports", "search",
		} {
			index := len(integrations)
			peak := newConstantProfile(float64(150 + index*37%600))
			profiles := []profile{
				newOfficeHoursProfile(peak),
				peak,
				newWeeklyProfile(peak),
				newMonthEndProfile(newConstantProfile(40), peak),
			}
			integrations = append(integrations, integration{
				user: "svc_" + team + "_" + job, endpoint: "GET /now/v2/table/" + tables[index%len(tables)],
				hour: int64(index % 17), getPeak: profiles[index%len(profiles)], getLimit: newConstantProfile(1200),
			})
		}
	}
	return integrations
}

func newUser(name string) ratelimit.Principal {
	return ratelimit.Principal{ID: fmt.Sprintf("%032x", sha256.Sum256([]byte(name)))[:32], Name: name}
}

func daysAgo(age int) usage.Date { return usage.DateOf(RecordedAt) - usage.Date(age) }

func newConstantProfile(value float64) profile { return newLinearProfile(value, value) }

// newLinearProfile returns a profile that changes from first to last over the history.
func newLinearProfile(first, last float64) profile {
	return func(date usage.Date) float64 { return last - (last-first)*float64(daysAgo(0)-date)/(DayCount-1) }
}

// combineProfiles returns a profile that follows special on the days for which isSpecial returns true, and base
// otherwise.
func combineProfiles(base, special profile, isSpecial func(time.Time) bool) profile {
	return func(date usage.Date) float64 {
		if isSpecial(date.Start()) {
			return special(date)
		}
		return base(date)
	}
}

func withOverride(base profile, firstAge, lastAge int, value float64) profile {
	return combineProfiles(base, newConstantProfile(value), func(day time.Time) bool {
		return daysAgo(firstAge) <= usage.DateOf(day) && usage.DateOf(day) <= daysAgo(lastAge)
	})
}

func newOfficeHoursProfile(peak profile) profile {
	return combineProfiles(peak, func(date usage.Date) float64 { return peak(date) / 8 }, func(day time.Time) bool {
		return day.Weekday() == time.Saturday || day.Weekday() == time.Sunday
	})
}

func newWeeklyProfile(peak profile) profile {
	return combineProfiles(
		newConstantProfile(0),
		peak,
		func(day time.Time) bool { return day.Weekday() == time.Sunday },
	)
}

func newMonthEndProfile(base, peak profile) profile {
	return combineProfiles(base, peak, func(day time.Time) bool { return day.AddDate(0, 0, 2).Day() <= 2 })
}
