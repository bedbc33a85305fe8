package web

import (
	"fmt"
	"math"

	"syncd/internal/job"
)

const maxChartRuns = 36

// The chart's dimensions, in the units of its viewBox in templates/job.html.
const (
	barPitch         = 10
	chartHeight      = 100
	minSegmentHeight = 5
	// maxScaledHeight leaves room for each of a bar's three record segments to be raised to minSegmentHeight.
	maxScaledHeight    = chartHeight - 3*minSegmentHeight
	errorSegmentHeight = 4 * minSegmentHeight
)

// A chart has a stacked bar for each recent run, with the newest at the right.
type chart struct {
	Bars []bar
	// PeakRecordCount is the number of records in the tallest bar.
	PeakRecordCount int
}

type bar struct {
	X        int
	RunID    string
	Title    string
	Segments []segment
}

type segment struct {
	Class     statusClass
	Y, Height float64
}

// newChart builds the chart of reports, which are ordered newest first.
func newChart(reports []*job.Report) chart {
	var c chart
	for _, report := range reports {
		c.PeakRecordCount = max(c.PeakRecordCount, report.Successful+report.Failed)
	}
	for i, report := range reports {
		c.Bars = append(c.Bars, bar{
			X:        (maxChartRuns-1-i)*barPitch + 1,
			RunID:    report.Run,
			Title:    formatBarTitle(report),
			Segments: stackSegments(report, c.PeakRecordCount),
		})
	}
	return c
}

func formatBarTitle(report *job.Report) string {
	return fmt.Sprintf("%s, %s: %s sent, %s filtered, %s failed", formatTime(report.Started), report.Status,
		formatNumber(report.Successful-report.Filtered), formatNumber(report.Filtered), formatNumber(report.Failed))
}

// stackSegments returns the segments of a run's bar, from the bottom up. The bar's height is
// proportional to the square root of its record count, so that an initial load does not flatten
// later runs. No record segment is below minSegmentHeight, so that a single failure is visible.
func stackSegments(report *job.Report, peakRecordCount int) []segment {
	var segments []segment
	top := float64(chartHeight)
	addSegment := func(class statusClass, height float64) {
		top -= height
		segments = append(segments, segment{class, math.Round(top*10) / 10, math.Round(height*10) / 10})
	}
	total := float64(report.Successful + report.Failed)
	addRecords := func(class statusClass, recordCount int) {
		if recordCount > 0 {
			barHeight := maxScaledHeight * math.Sqrt(total/float64(peakRecordCount))
			addSegment(class, max(minSegmentHeight, barHeight*float64(recordCount)/total))
		}
	}
	addRecords(classActive, report.Successful-report.Filtered)
	addRecords(classNeutral, report.Filtered)
	addRecords(classWarning, report.Failed)
	switch {
	case report.Status == job.Error:
		addSegment(classError, min(top, errorSegmentHeight))
	case total == 0:
		addSegment(classIdle, minSegmentHeight)
	}
	return segments
}
