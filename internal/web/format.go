package web

import (
	"fmt"
	"html/template"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"syncd/internal/status"
	"syncd/internal/trace"
	"syncd/internal/verify"
)

var templateFunctions = template.FuncMap{
	"formatInt":       formatNumber[int],
	"formatInt64":     formatNumber[int64],
	"formatCount":     formatCount[int],
	"formatCount64":   formatCount[int64],
	"formatTime":      formatTime,
	"formatSince":     func(t time.Time) string { return formatDuration(time.Since(t)) },
	"formatUntil":     func(t time.Time) string { return formatDuration(time.Until(t)) },
	"formatElapsed":   formatElapsed,
	"formatValue":     verify.FormatValue,
	"formatJobURL":    formatJobURL,
	"formatRecordURL": formatRecordURL,
	"truncateCell":    truncateCell,
	"getRunLabel":     getRunLabel,
	"getKeyLabel":     getKeyLabel,
	"describeStep":    trace.DescribeStep,
	"splitCode":       splitCode,
}

// formatJobURL returns the relative URL of a job's page or, with a subpath, of a page below it. pairs are the
// names and values of its query. Empty values are omitted.
func formatJobURL(jobName, subpath string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return (&url.URL{Path: path.Join("jobs", jobName, subpath), RawQuery: query.Encode()}).String()
}

// formatRecordURL returns the relative URL of the page of a key, which may be empty.
func formatRecordURL(jobName, key string) string {
	return formatJobURL(jobName, "record") + "?key=" + url.QueryEscape(key)
}

// A textSpan is a part of a message.
type textSpan struct {
	Text   string
	IsCode bool
}

// splitCode splits a message at the backquotes that enclose its commands.
func splitCode(message string) []textSpan {
	if strings.Count(message, "`")%2 == 1 {
		return []textSpan{{Text: message}}
	}
	var spans []textSpan
	for i, text := range strings.Split(message, "`") {
		spans = append(spans, textSpan{text, i%2 == 1})
	}
	return spans
}

// formatCount returns count with thousands separators, followed by noun in the singular or the plural.
func formatCount[N int | int64](count N, noun string) string {
	return formatNumber(count) + " " + english.PluralWord(int(count), noun, "")
}

func formatElapsed(milliseconds int64) string {
	elapsed := time.Duration(milliseconds) * time.Millisecond
	if elapsed >= time.Second {
		elapsed = elapsed.Round(100 * time.Millisecond)
	}
	return elapsed.String()
}

func formatNumber[N int | int64](n N) string { return humanize.Comma(int64(n)) }

func formatTime(t time.Time) string { return t.Local().Format(status.TimeLayout) }

// formatDuration rounds d to a single unit. A negative d is "0 s".
func formatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < 90*time.Second:
		return fmt.Sprintf("%d s", max(d, 0).Round(time.Second)/time.Second)
	case d < 90*time.Minute:
		return fmt.Sprintf("%d min", d.Round(time.Minute)/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d.Round(time.Hour)/time.Hour)
	}
	return fmt.Sprintf("%d days", d.Round(day)/day)
}
