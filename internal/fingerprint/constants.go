package fingerprint

import (
	"regexp"
	"slices"
	"strings"

	"syncd/internal/config"
)

// stringLiteralPattern matches a string literal in an expression.
var stringLiteralPattern = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`)

// formatConstants returns ledger.Registration.Constants: a FIELD=HASH item for each field that has a const or string
// literals. Two inserts into one object, such as a task to call and a task to visit, usually differ only in those.
func formatConstants(step *config.Step, spec *config.Job) string {
	commit := step.Commit
	looksUpObject := func(other *config.Step) bool {
		return other.Enrich != nil && other.Enrich.From == commit.To &&
			strings.EqualFold(other.Enrich.Object.Value, commit.Object.Value)
	}
	isLog := step.Policy == config.OnlyFailures || commit.To.Type == config.File
	if commit.Operation != "insert" || isLog || step.Accept.IsSet() && slices.ContainsFunc(spec.Steps, looksUpObject) {
		return ""
	}
	var items []string
	for _, field := range commit.Fields {
		literals := stringLiteralPattern.FindAllString(field.Value.Value, -1)
		if field.Const != nil {
			literals = []string{formatLiteral(*field.Const)}
		}
		if literals != nil {
			items = append(items, hashText(strings.ToLower(field.Name.Value))+"="+hashText(literals...))
		}
	}
	return strings.Join(items, " ")
}

// replacesConstants reports whether a field has constants in two results of formatConstants, and they differ.
func replacesConstants(stored, current string) bool {
	for item := range strings.FieldsSeq(current) {
		field, _, _ := strings.Cut(item, "=")
		if strings.Contains(stored, field+"=") && !strings.Contains(stored, item) {
			return true
		}
	}
	return false
}
