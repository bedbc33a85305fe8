package record

import (
	"encoding/hex"
	"strings"
)

// ToRow converts the key back to values of the kinds of the leading columns. It omits any parts beyond columns.
func (k Key) ToRow(columns Schema) Row {
	parts := k.Parts()
	row := make(Row, min(len(parts), len(columns)))
	for i := range row {
		row[i] = Value{Kind: columns[i].Kind, Text: parts[i]}
		switch row[i].Kind {
		case Null:
			row[i].Kind = Text // The column has no declared type.
		case Bytes:
			// A key holds bytes as hexadecimal digits, with hyphens if they form a UUID.
			if raw, err := hex.DecodeString(strings.ReplaceAll(parts[i], "-", "")); err == nil {
				row[i].Text = string(raw)
			}
		}
	}
	return row
}
