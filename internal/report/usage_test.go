package report

import (
	"encoding/csv"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/analysis"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/samplehistory"
)

// renderUsageHTML returns the page about all of history at the time of its last recording.
func renderUsageHTML(t rapid.TB, history *usage.History) string {
	t.Helper()
	var page strings.Builder
	if err := WriteUsageHTML(&page, analysis.Select(history, analysis.Filter{}), history.RecordedAt); err != nil {
		t.Fatalf("WriteUsageHTML() error = %v", err)
	}
	return page.String()
}

// parsedPage is a page as a browser parses it.
type parsedPage struct {
	// structure lists each element and its attributes.
	structure []string
	// text has plain spaces, and no word joiners.
	text       string
	ids, links []string
}

func parsePage(t rapid.TB, source string) parsedPage {
	t.Helper()
	root, err := html.Parse(strings.NewReader(source))
	if err != nil {
		t.Fatalf("html.Parse() error = %v", err)
	}
	var page parsedPage
	var text strings.Builder
	for node := range root.Descendants() {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
			continue
		}
		page.structure = append(page.structure, fmt.Sprint(node.Data, node.Attr))
		for _, attribute := range node.Attr {
			if attribute.Key == "id" {
				page.ids = append(page.ids, "#"+attribute.Val)
			} else if attribute.Key == "href" && node.Data == "a" {
				page.links = append(page.links, attribute.Val)
			}
		}
	}
	page.text = normalizeSpaces(text.String())
	return page
}

var normalizeSpaces = strings.NewReplacer("\u00a0", " ", "\u2060", "").Replace

// newSingleCallerHistory returns a history with name in every field that holds one, and with a violation.
func newSingleCallerHistory(name string) *usage.History {
	history := usage.NewHistory(name)
	history.RecordedAt = samplehistory.RecordedAt
	history.Demand.AddEntry(name, ratelimit.Principal{ID: name, Name: name}, usage.DailyEntry{
		Hour: history.RecordedAt.Truncate(time.Hour).Unix(), Requests: 12, Violations: 2, Limit: 10, HasLimit: true,
	})
	return history
}

var markupNameGenerator = rapid.Custom(func(t *rapid.T) string {
	fragment := rapid.OneOf(rapid.StringN(1, 3, -1), rapid.SampledFrom([]string{
		"<script>",
		"</title>",
		"</svg>",
		"</bdi>",
		"<!--",
		`" onload="`,
		"&lt;",
		"{{.}}",
		"'",
		`"`,
		"=",
		"+",
		"-",
		"@",
		"＝",
		"1+1",
		";",
		",",
		" ",
		"\u00a0",
		"\t",
		"\r",
		"\n",
		"\x00",
		"\u202e",
		"\xff",
	}))
	return strings.Join(rapid.SliceOfN(fragment, 1, 6).Draw(t, "fragments"), "")
})

func TestWriteUsageHTML_AnyName_StaysText(t *testing.T) {
	expected := parsePage(t, renderUsageHTML(t, newSingleCallerHistory("NAME")))
	rapid.Check(t, func(t *rapid.T) {
		name := markupNameGenerator.Draw(t, "name")
		actual := parsePage(t, renderUsageHTML(t, newSingleCallerHistory(name)))
		if !slices.Equal(actual.structure, expected.structure) {
			t.Fatalf("elements = %v, expected %v", actual.structure, expected.structure)
		}
		if text := strings.ReplaceAll(
			expected.text,
			"NAME",
			normalizeSpaces(escapeNonPrinting(name)),
		); actual.text != text {
			t.Fatalf("text = %q, expected %q", actual.text, text)
		}
		if strings.Contains(actual.text, "\u202e") {
			t.Fatal("the text contains a right-to-left override, expected its escape sequence")
		}
	})
}

