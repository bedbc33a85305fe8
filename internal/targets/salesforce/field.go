package salesforce

import (
	"cmp"
	"strings"

	"syncd/internal/targets"
)

// The maximum digit counts of a 32-bit and a 64-bit integer, for a describe that gives no limit.
const intDigits, longDigits = 10, 19

// A fieldDescribe is one field of an objectDescribe.
type fieldDescribe struct {
	Name      string `json:"name"`
	Label     string `json:"label"`
	Type      string `json:"type"`
	Length    int    `json:"length"`
	Precision int    `json:"precision"`
	Scale     int    `json:"scale"`
	Digits    int    `json:"digits"`
	// Compound names the address or geolocation that the field is a part of.
	Compound string `json:"compoundFieldName"`

	Createable    bool `json:"createable"`
	Updateable    bool `json:"updateable"`
	Nillable      bool `json:"nillable"`
	Defaulted     bool `json:"defaultedOnCreate"`
	IDLookup      bool `json:"idLookup"`
	Unique        bool `json:"unique"`
	CaseSensitive bool `json:"caseSensitive"`
	Filterable    bool `json:"filterable"`
	IsRichText    bool `json:"htmlFormatted"`

	Restricted bool `json:"restrictedPicklist"`
	Picklist   []struct {
		Value  string `json:"value"`
		Active bool   `json:"active"`
	} `json:"picklistValues"`

	ReferenceTo  []string `json:"referenceTo"`
	Relationship string   `json:"relationshipName"`
	Polymorphic  bool     `json:"polymorphicForeignKey"`
}

func (d *fieldDescribe) toTargetField() *targets.Field {
	f := &targets.Field{
		Name:       d.Name,
		Label:      d.Label,
		NativeType: d.Type,
		Createable: d.Createable,
		Updateable: d.Updateable,
		Required:   d.Createable && !d.Nillable && !d.Defaulted && d.Type != "boolean",
		Key:        d.IDLookup || d.Type == "id",
		Unique:     d.Unique || d.Type == "id",
		Filterable: d.Filterable,
		Validate:   d.selectValidator(),
	}
	f.IsTransformed = d.IsRichText || d.Type == "encryptedstring"
	if len(d.ReferenceTo) == 1 {
		f.Parent, f.LocksParent = d.ReferenceTo[0], isLockedByChildWrite(d.ReferenceTo[0])
	}
	if d.Restricted {
		f.Options, f.OptionsExpire = d.listActiveValues(), true
	} else if d.Type == "picklist" || d.Type == "multipicklist" {
		f.AdvisoryOptions = d.listActiveValues()
	}
	switch d.Type {
	case "id", "reference":
		f.Type, f.Length = targets.Text, d.Length
		f.NormalizeForCompare, f.NormalizeForStorage = normalizeID, normalizeID
	case "string", "textarea", "phone", "url", "combobox", "encryptedstring":
		f.Type, f.Length = targets.Text, d.Length
		f.NormalizeForCompare, f.NormalizeForStorage = normalizeText, strings.TrimSpace
		if d.Type == "string" {
			f.NormalizeForStorage = joinLines
		}
		// SOQL comparison is case-sensitive only for unique fields.
		if d.CaseSensitive && d.Unique {
			f.NormalizeForCompare = strings.TrimSpace
		}
	// A picklist stores each value in the letter case of its first occurrence in the org.
	case "email", "picklist":
		f.Type, f.Length = targets.Text, d.Length
		f.NormalizeForCompare, f.NormalizeForStorage = normalizeText, normalizeText
	case "multipicklist":
		f.Type, f.Length, f.NormalizeForCompare = targets.Choices, d.Length, normalizeChoices
	case "boolean":
		f.Type, f.NullIsFalse = targets.Bool, true
	case "int":
		f.Type, f.Digits = targets.Number, cmp.Or(d.Digits, intDigits)
	case "long":
		f.Type, f.Digits = targets.Number, cmp.Or(d.Digits, longDigits)
	case "double", "currency", "percent":
		f.Type, f.NormalizeForStorage = targets.Number, roundToFloat64
		// The scale affects only the display: the API stores further decimal places.
		if d.Precision > 0 {
			f.Digits, f.Scale = d.Precision-d.Scale, targets.AnyScale
		}
	case "date":
		f.Type = targets.Date
	case "datetime":
		f.Type = targets.Timestamp
		f.NormalizeForCompare, f.NormalizeForStorage = truncateToSeconds, truncateToSeconds
	case "time":
		f.Type = targets.Time
		f.NormalizeForCompare, f.NormalizeForStorage = formatMilliseconds, formatMilliseconds
	case "base64":
		f.Type = targets.Bytes
	}
	return f
}

func (d *fieldDescribe) listActiveValues() (values []string) {
	for _, option := range d.Picklist {
		if option.Active {
			values = append(values, option.Value)
		}
	}
	return values
}

// isLockedByChildWrite reports whether writing a reference to the object locks the referenced record.
func isLockedByChildWrite(objectName string) bool { return objectName != "User" }
