package database

import (
	"context"
	"fmt"

	"syncd/internal/record"
)

// A rowLockDialect locks single rows. The transactions of any other WriteDialect lock the whole database.
type rowLockDialect interface {
	formatLock(join keyJoin) string
}

// formatLock forces the join order, as formatUpdate does.
func (mysqlDialect) formatLock(join keyJoin) string {
	return fmt.Sprintf("SELECT 1 FROM %s STRAIGHT_JOIN %s t ON %s FOR UPDATE", join.values, join.table, join.condition)
}

// formatLock does not block the foreign key checks of other transactions.
func (postgresDialect) formatLock(join keyJoin) string {
	return "SELECT 1 FROM " + join.from() + " FOR NO KEY UPDATE OF t"
}

// LockRows locks the rows that match keys until the transaction ends. It must precede the transaction's first read,
// which fixes MySQL's snapshot. It does nothing for a view, or a table that is not Transactional.
func (tx *Tx) LockRows(ctx context.Context, key []*TableColumn, keys []record.Row) error {
	dialect, ok := tx.dialect.(rowLockDialect)
	if !ok || !tx.table.Transactional {
		return nil
	}
	if len(tx.table.UniqueKeys) == 0 {
		if isView, err := tx.session.IsView(ctx, tx.table.Name); err != nil || isView {
			return err
		}
	}
	joins, err := tx.builder.buildJoins(key, len(key), keys)
	if err != nil {
		return err
	}
	for _, join := range joins {
		if _, err := tx.execWrite(ctx, dialect.formatLock(join)); err != nil {
			return err
		}
	}
	return nil
}
