package sqldb

import (
	"strings"
	"time"

	"syncd/internal/database"
	"syncd/internal/record"
	"syncd/internal/targets"
)

var fieldTypes = map[record.Kind]targets.Type{
	record.Text: targets.Text, record.Bytes: targets.Bytes, record.Bool: targets.Bool,
	record.Int: targets.Number, record.Decimal: targets.Number, record.Float: targets.Number,
	record.Date: targets.Date, record.Time: targets.Time, record.Timestamp: targets.Timestamp,
}

func newField(c *database.TableColumn, unique bool, zone *time.Location) *targets.Field {
	f := &targets.Field{
		Name: c.Name, Label: c.Name, Type: fieldTypes[c.Kind], NativeType: c.Declared,
		Length: c.Length, Options: c.Options, Zone: zone,
		Createable: !c.Computed, Updateable: !c.Computed,
		Required: !c.Nullable && !c.HasDefault && !c.AutoIncrement && !c.Computed,
		Key:      unique, Unique: unique, Filterable: c.Kind != record.JSON,
	}
	if f.Type == targets.Number {
		f.Digits, f.Scale = c.Digits, max(c.Scale, 0)
	}
	f.IsCollated = c.IgnoresCase && c.Collated
	if c.IgnoresCase || c.IgnoresPadding {
		f.NormalizeForCompare = func(text string) string { return normalizeForCompare(c, text) }
	}
	return f
}

// normalizeForCompare approximates c's collation. It must never equate texts that the server distinguishes, so it
// leaves accents and non-ASCII letters unchanged.
func normalizeForCompare(c *database.TableColumn, text string) string {
	if c.IgnoresPadding {
		text = strings.TrimRight(text, " ")
	}
	if c.IgnoresCase {
		text = strings.Map(toLowerASCII, text)
	}
	return text
}

func toLowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
