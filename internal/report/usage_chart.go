package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/analysis"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

const (
	// plotHeight is the height of the plot in usage_chart.html, in pixels.
	plotHeight = 120
	// labelHeight is the smallest vertical distance between two labels, in pixels.
	labelHeight  = 13
	maxDateTicks = 6
	// A limit above offScaleFactor times the peak is off the scale, so that the demand stays visible.
	offScaleFactor = 10
	// A peak above clipFactor times both the limit and the typical peak is clipped, so that the limit stays visible.
	clipFactor = 2.5
)

// dailyChart is the data of usage_chart.html. The plot is stretched to the width of the page, and text is not. In a
// path, x is in days and y in pixels. Elsewhere, X and Width are percentages.
type dailyChart struct {
	Description string
	DayCount    int64

	ObservedPath, BarPath, ExcessPath, ExcludedBarPath string
	LimitPath, TrendPath, ViolationPath                string

	Bands                         []chartBand
	ValueTicks, DateTicks, Labels []chartLabel
}

// chartBand marks a range of days.
type chartBand struct {
	Class    string
	X, Width float64
}

type chartLabel struct {
	Class, Text string
	X, Y        float64
}

// chartBuilder builds a chart of the days from first to last, and of the values from 0 to maxValue.
type chartBuilder struct {
	dailyChart
	first, last usage.Date
	maxValue    float64
}

// newChartBuilder returns a builder with the date axis, and with the periods of w outside observed marked.
func (w usageWriter) newChartBuilder(last usage.Date, maxValue float64, observed usage.Periods) *chartBuilder {
	b := &chartBuilder{first: w.FirstDate(), last: last, maxValue: maxValue}
	b.DayCount = int64(last - b.first + 1)
	b.addDateTicks()

	// The plot is hatched, and ObservedPath covers all of it but the gaps.
	toDays := func(seconds int64) float64 {
		return roundCoordinate(float64(seconds-b.first.Start().Unix()) / usage.Day.Seconds())
	}
	b.ObservedPath = "M0 0"
	for _, gap := range w.ListGaps(observed) {
		b.ObservedPath += fmt.Sprintf("H%gV%dH%gV0", toDays(gap.From), plotHeight, toDays(gap.To))
	}
	b.ObservedPath += fmt.Sprintf("H%dV%dH0", b.DayCount, plotHeight)
	return b
}

func roundCoordinate(value float64) float64 { return math.Round(value*100) / 100 }

// computeX returns the position of the start of date plus offset days, as a percentage.
func (b *chartBuilder) computeX(date usage.Date, offset float64) float64 {
	return roundCoordinate((float64(date-b.first) + offset) / float64(b.DayCount) * 100)
}

// computeY returns the distance of value from the top of the plot, which is negative above maxValue.
func (b *chartBuilder) computeY(value float64) float64 {
	return max(math.Round(plotHeight*(1-value/b.maxValue)), -plotHeight)
}

// appendBar appends a bar for the values from low to high on date to path. The bar is at least one pixel high.
func (b *chartBuilder) appendBar(path *strings.Builder, date usage.Date, low, high int64) {
	if bottom := b.computeY(float64(low)); bottom > 0 {
		fmt.Fprintf(path, "M%d %gV%g", date-b.first, bottom, min(max(b.computeY(float64(high)), 0), bottom-1))
	}
}

func (b *chartBuilder) addBand(class string, first, last usage.Date) {
	if first, last = max(first, b.first), min(last, b.last); first <= last {
		x := b.computeX(first, 0)
		b.Bands = append(b.Bands, chartBand{class, x, roundCoordinate(b.computeX(last, 1) - x)})
	}
}

