package analysis

import (
	"cmp"
	"math"
	"slices"
)

// point is a demand y on the day x, which is a usage.Date.
type point struct{ x, y float64 }

func computeSlope(from, to point) float64 { return (to.y - from.y) / (to.x - from.x) }

// computeMedian sorts values and returns their median, or 0 if there are none.
func computeMedian(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// estimateSlope returns the Theil-Sen slope of points, which is the median slope of all pairs, and its Mann-Kendall z
// score. Unlike least squares, both tolerate outliers. points has at least two elements, in ascending order of x.
func estimateSlope(points []point) (slope, zScore float64) {
	slopes := make([]float64, 0, len(points)*len(points)/2)
	signSum := 0
	for i, from := range points {
		for _, to := range points[i+1:] {
			slopes, signSum = append(slopes, computeSlope(from, to)), signSum+cmp.Compare(to.y, from.y)
		}
	}
	n := float64(len(points))
	return computeMedian(slopes), float64(signSum) / math.Sqrt(n*(n-1)*(2*n+5)/18)
}

// projectPoints returns the value at x of the line with slope through each of points.
func projectPoints(points []point, slope, x float64) []float64 {
	values := make([]float64, len(points))
	for i, p := range points {
		values[i] = p.y + slope*(x-p.x)
	}
	return values
}
