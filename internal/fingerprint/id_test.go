package fingerprint_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"syncd/internal/config"
	"syncd/internal/fingerprint"
	"syncd/internal/ledger"
)

// parseSteps returns a job with a commit for each word of text, which is [NAME=]SUBJECT[@CONNECTION][/KEY].
func parseSteps(t *testing.T, text string) *config.Job {
	t.Helper()
	yaml := `
connections:
  p: {url: "postgres://db.example/p"}
  q: {url: "postgres://db.example/q"}
  renamed: {url: "postgres://writer@db.example/p"}
jobs:
  job:
    poll: {from: p, table: t}
    steps:
      - log: id
`
	for word := range strings.FieldsSeq(text) {
		settings, action := "", "operation: insert, fields: {"
		if name, rest, ok := strings.Cut(word, "="); ok {
			settings, word = "name: "+name+", ", rest
		}
		if rest, key, ok := strings.Cut(word, "/"); ok {
			action, word = "operation: upsert, key: code, fields: {code: "+key+", ", rest
		}
		subject, conn, ok := strings.Cut(word, "@")
		if !ok {
			conn = "p"
		}
		yaml += fmt.Sprintf("      - {%scommit: {to: %s, object: task, %ssubject: %s}}}\n",
			settings, conn, action, subject)
	}
	return parseJobs(t, yaml)[0]
}

// formatStepIDs returns the connection ID and number of each current step, as in "1.2".
func formatStepIDs(ids *fingerprint.IDs) []string {
	var texts []string
	for _, r := range ids.Registry.Steps {
		if !r.IsRemoved {
			connectionID := strings.Split(r.Kind, "\x00")[1]
			texts = append(texts, fmt.Sprintf("%s.%d", strings.TrimPrefix(connectionID, "postgres"), r.Number))
		}
	}
	return texts
}

func TestStepsKeepTheirIDs(t *testing.T) {
	const ambiguous = "ambiguous"
	for _, test := range []struct{ name, versions, expected string }{
		{"add above", "a; b a", "1.2 1.1"},
		{"reorder", "a b; b a", "1.2 1.1"},
		{"remove", "a b; b", "1.2"},
		{"put back", "a b; b; b a", "1.2 1.1"},
		{"edit one", "a b; a c", "1.1 1.2"},
		{"name and edit", "a; x=b", "1.1"},
		{"rename", "x=a y=b; z=b w=a", "1.2 1.1"},
		{"edit and reorder named steps", "x=a y=b; y=c x=d", "1.2 1.1"},
		{"edit and reorder upserts", "a/id b/code; d/code c/id", "1.2 1.1"},
		{"keep identical steps", "a a; b a a", "1.3 1.1 1.2"},
		{"take the name of a removed step", "x=a y=b; y=b; y=b x=c", "1.2 1.1"},
		{"add a named step after a removal", "a b; b; b z=c", "1.2 1.3"},

		{"add and edit", "a; b c", ambiguous},
		{"add and edit, with the advised name", "a; b was-commit-2=c", "1.2 1.1"},
		{"add and edit, with the former default name", "a; x=b commit-2=c", "1.2 1.1"},
		{"edit both", "a b; c d", ambiguous},
		{"copy", "a; a a", ambiguous},
		{"replace at another index", "a b; c a", ambiguous},
		{"rename and edit", "x=a; y=b", ambiguous},
		{"replace, with the advised extra run", "x=a; x=a y=b; y=b", "1.2"},
		{"add after a removal", "a b; b; b c", ambiguous},

		{"add a connection above", "a; a@q a", "2.1 1.1"},
		{"reorder connections", "a a@q; a@q a", "2.1 1.1"},
		{"remove a connection", "a a@q; a@q", "2.1"},
		{"rename a connection and add one", "a; a@q a@renamed", "2.1 1.1"},
		{"replace a connection, which its binding then refuses", "a; a@q", "1.1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			ids := &fingerprint.IDs{}
			for version := range strings.SplitSeq(test.versions, ";") {
				if ids.Problems != nil {
					t.Fatal(ids.Problems)
				}
				ids = fingerprint.AssignIDs(parseSteps(t, version), ids.Registry)
			}
			actual := strings.Join(formatStepIDs(ids), " ")
			if ids.Problems != nil {
				actual = ambiguous
			}
			if actual != test.expected {
				t.Errorf("IDs %s, expected %s (%v)", actual, test.expected, ids.Problems)
			}
		})
	}
}

func TestAdviceRestoresARemovedStep(t *testing.T) {
	ids := fingerprint.AssignIDs(parseSteps(t, "a b"), ledger.Registry{})
	stored := fingerprint.AssignIDs(parseSteps(t, "b"), ids.Registry).Registry
	_, advice, _ := strings.Cut(fingerprint.AssignIDs(parseSteps(t, "b c"), stored).Problems.Error(), "`name: ")
	name, _, _ := strings.Cut(advice, "`")
	ids = fingerprint.AssignIDs(parseSteps(t, "b "+name+"=c"), stored)
	actual := formatStepIDs(ids)
	if ids.Problems != nil || !slices.Equal(actual, []string{"1.2", "1.1"}) {
		t.Errorf("with the name %q: IDs %v, problems %v", name, actual, ids.Problems)
	}
}

// Each version has a random subset of the steps, in random order. Named steps are also edited.
func TestRandomEditsNeverChangeAnID(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		idByStep := map[int]string{}
		var registry ledger.Registry
		for version := range 8 {
			steps := random.Perm(5)
			if version > 0 {
				steps = steps[:1+random.IntN(len(steps))]
			}
			var words []string
			for _, step := range steps {
				word := fmt.Sprintf("s%d", step)
				if step < 2 {
					word += fmt.Sprintf("=v%d_%d", step, version)
				}
				words = append(words, word)
			}
			ids := fingerprint.AssignIDs(parseSteps(t, strings.Join(words, " ")), registry)
			for i, id := range formatStepIDs(ids) {
				if version == 0 {
					idByStep[steps[i]] = id
				}
				if id != idByStep[steps[i]] || ids.Problems != nil {
					t.Fatalf("seed %d: %s has the ID %s, expected %s (%v)",
						seed, words[i], id, idByStep[steps[i]], ids.Problems)
				}
			}
			registry = ids.Registry
		}
	}
}
