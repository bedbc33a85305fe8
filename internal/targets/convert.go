package targets

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/suggest"
)

// Field returns the field with the given name, ignoring case, or a Config fault.
func (o *Object) Field(name string) (*Field, error) {
	names := make([]string, len(o.Fields))
	for i, f := range o.Fields {
		if strings.EqualFold(f.Name, name) {
			return f, nil
		}
		names[i] = f.Name
	}
	return nil, fault.New(fault.Config, "", "%s has no field %q that this user can see%s",
		o.Name, name, suggest.FormatHint(name, names))
}

// Convert returns v in the form that the field's Type requires, or a Reject fault
// if the field cannot hold it exactly. Only a Float is ever rounded, and
// never to fewer than 15 significant digits.
func (f *Field) Convert(v record.Value) (record.Value, error) {
	converted, err := f.convertType(v)
	if err != nil || f.Validate == nil || IsBlank(converted) {
		return converted, err
	}
	return converted, f.Validate(f, converted)
}

// ConvertMatch is Convert for a value that is looked up. An error means that no
// record can hold it.
func (f *Field) ConvertMatch(v record.Value) (record.Value, error) {
	converted, err := f.Convert(v)
	if err == nil || !f.OptionsExpire {
		return converted, err
	}
	unrestricted := *f
	unrestricted.Options = nil
	return unrestricted.Convert(v)
}

// IsBlank reports whether v is NULL, absent or only white space.
func IsBlank(v record.Value) bool { return strings.TrimSpace(v.Text) == "" }

func (f *Field) convertType(v record.Value) (record.Value, error) {
	switch {
	case v.Kind == record.Null || v.Kind == record.Absent || f.Type == Any:
		return v, nil
	case f.Type == Text:
		return f.toText(v)
	case f.Type == Bytes:
		return record.Value{Kind: record.Bytes, Text: v.Text}, nil
	case v.Kind == record.Bytes:
		v = record.TextValue(formatAsText(v))
	}
	if v.Kind == record.Text {
		// Legacy tables and files represent NULL as blank text.
		v.Text = strings.TrimSpace(v.Text)
		if v.Text == "" {
			return record.Value{}, nil
		}
	}
	switch f.Type {
	case Choices:
		return f.toChoices(v)
	case Bool:
		return f.toBool(v)
	case Number:
		return f.toNumber(v)
	case Date:
		return f.toDate(v)
	case Time:
		return f.toTime(v)
	default:
		return f.toTimestamp(v)
	}
}

// unrestrictedFields has, for each type whose values Canonicalize converts, a field without limits.
var unrestrictedFields = [...]*Field{Number: {Type: Number}, Time: {Type: Time}, Timestamp: {Type: Timestamp}}

// Canonicalize returns text that is equal for two values exactly when the target
// treats them as equal. It accepts what Convert or a Finder returns.
func (f *Field) Canonicalize(v record.Value) string {
	text := v.Text
	if !v.IsNull() && (f.Type == Number || f.Type == Timestamp || f.Type == Time) {
		if converted, err := unrestrictedFields[f.Type].Convert(v); err == nil {
			text = converted.Text
		}
		if f.Type == Number && strings.Contains(text, ".") {
			text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
		if text == "-0" {
			text = "0"
		}
	}
	if f.NormalizeForCompare != nil {
		return f.NormalizeForCompare(text)
	}
	return text
}

// Truncate shortens text to the field's Length. It counts UTF-16 code units, the
// stricter of the two ways in which targets measure an emoji.
func (f *Field) Truncate(v record.Value) record.Value {
	if f.Type != Text || f.Length == 0 || v.IsNull() {
		return v
	}
	text, units := formatAsText(v), 0
	for i, r := range text {
		units += utf16.RuneLen(r)
		if units > f.Length {
			return record.TextValue(text[:i])
		}
	}
	return v
}

func (f *Field) toText(v record.Value) (record.Value, error) {
	text := formatAsText(v)
	if !utf8.ValidString(text) {
		return v, f.NewReject("INVALID_TEXT", v, "is not valid UTF-8; correct the source's character set")
	}
	if f.Length > 0 && len(text) > f.Length {
		trimmed := strings.TrimSpace(text)
		if f.NormalizeForStorage != nil && f.NormalizeForStorage(trimmed) == f.NormalizeForStorage(text) {
			text = trimmed
		}
		length := utf8.RuneCountInString(text)
		if length > f.Length {
			return v, f.NewReject("STRING_TOO_LONG", v,
				"has %d characters and the field holds %d; shorten it or set truncate: true", length, f.Length)
		}
	}
	if f.Options != nil && strings.TrimSpace(text) != "" {
		option, err := f.resolveOption(text)
		return record.TextValue(option), err
	}
	return record.TextValue(text), nil
}

// formatAsText returns v's text. Bytes that are not printable UTF-8 are formatted
// as a UUID or in hexadecimal.
func formatAsText(v record.Value) string {
	isUnprintable := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	if v.Kind == record.Bytes && (!utf8.ValidString(v.Text) || strings.ContainsFunc(v.Text, isUnprintable)) {
		return v.String()
	}
	return v.Text
}

func (f *Field) toBool(v record.Value) (record.Value, error) {
	text := strings.ToLower(v.Text)
	whole, fraction, _ := strings.Cut(text, ".")
	if isAllDigits(fraction) && strings.Trim(fraction, "0") == "" {
		text = whole // A flag may be a DECIMAL, or a spreadsheet's 1.0.
	}
	switch text {
	case "true", "t", "yes", "y", "on", "1", "-1":
		return record.BoolValue(true), nil
	case "false", "f", "no", "n", "off", "0":
		return record.BoolValue(false), nil
	}
	return v, f.NewReject("INVALID_BOOLEAN", v, "is neither yes nor no; map it, or compare it in an expression")
}

// NewReject returns a Reject fault whose message is the field's name, v, and the formatted reason.
func (f *Field) NewReject(code string, v record.Value, format string, args ...any) error {
	const maxShownLength = 40
	text := fmt.Sprintf("%.*q", maxShownLength, v.String())
	if utf8.RuneCountInString(v.String()) > maxShownLength {
		text += "…"
	}
	return fault.New(fault.Reject, code, "%s: %s %s", f.Name, text, fmt.Sprintf(format, args...))
}
