package state

import (
	"slices"
	"strings"
	"testing"
)

func TestRejectCodesAreFoundByKey(t *testing.T) {
	var plan struct {
		ID, Parent, Notused int
		Detail              string
	}
	query := `EXPLAIN QUERY PLAN ` + expandPlaceholder(selectRejectCodes, 1, maxListLength)
	db := openJob(t, t.TempDir()).store.db
	requireNoError(t, db.Get(&plan, query, slices.Repeat([]any{1}, 1+maxListLength)...))
	if !strings.Contains(plan.Detail, "key=?") {
		t.Errorf("the plan is %q, expected a search by key", plan.Detail)
	}
}