func TestWriteUsageCSV_AnyName_StaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := markupNameGenerator.Draw(t, "name")
		var output strings.Builder
		if err := WriteUsageCSV(&output, analysis.Select(newSingleCallerHistory(name), analysis.Filter{})); err != nil {
			t.Fatalf("WriteUsageCSV() error = %v", err)
		}
		rows, err := csv.NewReader(strings.NewReader(output.String())).ReadAll()
		if err != nil || len(rows) != 2 || strings.Count(output.String(), "\n") != 2 {
			t.Fatalf("output = %q (%v), expected a header and one row", &output, err)
		}
		removeApostrophes := strings.NewReplacer("'", "").Replace
		for _, cell := range rows[1][1:4] {
			if removeApostrophes(cell) != removeApostrophes(escapeNonPrinting(name)) {
				t.Fatalf("cell = %q, expected the text of %q", cell, name)
			}
			for part := range strings.SplitSeq(cell, ";") {
				if strings.IndexAny(strings.TrimLeft(part, "\" \u00a0\t\r\n"), "=+-@＝") == 0 {
					t.Fatalf("cell = %q, expected no formula", cell)
				}
			}
		}
	})
}

func TestWriteUsageHTML_SampleHistory_ExplainsGrowthAndViolations(t *testing.T) {
	page := parsePage(t, renderUsageHTML(t, samplehistory.Generate()))
	for _, expected := range []string{
		"API usage on acme.service-now.com",
		"3 Oct 2026 – 8 Jan 2027. 98 days, 95% observed. Not observed: 16–19 Nov.",
		"8 of 61 callers need attention",
		"481 requests rejected in 7 days, most recently on 8 Jan. Outgrew its limit.",
		"Demand is growing by about 370 a month. At that rate it reaches its limit of 3,000 around 21 Mar.",
		"17–18 Dec 3 weeks agosvc_monitoring",
		"Traffic spike. Needed 9,966 in one hour (17 Dec, 14:00) against a limit of 2,000. Its usual peak was 840.",
		"Suggested limit11,960 1,062 without the spike",
		"Limit was reduced. Needed 622 in one hour (5 Nov, 09:00) against a limit of 400. On 2 Nov the limit was still",
		"↑ 42,105 (excluded)",
		"Highest peak615 28 Dec, 02:00Limit1,000Suggested limit738",
	} {
		if !strings.Contains(page.text, expected) {
			t.Errorf("the page does not contain %q", expected)
		}
	}
}

func TestNewDemandChart_Days_AreMarked(t *testing.T) {
	first := usage.DateOf(samplehistory.RecordedAt)
	user := ratelimit.Principal{ID: "a"}
	history := usage.NewHistory("acme")
	history.RecordedAt = (first + 5).Start()
	history.Exclusions = usage.Exclusions{{User: user, From: first + 4, To: first + 30}}
	history.Observed[usage.ObservationKey{Endpoint: "GET /a"}] = usage.Periods{
		{From: first.Start().Unix(), To: (first + 2).Start().Unix()},
		{From: (first + 3).Start().Unix(), To: (first + 5).Start().Unix()},
	}
	history.Demand.Put("GET /a", usage.UserDemand{
		User: user, FirstSeen: first.Start().Unix(), CompactedThrough: first, Days: []usage.DailyEntry{
			{Hour: first.Start().Unix(), Requests: 60, Limit: 100, HasLimit: true},
			{Hour: (first + 3).Start().Unix(), Requests: 100, Violations: 50, Limit: 50, HasLimit: true},
			{Hour: (first + 4).Start().Unix(), Requests: 30},
		},
	})
	selection := analysis.Select(history, analysis.Filter{})
	chart := usageWriter{Selection: selection}.newDemandChart(selection.Callers[0])

	// The scale is 120, so one request is one pixel.
	for _, test := range []struct{ name, actual, expected string }{
		{"BarPath", chart.BarPath, "M0 120V60M3 120V70"},
		{"ExcessPath", chart.ExcessPath, "M3 70V20"},
		{"ExcludedBarPath", chart.ExcludedBarPath, "M4 120V90"},
		{"LimitPath", chart.LimitPath, "M0 20H3V70H5"},
		{"ViolationPath", chart.ViolationPath, "M3 -9h0"},
		{"ObservedPath", chart.ObservedPath, "M0 0H2V120H3V0H5V120H0"},
		{"Bands", fmt.Sprint(chart.Bands), "[{compacted 0 20} {excluded 80 20}]"},
	} {
		if test.actual != test.expected {
			t.Errorf("%s = %q, expected %q", test.name, test.actual, test.expected)
		}
	}
}