// addDateTicks labels the start of every nth month or, for a short period, every nth day.
func (b *chartBuilder) addDateTicks() {
	start, layout := b.first.Start(), dayLayout
	dayStep, monthStep := int(b.DayCount+maxDateTicks-2)/(maxDateTicks-1), 0
	if b.DayCount > 2*monthDays {
		start = time.Date(start.Year(), start.Month(), 1, 0, 0, 0, 0, time.UTC)
		dayStep, monthStep, layout = 0, int(b.DayCount)/monthDays/(maxDateTicks+1)+1, "Jan"
		if monthStep > 1 {
			monthStep, layout = monthStep+1, "Jan 2006"
		}
	}
	for at := start; usage.DateOf(at) <= b.last; at = at.AddDate(0, monthStep, dayStep) {
		tick := chartLabel{X: b.computeX(usage.DateOf(at), 0), Text: at.Format(layout)}
		if tick.X >= 0 && tick.X < 96 {
			b.DateTicks = append(b.DateTicks, tick)
		}
	}
}

// addValueTicks labels the multiples of a round step.
func (b *chartBuilder) addValueTicks() {
	step := math.Pow(10, max(math.Floor(math.Log10(b.maxValue/2)), 0))
	for _, factor := range []float64{2, 2.5, 2} {
		if b.maxValue/step >= 4 {
			step *= factor
		}
	}
	for value := 0.0; value <= b.maxValue; value += step {
		b.ValueTicks = append(b.ValueTicks, chartLabel{Y: b.computeY(value), Text: b.formatAxisValue(value)})
	}
}

// formatAxisValue returns a round value in at most 6 characters.
func (b *chartBuilder) formatAxisValue(value float64) string {
	switch {
	case value > 0 && b.maxValue >= 1e6:
		return strconv.FormatFloat(value/1e6, 'f', -1, 64) + "M"
	case value > 0 && b.maxValue >= 1e5:
		return strconv.FormatFloat(value/1e3, 'f', -1, 64) + "k"
	default:
		return formatInteger(int64(value))
	}
}

// addLabel adds text beside the position x, on the side that has more space.
func (b *chartBuilder) addLabel(class, text string, x, y float64) {
	if x > 50 {
		class += " end"
	}
	b.Labels = append(b.Labels, chartLabel{Class: class, Text: text, X: x, Y: y})
}

// newViolationChart returns the chart of the daily violations of all callers, of which there must be at least one.
func (w usageWriter) newViolationChart() dailyChart {
	sums := w.SumDailyViolations()
	b := w.newChartBuilder(w.LastDate(), float64(slices.Max(slices.Collect(maps.Values(sums)))), w.MergeObserved())
	b.Description = "Rejected requests on each day"
	b.addValueTicks()
	var bars, markers strings.Builder
	for _, date := range slices.Sorted(maps.Keys(sums)) {
		b.appendBar(&bars, date, 0, sums[date])
		b.appendMarker(&markers, date)
	}
	b.ExcessPath, b.ViolationPath = bars.String(), markers.String()
	return b.dailyChart
}

// appendMarker appends a zero-length line on date to path. Its round cap draws a dot, which is not stretched.
func (b *chartBuilder) appendMarker(path *strings.Builder, date usage.Date) {
	fmt.Fprintf(path, "M%d -9h0", date-b.first)
}

// newDemandChart returns the chart of the daily peaks of c. It extends into the future if the trend reaches the limit.
func (w usageWriter) newDemandChart(c *analysis.Caller) dailyChart {
	last := w.LastDate()
	if date, _ := c.ProjectLimitDate(); c.HasFinding(analysis.ReachingLimit) && date > last {
		last = date + daysAfterLimit
	}
	b := w.newChartBuilder(last, computeScale(c), c.Observed)
	b.Description = "Peak requests per hour on each day, against the limit. " + w.formatTrend(c)
	b.addValueTicks()
	if last > w.LastDate() {
		b.addBand("future", w.LastDate()+1, last)
		if b.computeX(w.LastDate(), 0) < 75 { // the label fits in a narrow viewport
			b.addLabel("future-label", "Projection", 99, plotHeight-6)
		}
	}
	if c.HasCompactedDays(b.first) {
		b.addBand("compacted", b.first, c.CompactedThrough)
	}
	for _, exclusion := range c.Exclusions {
		b.addBand("excluded", exclusion.From, exclusion.To)
	}
	b.addDemand(c)
	b.addLimit(c)
	if trend := c.Trend; trend.Direction == analysis.Growing || trend.Direction == analysis.Declining {
		// The line is not clamped at 0, which would change its slope. The plot clips it.
		getY := func(date usage.Date) float64 {
			return math.Round(plotHeight * (1 - (trend.Level+trend.Slope*float64(date-trend.Last))/b.maxValue))
		}
		b.TrendPath = fmt.Sprintf("M%d %gL%d %g", trend.First-b.first, getY(trend.First), last-b.first, getY(last))
	}
	return b.dailyChart
}

