package targets

import (
	"cmp"
	"encoding/json/jsontext"

	"syncd/internal/record"
)

// FormatStored returns text that is equal for a value that Convert returned and for what a Finder returns after it
// was written. Unlike Canonicalize, it distinguishes texts that the field stores differently. It is stored format.
func (f *Field) FormatStored(v record.Value) string {
	switch {
	case f.Type == Bool:
		if converted, err := f.toBool(v); err == nil {
			return converted.Text
		}
	case f.Type == Any:
		// A server may reorder and respace a JSON document.
		document := jsontext.Value(v.Text)
		isComposite := document.Kind() == jsontext.KindBeginObject || document.Kind() == jsontext.KindBeginArray
		if isComposite && document.Compact(jsontext.ReorderRawObjects(true)) == nil {
			return string(document)
		}
	case f.Type != Text || f.Parent != "":
		return f.Canonicalize(v)
	case f.NormalizeForStorage != nil:
		return f.NormalizeForStorage(v.Text)
	}
	return v.Text
}

// ResultIDField returns the field that holds the Result.ID of a record, or nil.
func (o *Object) ResultIDField() *Field { return cmp.Or(o.ID, o.SuppliedID) }