func TestWriteUsageHTML_ManyCallers_ChartsEveryLinkedCaller(t *testing.T) {
	history := samplehistory.Generate()
	for i := range 2 * MaxCharts { // these outrank the callers with the other findings
		history.Demand.AddEntry("GET /a", ratelimit.Principal{ID: fmt.Sprint(i)},
			usage.DailyEntry{Hour: history.RecordedAt.Unix(), Requests: 2, Violations: 1})
	}
	source := renderUsageHTML(t, history)
	page := parsePage(t, source)
	if actual := strings.Count(source, "<article"); actual != MaxCharts {
		t.Errorf("the page has %d cards, expected %d", actual, MaxCharts)
	}
	for _, link := range page.links {
		if !slices.Contains(page.ids, link) {
			t.Errorf("the link %s has no target", link)
		}
	}
	for _, expected := range []string{"200 of 461 callers", "-user NAME", "And 393 more", "svc_data_lake"} {
		if !strings.Contains(page.text, expected) {
			t.Errorf("the page does not contain %q", expected)
		}
	}
}

func TestWriteUsageHTML_IncompleteHistory_Warns(t *testing.T) {
	history := usage.NewHistory("acme")
	history.RecordedAt = samplehistory.RecordedAt
	hour := history.RecordedAt.Truncate(time.Hour).Unix()
	history.Demand.Put("GET /a", usage.UserDemand{
		User: ratelimit.Principal{ID: "a"}, Days: []usage.DailyEntry{{Hour: hour, Requests: 5}},
		FirstSeen: hour, CompactedThrough: usage.DateOf(history.RecordedAt),
	})
	var source strings.Builder
	err := WriteUsageHTML(&source, analysis.Select(history, analysis.Filter{}), history.RecordedAt.Add(21*usage.Day))
	for _, expected := range []string{
		"The last recording was 3 weeks ago", "Less than a month was observed", "only the highest peaks of some days",
		"no limit was recorded", "0% observed", "Unknown for 1 caller", "No limit is recorded yet",
	} {
		if err != nil || !strings.Contains(source.String(), expected) {
			t.Errorf("the page does not contain %q (error: %v)", expected, err)
		}
	}
}

func TestWriteUsageHTML_AnyEntries_HasFiniteCoordinates(t *testing.T) {
	invalidValuePattern := regexp.MustCompile(`NaN|Inf\b|%!|ZgotmplZ|width="-`)
	valueGenerator := rapid.SampledFrom([]int64{0, 1, 2, 500, 100_000, math.MaxInt32})
	rapid.Check(t, func(t *rapid.T) {
		history, user := newSingleCallerHistory("a"), ratelimit.Principal{ID: "b"}
		today := usage.DateOf(history.RecordedAt)
		drawDate := func() usage.Date { return today - usage.Date(rapid.IntRange(-400, 4000).Draw(t, "age")) }
		history.Exclusions = usage.Exclusions{{User: user, From: drawDate(), To: drawDate()}}
		for range rapid.IntRange(1, 30).Draw(t, "entryCount") {
			history.Demand.AddEntry("GET /a", user, usage.DailyEntry{
				Hour: drawDate().Start().Unix(), Requests: valueGenerator.Draw(t, "requests"),
				Violations: valueGenerator.Draw(t, "violations"), Limit: int32(valueGenerator.Draw(t, "limit")),
				HasLimit: rapid.Bool().Draw(t, "hasLimit"),
			})
		}
		if invalid := invalidValuePattern.FindString(renderUsageHTML(t, history)); invalid != "" {
			t.Fatalf("the page contains %q", invalid)
		}
	})
}
