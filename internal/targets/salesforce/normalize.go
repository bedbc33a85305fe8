// This file converts values to the forms in which the org accepts, stores and compares them.

package salesforce

import (
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"syncd/internal/record"
	"syncd/internal/targets"
)

// trimASCIISpace removes the white space that the org is certain to remove: space, tab, CR and LF.
func trimASCIISpace(text string) string { return textproto.TrimString(text) }

// formatValue returns a converted value in the format that JSON, CSV and SOQL all accept.
func formatValue(f *targets.Field, v record.Value) string {
	switch f.Type {
	case targets.Timestamp:
		return truncateToSeconds(v.Text)
	case targets.Time:
		return formatMilliseconds(v.Text) + "Z"
	}
	return v.Text
}

// joinLines replaces each line break with a space, as a single-line field may.
func joinLines(text string) string {
	text = strings.TrimSpace(text)
	// Unlike a strings.Replacer, this does not copy text that has no line break.
	for _, lineBreak := range []string{"\r\n", "\r", "\n"} {
		text = strings.ReplaceAll(text, lineBreak, " ")
	}
	return text
}

// roundToFloat64 returns the float64 nearest to a number, which is all that a query may return of it.
func roundToFloat64(text string) string {
	nearest, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return text
	}
	return strconv.FormatFloat(nearest, 'f', -1, 64)
}

// normalizeText returns text as SOQL compares it: trimmed and case-insensitive.
func normalizeText(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// normalizeChoices sorts and deduplicates the options of a multi-select picklist value.
func normalizeChoices(text string) string {
	choices := strings.Split(normalizeText(text), ";")
	for i, choice := range choices {
		choices[i] = strings.TrimSpace(choice)
	}
	slices.Sort(choices)
	return strings.Join(slices.Compact(choices), ";")
}

// truncateToSeconds drops the fraction of a timestamp in UTC.
func truncateToSeconds(text string) string {
	if whole, _, ok := strings.Cut(text, "."); ok {
		return whole + "Z"
	}
	return text
}

// formatMilliseconds pads or truncates a time of day to three decimal places.
func formatMilliseconds(text string) string {
	if text == "" {
		return ""
	}
	whole, fraction, _ := strings.Cut(text, ".")
	return whole + "." + (fraction + "000")[:3]
}
