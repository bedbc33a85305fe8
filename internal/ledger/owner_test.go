package ledger

import (
	"testing"

	"syncd/internal/record"
)

func TestAppendOwners(t *testing.T) {
	key := record.NewKey("k")
	byKey, byID := Owner{2, "target", key, 5, "id", false}, Owner{9, "id", key, 5, "id", false}
	for name, test := range map[string]struct {
		spec      WriteSpec
		targetKey string
		expected  []Owner
	}{
		"untracked":     {WriteSpec{}, "target", nil},
		"shared key":    {WriteSpec{KeyMayCollide: true}, "target", []Owner{byKey}},
		"insert":        {WriteSpec{KeyMayCollide: true}, "", nil},
		"exclusive":     {WriteSpec{KeyMayCollide: true, ExclusiveOwner: true}, "target", []Owner{byID}},
		"claiming":      {WriteSpec{KeyIsInexact: true, ClaimsRecord: true}, "target", []Owner{byID, byKey}},
		"canonical key": {WriteSpec{KeyIsInexact: true}, "k", []Owner{{2, "k", key, 5, "id", true}}},
	} {
		test.spec.Step, test.spec.Object = 2, 9
		item := &IntentItem{Key: key, Version: 5, TargetKey: test.targetKey}
		assertEqual(t, name, test.spec.AppendOwners(nil, item, "id"), test.expected)
	}
}
