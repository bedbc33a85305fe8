package record

import "testing"

func TestKeyRulesNormalize(t *testing.T) {
	for _, test := range []struct {
		comparison     Comparison
		text, expected string
	}{
		{IgnoreZeros, "7.00", "7"}, {IgnoreZeros, "00007", "7"}, {IgnoreZeros, "700", "700"},
		{IgnoreZeros, "-070.0500", "-70.05"}, {IgnoreZeros, "000", "0"}, {IgnoreZeros, "0.50", "0.5"},
		{IgnoreZeros, "0a", "0a"}, {IgnoreZeros, "1.0.0", "1.0.0"},
		{IgnoreCase, "ÄЖb ", "äжb "}, {IgnoreCase, "İ", "İ"}, {IgnoreASCIICase, "ÄB", "Äb"},
		{IgnoreASCIICase, "A\xff", "a\xff"},
		{IgnorePadding, " A  ", " A"}, {0, "07 A ", "07 A "},
	} {
		rules := KeyRules{test.comparison}
		actual := rules.Normalize(NewKey(test.text))
		if actual != NewKey(test.expected) {
			t.Errorf("%q under %04b: %q, expected %q", test.text, test.comparison, actual, test.expected)
		}
		if rules.IsNormal(Row{TextValue(test.text)}) != (test.text == test.expected) {
			t.Errorf("%q under %04b: IsNormal disagrees with Normalize", test.text, test.comparison)
		}
	}
}
