package sqldb_test

import (
	"testing"
	"time"

	"syncd/internal/record"
	"syncd/internal/targets"
)

func TestPreconditionSeesAnEditThatCommitsDuringTheWrite(t *testing.T) {
	const schema = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); " +
		"INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a')"
	runOnEachEngine(t, schema, func(t *testing.T, f fixture) {
		t.Parallel()
		writer := f.openObject().NewWriter(targets.Upsert, "id", "v").Writer.(targets.ConditionalWriter)
		var rows []record.Row
		for id := range int64(4) {
			rows = append(rows, record.Row{record.IntValue(id + 1), record.TextValue("new")})
		}
		unchanged := record.Precondition{{{Kind: record.Absent}, record.TextValue("a")}}
		other := f.MustBegin()
		other.MustExec("UPDATE t SET v = 'edited' WHERE id = 2")
		other.MustExec("DELETE FROM t WHERE id = 3")
		committed := make(chan error, 1)
		time.AfterFunc(200*time.Millisecond, func() { committed <- other.Commit() })

		preconditions := []record.Precondition{unchanged, unchanged, unchanged, nil}
		results, err := writer.WriteIfUnchanged(t.Context(), rows, preconditions)
		if commitErr := <-committed; err != nil || commitErr != nil {
			t.Fatal(err, commitErr)
		}
		expectOutcomes(t, results, "=1 EDITED_CONCURRENTLY EDITED_CONCURRENTLY +4")
		f.expectRows("SELECT v FROM t ORDER BY id", "new edited new")
	})
}
