package report

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/analysis"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

const (
	// MaxCharts is the maximum number of callers that the HTML report charts.
	MaxCharts = 200

	maxFindingRows      = 8
	maxOverviewEpisodes = 15
	maxCallerEpisodes   = 3
	maxListedGaps       = 3
	// staleDays is the age of the last recording above which the page warns.
	staleDays = 2
	// monthDays is the number of observed days that is certain to include a monthly job.
	monthDays = 31
)

//go:embed usage_page.html usage_page.css usage_chart.html
var usageTemplates embed.FS

// parseUsageTemplate is lazy, so that the plugin does not parse the template at every start.
var parseUsageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.ParseFS(usageTemplates, "usage_page.html", "*"))
})

// WriteUsageHTML writes selection, which must have a caller, as one self-contained page. Ages are relative to now.
func WriteUsageHTML(w io.Writer, selection analysis.Selection, now time.Time) error {
	writer := usageWriter{selection, calendar{today: max(usage.DateOf(now), selection.LastDate())}}
	return parseUsageTemplate().Execute(w, writer.newPage())
}

// usagePage is the data of usage_page.html. Every string is plain text, which the template escapes.
type usagePage struct {
	Instance, Period, Filter, RecordedAt, Today string
	Headline, Coverage, Headroom                string
	Warnings                                    []string

	Findings       []findingList
	ProjectionDays int

	// Timeline is nil if there are no violations.
	Timeline                          *dailyChart
	ViolationSummary, OmittedEpisodes string
	Episodes                          []episodeRow

	// Cards holds the users with a finding on any endpoint, and OtherCards the other users.
	Cards, OtherCards []callerCard
	OmittedCallers    string
}

// findingStyle is the presentation of a finding. Class selects a colour, and Symbol distinguishes it without one.
type findingStyle struct{ Class, Symbol, Title, Badge string }

var findingStyles = [analysis.FindingCount]findingStyle{
	analysis.Rejected: {"rejected", "✕", "Being rejected", "Being rejected"},
	analysis.NearLimit: {
		"near", "!", fmt.Sprintf("Peaked above %d%% of the limit", analysis.NearLimitPercent),
		fmt.Sprintf("Above %d%%", analysis.NearLimitPercent),
	},
	analysis.ReachingLimit: {
		"growing",
		"↑",
		fmt.Sprintf("Reaching the limit within %d days", analysis.ProjectionDays),
		"Growing to its limit",
	},
	analysis.OversizedLimit: {
		"oversized",
		"↓",
		fmt.Sprintf("Limit over %d times the demand", analysis.OversizeFactor),
		"Limit could be lower",
	},
}

type findingList struct {
	findingStyle
	Count string
	Notes []string
	Rows  []findingRow
}

// callerLink names a caller. Anchor is the id of its card.
type callerLink struct{ Anchor, User, Endpoint string }

type findingRow struct {
	callerLink
	Evidence string
}

type episodeRow struct {
	callerLink
	Dates, Age, Violations, Cause, Evidence string
}

type callerCard struct {
	callerLink
	Badges                                                 []findingStyle
	Limit, Peak, PeakHour, Typical, Suggested, Alternative string
	Trend, Caption                                         string
	Chart                                                  dailyChart
	Episodes                                               []episodeRow
	OmittedEpisodes                                        string
	Notes                                                  []string
}

// callerLinks numbers the callers that have a card.
type callerLinks map[*analysis.Caller]callerLink

// add assigns a card to c if it has none, and returns its link.
func (l callerLinks) add(c *analysis.Caller) callerLink {
	if _, exists := l[c]; !exists {
		l[c] = callerLink{fmt.Sprint("caller-", len(l)+1), formatPageName(c.User.Label()), formatPageName(c.Endpoint)}
	}
	return l[c]
}

func (w usageWriter) newPage() usagePage {
	page := usagePage{
		Instance:       formatPageName(w.Instance),
		Period:         w.FirstDate().Start().Format(yearLayout) + " – " + w.LastDate().Start().Format(yearLayout),
		Filter:         formatPageName(FormatFilter(w.Filter)),
		RecordedAt:     w.RecordedAt.Format(yearLayout + ", 15:04"),
		Today:          w.today.Start().Format(yearLayout),
		Headline:       w.formatHeadline(),
		Coverage:       w.formatCoverage(),
		Warnings:       w.listWarnings(),
		ProjectionDays: analysis.ProjectionDays,
		Headroom:       formatPercent(usage.DefaultHeadroom),
	}
	// The callers that the overview names are charted first, so that each of its links has a target.
	links := callerLinks{}
	for finding := range analysis.FindingCount {
		page.Findings = append(page.Findings, w.newFindingList(finding, links))
	}
	episodes := analysis.ListEpisodes(w.Callers...)
	page.Episodes, page.OmittedEpisodes = w.listEpisodeRows(episodes, maxOverviewEpisodes, links)
	page.ViolationSummary = formatViolationSummary(episodes)
	if len(episodes) > 0 {
		page.Timeline = new(w.newViolationChart())
	}
	page.Cards, page.OtherCards = w.listCards(links)
	if len(links) < len(w.Callers) {
		page.OmittedCallers = fmt.Sprintf("These are the %d of %s that most need attention.",
			len(links), formatCount(len(w.Callers), "caller"))
	}
	return page
}

// FormatFilter returns filter as the flags of the report subcommand.
func FormatFilter(filter analysis.Filter) string {
	var flags []string
	if filter.User != "" {
		flags = append(flags, fmt.Sprintf("-user %q", filter.User))
	}
	if filter.Endpoint != "" {
		flags = append(flags, fmt.Sprintf("-endpoint %q", filter.Endpoint))
	}
	if filter.Since > 0 {
		flags = append(flags, "-since "+filter.Since.String())
	}
	return strings.Join(flags, " ")
}
