package commit

import (
	"cmp"
	"slices"

	"syncd/internal/config"
	"syncd/internal/expression"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

func (f *compiledField) fieldID() ledger.FieldID { return ledger.NewFieldID(f.spec.Name.Value) }

// HashSourceValues returns the field state of a record to which row has been delivered, or nil if the step keeps
// none. It needs no target. A field that depends on more than the row, or that may not have been written, is unknown.
func (c *Compiled) HashSourceValues(row record.Row) []ledger.FieldHash {
	if c.spec.To.Type == config.File || c.options.Appends || c.operation() == targets.Delete {
		return nil
	}
	env := &expression.Env{Row: row}
	hashes := make([]ledger.FieldHash, len(c.fields))
	for i := range c.fields {
		hashes[i] = ledger.FieldHash{Field: c.fields[i].fieldID(), Value: c.fields[i].hashSourceValue(env)}
	}
	slices.SortFunc(hashes, func(a, b ledger.FieldHash) int { return cmp.Compare(a.Field, b.Field) })
	return hashes
}

// hashSourceValue returns the hash of the field's value before its conversion, or ledger.UnknownValue.
func (f *compiledField) hashSourceValue(env *expression.Env) ledger.ValueHash {
	if f.spec.Write == config.IfEmpty || f.spec.Write == config.OnCreate {
		return ledger.UnknownValue
	}
	if f.value == nil {
		return hashSourceValue(convertLiteral(f.spec.Const))
	}
	if !f.value.IsRowOnly() {
		return ledger.UnknownValue
	}
	value, err := f.evaluate(env)
	if err != nil || value.Kind == record.Absent || value.IsNull() && f.spec.SkipNull {
		return ledger.UnknownValue
	}
	return hashSourceValue(value)
}

// evaluate returns the value of the field's expression, after map and default.
func (f *compiledField) evaluate(env *expression.Env) (record.Value, error) {
	value, err := f.value.Eval(env)
	if err != nil || f.translate == nil {
		return value, err
	}
	return f.translate(value)
}

func hashSourceValue(value record.Value) ledger.ValueHash {
	if value.IsNull() {
		return ledger.HashSourceValue(nullText)
	}
	return ledger.HashSourceValue(value.Text)
}

// storesSourceText reports whether the target returns the text of an ordinary value as the mapping yields it.
func (f *field) storesSourceText() bool {
	const sample = "A"
	isPlainText := f.target.Type == targets.Text && f.target.Options == nil && !f.spec.Truncate
	return isPlainText && f.target.FormatStored(record.TextValue(sample)) == sample
}
