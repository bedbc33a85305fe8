package dryrun

import (
	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

const (
	codeRequired    = "REQUIRED_FIELD_MISSING"
	codeNotWritable = "INVALID_FIELD_FOR_INSERT_UPDATE"
)

// validateCreate returns the reject that the target would give row as a new record, or nil.
func (p *predictor) validateCreate(row record.Row) error {
	write := &p.write
	missing := write.Object.ListMissingRequiredFields(func(f *targets.Field) bool {
		index := findFieldIndex(write.Fields, f.Name)
		if index < 0 {
			return f.Parent != "" // The reference may be mapped as a path to the parent's key.
		}
		return row[index].Kind != record.Absent && !p.storesNull(row[index])
	})
	if missing != nil {
		return fault.New(fault.Reject, codeRequired,
			"%s: a new %s needs a value; map the field, and give it one where the source has none",
			missing[0], write.Object.Name)
	}
	for i, f := range write.Fields {
		if !f.Createable && f.Updateable && !targets.IsBlank(row[i]) {
			return f.NewReject(codeNotWritable, row[i],
				"cannot be set on a new %s; set it in a later update step", write.Object.Name)
		}
	}
	return p.validateVariant(row, write.DetectVariant(row))
}

// validateUpdate returns the reject that the target would give row as a change to
// existing, a row from findExistingRecords, or nil.
func (p *predictor) validateUpdate(row, existing record.Row) error {
	write := &p.write
	for i, f := range write.Fields {
		if f.Required && p.storesNull(row[i]) {
			return fault.New(fault.Reject, codeRequired,
				"%s: the field is required and cannot be cleared; give it a value, or set skip_null: true", f.Name)
		}
	}
	if len(existing) == 0 {
		return nil
	}
	return p.validateVariant(row, write.Object.Variants[existing[0].Text])
}

// validateVariant rejects a value for a field that the variant does not have. An empty variant is unknown.
func (p *predictor) validateVariant(row record.Row, variant string) error {
	for i, f := range p.write.Fields {
		if variant != "" && f.Variant != "" && f.Variant != variant && !targets.IsBlank(row[i]) {
			return f.NewReject(codeNotWritable, row[i],
				"cannot be written to a %s, since only a %s has the field; map NULL to it for such rows",
				variant, f.Variant)
		}
	}
	return nil
}

// storesNull reports whether writing value clears a field.
func (p *predictor) storesNull(value record.Value) bool {
	isBlankText := value.Kind != record.Absent && targets.IsBlank(value)
	return value.IsNull() || isBlankText && !p.target.Capabilities().StoresBlankText
}
