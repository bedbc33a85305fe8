package config

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
)

// A schema is the part of JSON Schema (draft 7) that describes a config file.
type schema struct {
	Dialect              string             `json:"$schema,omitzero"`
	Ref                  string             `json:"$ref,omitzero"`
	Title                string             `json:"title,omitzero"`
	Description          string             `json:"description,omitzero"`
	Type                 []string           `json:"type,omitzero"`
	Enum                 []string           `json:"enum,omitzero"`
	Pattern              string             `json:"pattern,omitzero"`
	Default              jsontext.Value     `json:"default,omitzero"`
	Required             []string           `json:"required,omitzero"`
	Properties           map[string]*schema `json:"properties,omitzero"`
	PatternProperties    map[string]*schema `json:"patternProperties,omitzero"`
	AdditionalProperties *schema            `json:"additionalProperties,omitzero"`
	PropertyNames        *schema            `json:"propertyNames,omitzero"`
	Items                *schema            `json:"items,omitzero"`
	MaxItems             int                `json:"maxItems,omitzero"`
	AnyOf                []*schema          `json:"anyOf,omitzero"`
	OneOf                []*schema          `json:"oneOf,omitzero"`
	Not                  *schema            `json:"not,omitzero"`
	Definitions          map[string]*schema `json:"definitions,omitzero"`
}

// Schema returns a JSON Schema of the config file, for editors. It covers the keys and the types of
// their values, a subset of what Load validates.
func Schema() []byte {
	root := newObjectSchema(rootKeys)
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "syncd config"
	root.PatternProperties = map[string]*schema{`^(x-|\$schema$)`: {}}
	root.Properties["http"] = &schema{AnyOf: []*schema{root.Properties["http"], {Enum: []string{"off"}}}}
	step := newObjectSchema(stepKeys)
	for _, action := range actionKeys {
		step.OneOf = append(step.OneOf, &schema{Required: []string{action.name}})
	}
	root.Definitions = map[string]*schema{"step": step}
	text, err := json.Marshal(root, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		panic(err) // The input is fixed, and tested.
	}
	return append(text, '\n')
}

func newTypeSchema(types ...string) *schema { return &schema{Type: types} }

func newMapSchema(values *schema) *schema {
	return &schema{Type: []string{"object"}, AdditionalProperties: values}
}

func newObjectSchema(keys []keyDefinition) *schema {
	s := newMapSchema(&schema{Not: &schema{}})
	s.Properties = make(map[string]*schema)
	for _, k := range keys {
		property := k.buildSchema()
		property.Description = k.doc
		if k.kind == integerKind || k.kind == booleanKind {
			property.Default = jsontext.Value(k.defaultValue)
		} else if k.defaultValue != "" {
			property.Default = jsontext.Value(`"` + k.defaultValue + `"`)
		}
		s.Properties[k.name] = property
		if k.required {
			s.Required = append(s.Required, k.name)
		}
	}
	return s
}

func (k keyDefinition) buildSchema() *schema {
	reference := &schema{Type: []string{"string"}, Pattern: `\$\{`}
	expression := newTypeSchema("string", "number", "boolean", "null", "array")
	literal := newTypeSchema("string", "number", "boolean", "null")
	switch k.kind {
	case expressionKind:
		return expression
	case literalKind:
		return literal
	case integerKind:
		return &schema{AnyOf: []*schema{newTypeSchema("integer"), reference}}
	case booleanKind:
		return &schema{AnyOf: []*schema{newTypeSchema("boolean"), reference}}
	case namesKind:
		return &schema{Type: []string{"string", "array"}, Items: newTypeSchema("string")}
	case assignmentsKind:
		return newMapSchema(expression)
	case tableKind:
		return newMapSchema(literal)
	case sectionKind:
		return newObjectSchema(k.children)
	case stepsKind:
		return &schema{Type: []string{"array"}, Items: &schema{Ref: "#/definitions/step"}, MaxItems: MaxSteps}
	case fieldsKind:
		return newMapSchema(&schema{AnyOf: []*schema{expression, newObjectSchema(fieldKeys)}})
	case jobsKind:
		jobs := newMapSchema(newObjectSchema(jobKeys))
		jobs.PropertyNames = &schema{Pattern: jobNamePattern.String()}
		return jobs
	case connectionsKind:
		variants := []*schema{newObjectSchema(databaseKeys)}
		for _, t := range slices.Sorted(maps.Keys(keysByType)) {
			variants = append(variants, newObjectSchema(keysByType[t]))
		}
		return newMapSchema(&schema{AnyOf: variants})
	}
	if k.choices != nil {
		alternatives := strings.ToUpper(strings.Join(k.choices, "|"))
		upperCase := &schema{Type: []string{"string"}, Pattern: "^(" + alternatives + ")$"}
		return &schema{AnyOf: []*schema{{Enum: k.choices}, upperCase, reference}}
	}
	return newTypeSchema("string", "number", "boolean")
}