// daysAfterLimit is the number of days that a chart shows after the trend crosses the limit.
const daysAfterLimit = 5

// computeScale returns the value at the top of the chart of c.
func computeScale(c *analysis.Caller) float64 {
	const margin = 1.2
	peak := float64(c.PeakEntry().Requests)
	limit, isLimited := c.Limit()
	switch {
	case !isLimited:
		return margin * peak
	case float64(limit) > offScaleFactor*peak && !c.HasFinding(analysis.ReachingLimit):
		return 3 * peak
	default:
		ordinary := float64(max(limit, c.ComputeTypicalPeak(), c.LimitEntry.Requests/2, 1))
		return max(margin*float64(limit), min(margin*peak, clipFactor*ordinary))
	}
}

func (b *chartBuilder) addDemand(c *analysis.Caller) {
	var bars, excess, excluded, markers strings.Builder
	limit := int64(math.MaxInt64) // the last recorded
	for _, entry := range c.Days {
		date := entry.Date()
		if entry.HasLimit {
			limit = int64(entry.Limit)
		}
		switch {
		case c.IsExcluded(date):
			b.appendBar(&excluded, date, 0, entry.Requests)
		case (entry.HasLimit || entry.Violations > 0) && entry.Requests > limit:
			b.appendBar(&bars, date, 0, limit)
			b.appendBar(&excess, date, limit, entry.Requests)
		default:
			b.appendBar(&bars, date, 0, entry.Requests)
		}
		if entry.Violations > 0 {
			b.appendMarker(&markers, date)
		}
	}
	b.BarPath, b.ExcessPath, b.ExcludedBarPath = bars.String(), excess.String(), excluded.String()
	b.ViolationPath = markers.String()

	if peak := c.PeakEntry(); float64(peak.Requests) > b.maxValue {
		text := "↑ " + formatInteger(peak.Requests)
		if c.IsExcluded(peak.Date()) {
			text += " (excluded)"
		}
		x := b.computeX(peak.Date(), 0.5)
		b.addLabel("peak", text, x-math.Copysign(2+b.computeX(b.first, 0.5), x-50), labelHeight)
	}
}

// addLimit adds a step line from the first entry with a limit. A limit is drawn until the next one that was recorded.
func (b *chartBuilder) addLimit(c *analysis.Caller) {
	var (
		path     strings.Builder
		previous usage.DailyEntry
		// labelX is the start of the last step, where the label is clear of the recent days unless that is recent.
		labelX float64
	)
	for _, entry := range c.Days {
		if !entry.HasLimit || (previous.HasLimit && entry.Limit == previous.Limit) {
			continue
		}
		x, y := entry.Date()-b.first, b.computeY(float64(entry.Limit))
		if previous.HasLimit {
			fmt.Fprintf(&path, "H%dV%g", x, y)
		} else {
			fmt.Fprintf(&path, "M%d %g", x, y)
		}
		previous, labelX = entry, b.computeX(entry.Date(), 0)
	}
	if !previous.HasLimit {
		return
	}
	b.LimitPath = fmt.Sprintf("%sH%d", &path, b.DayCount)

	text, y := "Limit "+formatCallerLimit(c), b.computeY(float64(previous.Limit))
	if y < 0 {
		text, y = text+", far above this chart", labelHeight+4
	}
	if labelX > 25 {
		labelX = 99.5
	}
	b.addLabel("limit-label", text, labelX+0.5, y-4)
}
