package compile

import (
	"slices"
	"strings"
	"testing"

	"syncd/internal/config"
	"syncd/internal/expression"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

func TestColumnUsage(t *testing.T) {
	for _, test := range []struct {
		text      string
		fieldType targets.Type
		expected  record.Usage
	}{
		{`a`, targets.Any, record.UsedUntyped},
		{`a`, targets.Text, record.UsedAsText},
		{`row["A"]`, targets.Timestamp, record.UsedAsDate},
		{`trim(a) ?? 0`, targets.Number, record.UsedAsNumber},
		{`b == "x" ? a : null`, targets.Number, record.UsedAsNumber},
		{`a == "x" ? b : null`, targets.Number, record.UsedAsOperand},
		{`a > 1000`, targets.Bool, record.UsedAsNumber},
		{`string(a * 2)`, targets.Text, record.UsedAsNumber},
		{`number(replace(a, ",", "."))`, targets.Number, record.UsedAsText},
		{`parseDate(a, "%d.%m.%Y")`, targets.Date, record.UsedAsText},
		{`date(a, "%d.%m.%Y")`, targets.Date, record.UsedAsText},
		{`addDays(a, 1)`, targets.Any, record.UsedAsDate},
		{`replace(a, " EUR", "")`, targets.Number, record.UsedAsNumber},
		{`replacePattern(a, "[^0-9.,]", "")`, targets.Number, record.UsedAsNumber},
		{`replace(a, ".", "")`, targets.Number, record.UsedAsText},
		{`replacePattern(a, "(..)/(..)/(....)", "$3-$2-$1")`, targets.Date, record.UsedAsText},
		{`a != 0`, targets.Bool, record.UsedAsText},
		{`copy`, targets.Number, record.UsedAsNumber},
		{`vars.copy * 2`, targets.Any, record.UsedAsNumber},
	} {
		c := New(&config.Job{}, Source{}, ledger.Registry{})
		set := []config.Assignment{{Name: config.Text{Value: "copy"}, Value: config.Text{Value: "a"}}}
		c.CompileAssignments(set, expression.Locals{})
		c.AddUsage(c.compileText(config.Text{Value: test.text}, expression.Locals{}), test.fieldType)
		actual := c.Usages()[record.Path{Column: "a"}].Usage
		if actual != test.expected || len(c.Problems) > 0 {
			t.Errorf("%s: usage %d, expected %d; problems: %v", test.text, actual, test.expected, c.Problems)
		}
	}
}

func TestRequiredFields(t *testing.T) {
	for text, expected := range map[string]string{
		`tier`:                              "tier",
		`tier ?? "basic"`:                   "",
		`upper(tier) ?? other`:              "other",
		`tier == "" || tier == null`:        "",
		`(tier ?? "") + tier`:               "tier",
		`contact.phone`:                     "contact contact.phone",
		`row.contact?.phone ?? ""`:          "",
		`contact != null ? contact.tel : 0`: "contact.tel",
		`phones[0].number`:                  "phones phones.number",
		`copy.city`:                         "address address.city",
		`copy.city ?? "none"`:               "",
	} {
		c := New(&config.Job{}, Source{MayOmit: true}, ledger.Registry{})
		set := []config.Assignment{{Name: config.Text{Value: "copy"}, Value: config.Text{Value: "address"}}}
		c.CompileAssignments(set, expression.Locals{})
		c.CompileField(&config.Field{Value: config.Text{Value: text}}, nil)
		var required []string
		for path, usage := range c.Usages() {
			if usage.IsRequired {
				required = append(required, path.String())
			}
		}
		slices.Sort(required)
		actual := strings.Join(required, " ")
		if actual != expected || len(c.Problems) > 0 {
			t.Errorf("%s: requires %q, expected %q; problems: %v", text, actual, expected, c.Problems)
		}
	}
}
